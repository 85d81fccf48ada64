package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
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

func parseDestination(words []string) (to [3]float32, err error) {
	if len(words) == 0 {
		return [3]float32{4, 5, 6}, nil
	}
	if len(words) != len(to) {
		return to, fmt.Errorf("move takes three numbers (move X Y Z) or none, and got %d", len(words))
	}
	for i, word := range words {
		switch v, err := strconv.ParseFloat(word, 32); {
		case errors.Is(err, strconv.ErrRange):
			return to, fmt.Errorf("%.40q is too large for a float32", word)
		case err != nil:
			return to, fmt.Errorf("%.40q is not a number such as -1.5", word)
		case math.IsNaN(v) || math.IsInf(v, 0):
			return to, fmt.Errorf("%q is not a finite number", word)
		default:
			to[i] = float32(v)
		}
	}
	return to, nil
}
