package world

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/peer/simnet"
)

// The server has no clients, which leaves only the world's own share of a tick.
func TestTickDoesNotAllocate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, err := simnet.New(simnet.Config{}).Listen("10.0.0.1:8011")
		if err != nil {
			t.Fatal(err)
		}
		server, err := peer.ListenOn(conn, peer.Config{})
		if err != nil {
			t.Fatal(err)
		}
		defer server.Close()
		w, err := New(server, Config{Tick: 10, Bots: 200})
		if err != nil {
			t.Fatal(err)
		}
		w.schedule = schedule{start: time.Now(), rate: 10}
		allocs := testing.AllocsPerRun(500, func() {
			time.Sleep(100 * time.Millisecond)
			if err := w.turn(); err != nil {
				t.Fatal(err)
			}
		})
		if ticks := w.Stats().Ticks; allocs != 0 || ticks < 500 {
			t.Fatalf("%v allocations in each of %d ticks", allocs, ticks)
		}
	})
}
