package load

import (
	"testing"
	"time"

	"github.com/rakwire/rakwire/peer/world"
)

func TestMeter(t *testing.T) {
	const ms, serverAhead = time.Millisecond, 1_800_000_000_000
	m := newMeter(10)
	var ticks int64
	arrive := func(sent, took time.Duration) {
		msg, _ := (&world.Boss{Time: serverAhead + uint64(sent/ms)}).Append(nil)
		m.add(sent+took, msg, &ticks)
	}
	arrive(100*ms, 70*ms)
	arrive(200*ms, 40*ms) // the quickest
	if start, length := m.open(500*ms, 320*ms); start != 590*ms || length != 300*ms {
		t.Fatalf("the window is %v from %v", length, start)
	}
	arrive(500*ms, 200*ms) // before the window
	arrive(600*ms, 45*ms)
	arrive(700*ms, 190*ms) // after the next was due
	m.add(900*ms, []byte("chat\x00"), &ticks)
	arrive(800*ms, 100*ms)
	arrive(820*ms, 100*ms) // one too many
	arrive(900*ms, 40*ms)  // after the window

	var got Report
	m.report(&got)
	want := Report{Delivered: 3, OnTime: 2, Surplus: 1, LatenessP50: 60*ms + latenessStep, LatenessP99: 150 * ms, LatenessMax: 150 * ms}
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
