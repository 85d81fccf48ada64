package main

import (
	"errors"
	"fmt"
	"strings"
)

const consoleHelp = `Each line of standard input is broadcast as chat. These also steer the boss: "stand", "patrol", ` +
	`"move" (jump to 4, 5, 6) and "move X Y Z". The clients' chat goes to standard output.

Lines that start with a slash are commands, and not chat: ` + commandList + `. "//text" says "/text".`

// readConsole returns at the end of standard input.
func (o *operator) readConsole() { newInput(standardInput()).each(o.answers, o.obey) }

func (o *operator) obey(line string) error {
	if strings.HasPrefix(line, "/") && !strings.HasPrefix(line, "//") {
		return o.command(line)
	}
	line = strings.TrimPrefix(line, "/")
	if err := o.game.Say(o.ctx, line); err != nil {
		return err
	}
	o.dashboard.Chat("console", line)
	return o.steer(line)
}

// steer does nothing for a line that is only chat.
func (o *operator) steer(line string) error {
	words := strings.Fields(strings.ToLower(line))
	motion, named := motions[strings.Join(words, " ")]
	switch moves := len(words) > 0 && words[0] == "move"; {
	case (moves || named) && o.bus != nil && o.server != nil:
		return errors.New("the boss was not steered: a gateway only follows it; give the line to --role world")
	case moves:
		to, err := parseDestination(words[1:])
		if err != nil {
			return fmt.Errorf("the boss was not moved: %w", err)
		}
		return o.game.Place(to[0], to[1], to[2])
	case named:
		o.game.Steer(motion)
	}
	return nil
}

func parseDestination(words []string) ([3]float32, error) {
	if len(words) == 0 {
		return [3]float32{4, 5, 6}, nil
	}
	return parseCoordinates(words)
}
