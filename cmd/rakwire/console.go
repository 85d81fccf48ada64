package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/rakwire/rakwire/peer/world"
)

// obey broadcasts a line of serve's console, and steers the boss if it is a command.
func obey(ctx context.Context, game *world.World, line string) error {
	if err := game.Say(ctx, line); err != nil {
		return err
	}
	switch words := strings.Fields(strings.ToLower(line)); {
	case len(words) > 0 && words[0] == "move":
		to, err := parseDestination(words[1:])
		if err != nil {
			return fmt.Errorf("the boss was not moved: %w", err)
		}
		return game.Place(to[0], to[1], to[2])
	case len(words) == 1:
		if motion, ok := motions[words[0]]; ok {
			game.Steer(motion)
		}
	}
	return nil
}

func parseDestination(words []string) ([3]float32, error) {
	if len(words) == 0 {
		return [3]float32{4, 5, 6}, nil
	}
	return parseCoordinates(words)
}
