package main

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/peer/snapshot"
	"github.com/rakwire/rakwire/peer/world"
)

// The least time between two lines about something that changes on every tick.
const (
	movingGap   = time.Second
	entitiesGap = 5 * time.Second
	otherGap    = time.Second
)

// A textDisplay prints what changes, at a pace that a person can read.
type textDisplay struct {
	out io.Writer

	moves                         int // boss messages with a position, since the last without
	unshown                       int // messages that are not the world's
	movingAt, entitiesAt, otherAt time.Time
}

// passed reports whether gap has passed since *last, and if so starts it again.
func passed(last *time.Time, gap time.Duration) bool {
	if time.Since(*last) < gap {
		return false
	}
	*last = time.Now()
	return true
}

func (d *textDisplay) connected(c *peer.Conn) {
	fmt.Fprintf(d.out, "connected to %s over %s, version %d\n", c.RemoteAddr(), c.Wire(), c.Version())
}

// boss tells a walk from a jump by the second message with a position.
func (d *textDisplay) boss(b world.Boss, age time.Duration) {
	if b.Moved {
		if d.moves++; d.moves > 1 && passed(&d.movingAt, movingGap) {
			fmt.Fprintf(d.out, "boss moves through %s, %.1f ms ago\n", coordinates(b), milliseconds(max(0, age)))
		}
	} else if d.moves > 0 {
		d.moves = 0
		fmt.Fprintf(d.out, "boss stands at %s\n", coordinates(b))
	}
}

func coordinates(b world.Boss) string {
	var parts [3]string
	for i, v := range [...]float32{b.X, b.Y, b.Z} {
		if b.Moved {
			parts[i] = strconv.FormatFloat(float64(v), 'f', 2, 32)
		} else {
			parts[i] = fmt.Sprint(v)
		}
	}
	return "(" + strings.Join(parts[:], ", ") + ")"
}

func (d *textDisplay) chat(text string) { fmt.Fprintf(d.out, "chat: %s\n", text) }

func (d *textDisplay) entities(changes snapshot.Changes, inView int) {
	switch {
	case !passed(&d.entitiesAt, entitiesGap):
	case len(changes.Moved) == 0:
		fmt.Fprintf(d.out, "bots: %d in view\n", inView)
	default:
		fmt.Fprintf(d.out, "bots: %d in view, %d walking\n", inView, len(changes.Moved))
	}
}

func (d *textDisplay) other(msg []byte) {
	if !passed(&d.otherAt, otherGap) {
		d.unshown++
		return
	}
	line := fmt.Sprintf("message of %d bytes: %x", len(msg), msg[:min(len(msg), shownBytes)])
	if d.unshown > 0 {
		line += fmt.Sprintf(" (after %d not shown)", d.unshown)
	}
	d.unshown = 0
	fmt.Fprintln(d.out, line)
}

func (d *textDisplay) disconnected(end peer.Ending) {
	fmt.Fprintf(d.out, "disconnected: %s\n", describe(end))
}
