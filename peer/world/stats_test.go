package world_test

import (
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rakwire/rakwire/peer/world"
)

func TestSavedBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, 0, world.Config{Tick: 10, Boss: world.Stand, Bots: 150})
		a, b := s.join(), s.join()
		a.after(time.Second)
		before := s.Stats()
		b.after(time.Second)
		after := s.Stats()
		const messages = 2 * 10
		if sent, saved := after.BossBytes-before.BossBytes, after.BossBytesSaved-before.BossBytesSaved; sent != 11*messages || saved != 12*messages {
			t.Errorf("the boss took %d bytes and saved %d", sent, saved)
		}
		sent, saved := after.SnapshotBytes-before.SnapshotBytes, after.SnapshotBytesSaved-before.SnapshotBytesSaved
		if sent == 0 || sent+saved != 1601*messages {
			t.Errorf("snapshots took %d bytes and saved %d", sent, saved)
		}
	})
}

func TestOverviewListsPlayersFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, 0, world.Config{Bots: 5})
		s.place(4, 5, 6)
		p := s.join()
		if err := world.SendMove(p.Client, world.Point{X: 1500}); err != nil {
			t.Fatal(err)
		}
		p.after(time.Second)
		o := s.Overview(3)
		if o.Boss != [3]float32{4, 5, 6} || o.Players != 1 || o.Bots != 5 || len(o.Entities) != 3 ||
			o.Entities[0].ID != world.FirstPlayerID || o.Entities[0].X != 1.5 || o.Entities[2].ID != 2 {
			t.Errorf("the overview is %+v", o)
		}
		if all, none := s.Overview(100), s.Overview(-1); len(all.Entities) != 6 || len(none.Entities) != 0 {
			t.Errorf("the overviews are %+v and %+v", all, none)
		}
	})
}

func TestStuckWorldShowsInStats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var longLate atomic.Bool
		s := newStage(t, 0, world.Config{
			OnChat: func(net.Addr, string) { time.Sleep(5 * time.Second) },
			OnTick: func(late time.Duration) { longLate.CompareAndSwap(false, late >= 4900*time.Millisecond) },
		})
		p := s.join()
		if err := world.Say(t.Context(), p.Client, "hold on", 0); err != nil {
			t.Fatal(err)
		}
		p.after(4 * time.Second)
		if age := time.Since(s.Stats().LastTick); age < 3*time.Second {
			t.Errorf("the last tick of a stuck world is %v old", age)
		}
		p.after(2 * time.Second)
		if age := time.Since(s.Stats().LastTick); age > time.Second/30 || !longLate.Load() {
			t.Errorf("the last tick is %v old; one was reported 4.9 s late: %v", age, longLate.Load())
		}
	})
}
