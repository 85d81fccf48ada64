package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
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
	playersGap  = time.Second
	otherGap    = time.Second
)

// namedPlayers is how many players one line lists.
const namedPlayers = 4

// A textDisplay prints what changes, at a pace that a person can read.
type textDisplay struct {
	out io.Writer

	moves                         int // boss messages with a position, since the last without
	unshown                       int // messages that are not the world's
	movingAt, entitiesAt, otherAt time.Time

	players   map[uint32]snapshot.Entity // those in view
	unsaid    map[uint32]bool            // the players whose last move is not shown yet
	playersAt time.Time
}

func newTextDisplay(out io.Writer) *textDisplay {
	return &textDisplay{out: out, players: map[uint32]snapshot.Entity{}, unsaid: map[uint32]bool{}}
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
	*d = *newTextDisplay(d.out)
	fmt.Fprintf(d.out, "connected to %s over %s, version %d\n", c.RemoteAddr(), c.Wire(), c.Version())
}

// boss tells a walk from a jump by the second message with a position.
func (d *textDisplay) boss(b world.Boss, age time.Duration) {
	d.showPlayers() // the boss comes on every tick, also after a player's last move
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
	var left []uint32
	for _, id := range changes.Left {
		if id >= world.FirstPlayerID {
			left = append(left, id)
			delete(d.players, id)
			delete(d.unsaid, id)
		}
	}
	d.listPlayers(left, func(uint32) string { return "is out of view" })
	for _, e := range slices.Concat(changes.Joined, changes.Moved) {
		if e.ID >= world.FirstPlayerID {
			d.players[e.ID], d.unsaid[e.ID] = e, true
		}
	}
	d.showPlayers()

	bots, walking := inView-len(d.players), 0
	for _, e := range changes.Moved {
		if e.ID < world.FirstPlayerID {
			walking++
		}
	}
	switch {
	case bots == 0 || !passed(&d.entitiesAt, entitiesGap):
	case walking == 0:
		fmt.Fprintf(d.out, "bots: %d in view\n", bots)
	default:
		fmt.Fprintf(d.out, "bots: %d in view, %d walking\n", bots, walking)
	}
}

func (d *textDisplay) showPlayers() {
	if len(d.unsaid) == 0 || !passed(&d.playersAt, playersGap) {
		return
	}
	d.listPlayers(slices.Sorted(maps.Keys(d.unsaid)), func(id uint32) string {
		e := d.players[id]
		return fmt.Sprintf("is at (%v, %v, %v)", e.X, e.Y, e.Z)
	})
	clear(d.unsaid)
}

func (d *textDisplay) listPlayers(ids []uint32, news func(id uint32) string) {
	var parts []string
	for _, id := range ids[:min(len(ids), namedPlayers)] {
		parts = append(parts, fmt.Sprintf("player %d %s", id, news(id)))
	}
	if len(ids) > namedPlayers {
		parts = append(parts, fmt.Sprintf("and %d more", len(ids)-namedPlayers))
	}
	if len(parts) > 0 {
		fmt.Fprintln(d.out, strings.Join(parts, "; "))
	}
}

func (d *textDisplay) corrected(at world.Point) {
	fmt.Fprintf(d.out, "move refused, as too fast or out of bounds: you are at (%v, %v, %v)\n", units(at.X), units(at.Y), units(at.Z))
}

func (d *textDisplay) health(alarm peer.Alarm, raised bool, totals peer.Totals) {
	state := "cleared"
	if raised {
		state = "raised"
	}
	fmt.Fprintf(d.out, "health: %s %s (round trip %.1f ms, loss %.1f%%, reconnects %d)\n",
		alarm, state, milliseconds(totals.RTT), 100*totals.Loss, totals.Reconnects)
}

func (d *textDisplay) draining(elsewhere string) {
	if elsewhere == "" {
		fmt.Fprintln(d.out, "the server is draining, and will stop soon")
	} else {
		fmt.Fprintf(d.out, "the server is draining, and sends its clients to %s\n", printable(elsewhere))
	}
}

func (d *textDisplay) reconnecting(attempt int, delay time.Duration) {
	fmt.Fprintf(d.out, "reconnecting in %v, attempt %d\n", delay.Round(shortestWait), attempt)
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
