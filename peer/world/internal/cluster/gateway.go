package cluster

import (
	"errors"
	"log/slog"
	"sync"
	"time"
)

const (
	// Heartbeat is the longest that a gateway may leave between two calls of Report.
	Heartbeat = 100 * time.Millisecond
	// answerPatience is how long a gateway goes without an answer before it takes itself for unheard.
	answerPatience = 3 * time.Second
)

// A Gateway follows one hub, and reports its own players.
type Gateway struct {
	*node
	source   source // belongs to Report
	outgoing report
	ready    chan struct{}

	mu         sync.Mutex
	hub        Node // 0 before the first tick
	rival      Node // another hub, heard since this one's last tick
	rate       int
	tickedAt   time.Time
	answeredAt time.Time
	clock      hubClock
	world      replica
	latest     Frame
}

// A Frame is the world at the hub's latest tick.
type Frame struct {
	// Made is on this machine's clock, and never goes back.
	Made     time.Time
	Boss     [3]float32
	Entities []Entity
	// Ticks counts those that have arrived since the last Take.
	Ticks int64
}

// NewGateway returns a Gateway that follows the first hub it hears.
func NewGateway(bus Bus, log *slog.Logger) (*Gateway, error) {
	g := &Gateway{node: newNode(bus, log), ready: make(chan struct{}, 1)}
	var t tick
	var a answer
	return g, errors.Join(
		g.subscribe(tickSubject, &t, func() { g.takeTick(&t) }),
		g.subscribe(answerSubject(g.id), &a, func() { g.takeAnswer(&a) }),
	)
}

// Ready gets a value when Take may have a frame.
func (g *Gateway) Ready() <-chan struct{} { return g.ready }

// Take calls use if a tick has arrived since the last call. The entities are valid only until it
// returns, and it must not call the Gateway.
func (g *Gateway) Take(use func(Frame)) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.latest.Ticks == 0 {
		return false
	}
	frame := g.latest
	frame.Entities, g.latest.Ticks = g.world.entities, 0
	use(frame)
	return true
}

// Report tells the hub of all the gateway's players, which have no Seat.
func (g *Gateway) Report(players []Entity) {
	g.mu.Lock()
	wantsAll := g.world.wantsAll()
	g.mu.Unlock()
	g.source.update(players, func(p patch) {
		g.outgoing = report{gateway: g.id, time: g.now(), wantsAll: wantsAll, patch: p}
		g.publish(reportSubject, &g.outgoing)
	})
}

// CutOff says that the gateway does not hear a hub, or that the hub does not hear it.
func (g *Gateway) CutOff() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.hub == 0 || time.Since(g.tickedAt) > g.tickPatience() || time.Since(g.answeredAt) > answerPatience
}

func (g *Gateway) tickPatience() time.Duration {
	return max(time.Second, 3*time.Second/time.Duration(g.rate))
}

func (g *Gateway) takeTick(m *tick) {
	arrival := g.now()
	g.mu.Lock()
	defer g.mu.Unlock()
	if m.hub != g.hub && !g.follow(m.hub) {
		return
	}
	// Only a hub that ticks on has a rival, rather than a successor.
	if g.rival != 0 {
		g.warn("another world has this name", "node", g.rival.String(), "following", g.hub.String())
		g.rival = 0
	}
	lost, fresh := g.world.apply(&m.patch)
	g.lost.Add(lost)
	g.rate, g.tickedAt = m.rate, time.Now()
	if !fresh || !m.last {
		return
	}
	if made := g.start.Add(g.clock.local(m.time, arrival)); made.After(g.latest.Made) {
		g.latest.Made = made
	}
	g.latest.Boss = m.boss
	g.latest.Ticks++
	select {
	case g.ready <- struct{}{}:
	default:
	}
}

// follow changes to another hub only if the present one has fallen silent.
func (g *Gateway) follow(hub Node) bool {
	if g.hub != 0 && time.Since(g.tickedAt) < g.tickPatience()/2 {
		g.rival = hub
		return false
	}
	g.hub, g.rival, g.clock = hub, 0, hubClock{}
	g.world.restart()
	g.log.Info("following a world", "node", hub.String())
	return true
}

func (g *Gateway) takeAnswer(m *answer) {
	arrival := g.now()
	// Any hub may ask, so that one that is about to be followed already has the players.
	if m.wantsAll {
		g.source.allWanted.Store(true)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if m.hub == g.hub {
		g.answeredAt = time.Now()
		g.clock.add(m.echo, m.time, arrival)
	}
}
