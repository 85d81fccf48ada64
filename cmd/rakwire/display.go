package main

import (
	"io"
	"time"

	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/peer/snapshot"
	"github.com/rakwire/rakwire/peer/world"
)

// shownBytes is how much is shown of a message that is not the world's.
const shownBytes = 64

// A display shows connect's events, to a person or to a script.
type display interface {
	connected(*peer.Conn)
	boss(b world.Boss, age time.Duration)
	chat(text string)
	entities(changes snapshot.Changes, inView int)
	corrected(at world.Point)
	health(alarm peer.Alarm, raised bool, totals peer.Totals)
	draining(elsewhere string)
	reconnecting(attempt int, delay time.Duration)
	other(msg []byte)
	disconnected(peer.Ending)
}

// An output keeps its first error and discards what follows, so a display need not check.
type output struct {
	to        io.Writer
	onFailure func()
	err       error
}

func (o *output) Write(p []byte) (int, error) {
	if o.err == nil {
		if _, o.err = o.to.Write(p); o.err != nil {
			o.onFailure()
		}
	}
	return len(p), nil
}

func describe(end peer.Ending) string {
	if end.Reason == "" {
		return end.Cause.String()
	}
	return end.Cause.String() + " (" + printable(end.Reason) + ")"
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
