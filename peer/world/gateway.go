package world

import (
	"errors"
	"time"

	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/peer/world/internal/cluster"
)

// reportGap is how long moves gather for one report.
const reportGap = 5 * time.Millisecond

var (
	errGateway  = errors.New("world: a gateway does not own the boss")
	errBusEnded = errors.New("world: the bus has ended")
)

// A gateway is the part of a World that takes its ticks from a hub. It belongs to Run.
type gateway struct {
	*cluster.Gateway
	world *World
	done  <-chan struct{}

	// hubIDs holds the hub's ID for each ID in the World's own roster.
	hubIDs     map[uint32]uint32
	stamp      uint64 // of the last boss message
	servedAt   time.Time
	outgoing   []cluster.Entity
	reported   uint64 // the roster's changes at the last report
	reportedAt time.Time
}

// NewGateway returns a World that serves server's clients under the same rules as New's, but
// takes the boss, the bots and the others' players from the hub on the bus. So config's Tick, Boss
// and Bots must be zero, Steer does nothing and Place fails. Run fails if the bus is done first.
func NewGateway(server *peer.Server, bus Bus, config Config) (*World, error) {
	if config.Tick != 0 || config.Boss != 0 || config.Bots != 0 {
		return nil, errors.New("world: a gateway takes Tick, Boss and Bots from its hub")
	}
	w, err := New(server, config)
	if err != nil {
		return nil, err
	}
	g := &gateway{world: w, done: bus.Done(), hubIDs: map[uint32]uint32{}}
	if g.Gateway, err = cluster.NewGateway(bus, w.config.Logger); err != nil {
		return nil, err
	}
	w.gateway, w.node, w.stats.CutOff = g, g, true
	if err := g.Listen(w.hear); err != nil {
		return nil, err
	}
	return w, nil
}

func (g *gateway) run() error {
	w := g.world
	defer g.Report(nil) // so that the hub need not wait out the silence
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-timer.C:
		case <-g.Ready():
		case <-w.server.Ready():
		case <-w.server.Done():
			return w.finish()
		case <-g.done:
			return errBusEnded
		}
		if err := w.turn(g.work); err != nil {
			return err
		}
		timer.Reset(time.Until(g.reportDue()))
	}
}

func (g *gateway) work() error {
	if !time.Now().Before(g.reportDue()) {
		g.report()
	}
	var frame cluster.Frame
	if g.Take(func(f cluster.Frame) { frame = f; g.copyScene(f) }) {
		return g.tick(frame)
	}
	if time.Since(g.servedAt) >= cluster.Heartbeat {
		return g.idle()
	}
	return nil
}

func (g *gateway) reportDue() time.Time {
	if g.world.roster.changes.Load() != g.reported {
		return g.reportedAt.Add(reportGap)
	}
	return g.reportedAt.Add(cluster.Heartbeat)
}

func (g *gateway) report() {
	w := g.world
	w.playing.Lock()
	g.outgoing = g.outgoing[:0]
	for _, p := range w.roster.players {
		g.outgoing = append(g.outgoing, cluster.Entity{ID: p.id, At: cluster.Position(p.at)})
	}
	g.reported, g.reportedAt = w.roster.changes.Load(), time.Now()
	w.playing.Unlock()
	g.Report(g.outgoing)
}

func (g *gateway) copyScene(f cluster.Frame) {
	w, self := g.world, g.ID()
	w.playing.Lock()
	defer w.playing.Unlock()
	clear(g.hubIDs)
	w.scene.boss, w.scene.entities = f.Boss, w.scene.entities[:0]
	for _, e := range f.Entities {
		w.scene.entities = append(w.scene.entities, Point(e.At).entity(e.ID))
		if e.Seat.Gateway == self {
			g.hubIDs[e.Seat.ID] = e.ID
		}
	}
	for _, p := range w.roster.players {
		p.shownAs = g.hubIDs[p.id]
	}
}

func (g *gateway) tick(f cluster.Frame) (err error) {
	w := g.world
	// Clients know only the gateway's clock, so the boss bears that clock's time when the hub made the tick.
	g.stamp = max(g.stamp, w.server.Now()-uint64(time.Since(f.Made).Round(time.Millisecond).Milliseconds()))
	stillSending := w.server.Backlog() >= lateBacklog
	w.server.Batch(func() {
		w.playing.Lock()
		defer w.playing.Unlock()
		err = w.fanOut(g.stamp)
	})
	g.served()
	w.count(f.Made, f.Ticks-1, stillSending || f.Ticks > 1)
	return err
}

// idle keeps the clients served while no tick comes. It sends no boss, since there is no news of it.
func (g *gateway) idle() (err error) {
	w, cutOff := g.world, g.CutOff()
	w.server.Batch(func() {
		w.playing.Lock()
		defer w.playing.Unlock()
		w.resumeChatters()
		if cutOff { // otherwise the hub just ticks slowly, and sets the pace of snapshots
			err = w.snapshots.send(w.scene.entities, time.Now())
		}
	})
	g.served()
	return err
}

func (g *gateway) served() {
	g.servedAt = time.Now()
	g.world.countBus(0)
}
