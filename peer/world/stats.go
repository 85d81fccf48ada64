package world

import (
	"time"

	"github.com/rakwire/rakwire/peer/snapshot"
)

// warningGap keeps an overloaded server from flooding its log.
const warningGap = 10 * time.Second

// Stats is a World's health. No count but Gateways ever falls.
type Stats struct {
	// Ticks were sent, and Overruns are those that were still being made or sent when the next was due.
	Ticks, Overruns uint64
	// Skipped were left out to keep the schedule.
	Skipped uint64
	// LastTick is when the latest tick ended, or when New was called if there has been none. It
	// falls behind only if the loop is stuck: being CutOff does not stop it.
	LastTick time.Time
	// CutOff says that this is a gateway that is out of touch with its hub, or a hub whose bus takes no ticks.
	CutOff bool
	// Gateways are those that report to a hub now.
	Gateways int
	// BusLost counts the messages for a hub or a gateway that are known not to have arrived.
	BusLost uint64

	// BossBytes were queued for connections as boss messages. BossBytesSaved is how many more it
	// would have taken to send the coordinates every time.
	BossBytes, BossBytesSaved uint64
	// SnapshotBytes were queued for connections as snapshots. SnapshotBytesSaved is how many more
	// it would have taken to send, each time, an ID byte and a 16-byte struct for every entity in view.
	SnapshotBytes, SnapshotBytesSaved uint64
}

// An Overview is the world as of the latest tick.
type Overview struct {
	// Boss is its x, y and z.
	Boss [3]float32
	// Players and Bots count all of them, listed or not.
	Players, Bots int
	// Entities lists players, whose IDs start at FirstPlayerID, and then bots.
	Entities []snapshot.Entity
}

// traffic is the bytes that were sent, and those that a plain encoding would have taken.
type traffic struct{ sent, plain uint64 }

func (t *traffic) add(sent, plain int) {
	t.sent += uint64(sent)
	t.plain += uint64(plain)
}

// saved does not go below its earlier value, although a snapshot of one entity exceeds its struct.
func (t *traffic) saved(earlier uint64) uint64 { return max(t.plain, t.sent+earlier) - t.sent }

// Stats returns at once, even if the World is stuck.
func (w *World) Stats() Stats {
	w.statsMu.Lock()
	defer w.statsMu.Unlock()
	return w.stats
}

// Overview lists up to most entities. It waits for a tick that is under way.
func (w *World) Overview(most int) Overview {
	w.playing.Lock()
	defer w.playing.Unlock()
	all := w.scene.entities
	o := Overview{Boss: w.scene.boss, Entities: make([]snapshot.Entity, 0, max(0, min(most, len(all))))}
	list := func(players bool) (count int) {
		for i := range all {
			if (all[i].ID >= FirstPlayerID) != players {
				continue
			}
			if count++; len(o.Entities) < most {
				o.Entities = append(o.Entities, all[i])
			}
		}
		return count
	}
	o.Players, o.Bots = list(true), list(false)
	return o
}

// countBus runs on Run's goroutine, also while a gateway gets no ticks.
func (w *World) countBus(gateways int) {
	cutOff, lost := w.node.CutOff(), w.node.Lost()
	w.statsMu.Lock()
	was := w.stats.CutOff
	w.stats.CutOff, w.stats.Gateways, w.stats.BusLost, w.stats.LastTick = cutOff, gateways, lost, time.Now()
	w.statsMu.Unlock()
	switch {
	case w.gateway == nil, cutOff == was:
	case cutOff:
		w.config.Logger.Warn("cut off from the world")
	default:
		w.config.Logger.Info("in touch with the world")
	}
}

// count runs on Run's goroutine, which alone writes the feeds' traffic.
func (w *World) count(due time.Time, skipped int64, overran bool) {
	now := time.Now()
	boss, snapshots := &w.bossFeed.traffic, &w.snapshots.traffic
	w.statsMu.Lock()
	s := &w.stats
	s.Ticks++
	s.Skipped += uint64(skipped)
	if overran {
		s.Overruns++
	}
	s.LastTick = now
	s.BossBytes, s.BossBytesSaved = boss.sent, boss.saved(s.BossBytesSaved)
	s.SnapshotBytes, s.SnapshotBytesSaved = snapshots.sent, snapshots.saved(s.SnapshotBytesSaved)
	stats := *s
	w.statsMu.Unlock()

	if w.config.OnTick != nil {
		w.config.OnTick(now.Sub(due))
	}
	if overran && now.Sub(w.warnedAt) >= warningGap {
		w.warnedAt = now
		w.config.Logger.Warn("a tick ran late", "ticks", stats.Ticks, "overruns", stats.Overruns, "skipped", stats.Skipped)
	}
}
