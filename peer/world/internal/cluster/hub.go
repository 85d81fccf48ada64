package cluster

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// gatewayPatience is the silence after which a gateway's players leave.
	gatewayPatience = 3 * time.Second
	// answerGap is the time between a hub's answers to a gateway that it needs nothing from.
	answerGap = 200 * time.Millisecond
)

// Players is told of the gateways' players, one call at a time. It must not call the Hub.
type Players interface {
	// Put adds a player or moves it.
	Put(Seat, Position)
	Remove(Seat)
}

// A Hub publishes the world, and gathers the players from the gateways.
type Hub struct {
	*node
	players  Players
	source   source // belongs to Tick
	outgoing tick
	cutOff   atomic.Bool
	elder    atomic.Pointer[error] // set once an older hub has been heard

	mu       sync.Mutex
	gateways map[Node]*reporter
}

// A reporter is what the hub keeps for one gateway.
type reporter struct {
	replica
	silence    time.Duration
	answeredAt time.Time
}

// NewHub returns a Hub that ticks rate times a second.
func NewHub(bus Bus, rate int, players Players, log *slog.Logger) (*Hub, error) {
	h := &Hub{node: newNode(bus, log), players: players, gateways: map[Node]*reporter{}}
	h.outgoing = tick{hub: h.id, rate: rate}
	var r report
	var t tick
	return h, errors.Join(
		h.subscribe(reportSubject, &r, func() { h.takeReport(&r) }),
		h.subscribe(tickSubject, &t, func() { h.meet(&t) }),
	)
}

// Tick publishes the world as it was at made. It fails if an older hub is on the bus.
func (h *Hub) Tick(made time.Time, boss [3]float32, entities []Entity) error {
	h.outgoing.time, h.outgoing.boss = made.Sub(h.start), boss
	sent := true
	h.source.update(entities, func(p patch) {
		h.outgoing.patch = p
		sent = h.publish(tickSubject, &h.outgoing) && sent
	})
	h.cutOff.Store(!sent)
	// Silence counts only in ticks that reach the bus, so that no player leaves for the hub's own outage or stall.
	if sent {
		h.expire(time.Second / time.Duration(h.outgoing.rate))
	}
	// Even a hub that must stop has ticked once, so that the others can report it.
	if err := h.elder.Load(); err != nil {
		return *err
	}
	return nil
}

// CutOff says that the bus did not take the last tick.
func (h *Hub) CutOff() bool { return h.cutOff.Load() }

// Gateways counts those that report.
func (h *Hub) Gateways() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.gateways)
}

// meet compares ages. The bus's delay only makes the other hub look younger, so the two never both stop.
func (h *Hub) meet(m *tick) {
	switch {
	case m.hub == h.id:
	case m.time > h.now():
		err := fmt.Errorf("another world has this name: node %v, which has run for %v", m.hub, m.time.Round(time.Millisecond))
		h.elder.Store(&err)
	default:
		h.warn("another world has this name", "node", m.hub.String())
	}
}

func (h *Hub) takeReport(m *report) {
	arrival := h.now()
	h.mu.Lock()
	defer h.mu.Unlock()
	g := h.gateways[m.gateway]
	if g == nil {
		g = h.admit(m.gateway)
	}
	lost, _ := g.apply(&m.patch)
	h.lost.Add(lost)
	g.silence = 0
	if m.wantsAll {
		h.source.allWanted.Store(true)
	}
	if m.last && (lost > 0 || time.Since(g.answeredAt) >= answerGap) {
		g.answeredAt = time.Now()
		// The middle of the report's stay here is the middle of the gateway's round trip.
		h.publish(answerSubject(m.gateway), &answer{hub: h.id, time: (arrival + h.now()) / 2, echo: m.time, wantsAll: g.wantsAll()})
	}
}

func (h *Hub) admit(id Node) *reporter {
	g := &reporter{replica: replica{
		onPut:    func(e Entity) { h.players.Put(Seat{id, e.ID}, e.At) },
		onRemove: func(player uint32) { h.players.Remove(Seat{id, player}) },
	}}
	h.gateways[id] = g
	h.log.Info("gateway joined", "node", id.String())
	return g
}

func (h *Hub) expire(elapsed time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for id, g := range h.gateways {
		if g.silence += elapsed; g.silence > gatewayPatience {
			h.log.Info("gateway left", "node", id.String(), "players", len(g.entities))
			g.removeAll()
			delete(h.gateways, id)
		}
	}
}
