package world

import (
	"errors"
	"time"

	"github.com/rakwire/rakwire/peer/world/internal/cluster"
)

var errHub = errors.New("world: a hub holds no clients")

// A hub is the part of a World that serves gateways in the place of clients.
type hub struct {
	*cluster.Hub
	world    *World
	done     <-chan struct{}
	seated   map[cluster.Seat]*player // under the World's playing lock
	seats    []cluster.Seat           // by a player's index in the roster
	outgoing []cluster.Entity
}

// NewHub returns a World that holds no clients. It has the boss and the bots, gathers the
// players of any number of gateways, and publishes each tick once for all of them. Its Run
// returns nil when the bus is done, and an error if an older hub is on the bus.
func NewHub(bus Bus, config Config) (*World, error) {
	w, err := newWorld(config)
	if err != nil {
		return nil, err
	}
	h := &hub{world: w, done: bus.Done(), seated: map[cluster.Seat]*player{}}
	if h.Hub, err = cluster.NewHub(bus, w.config.Tick, h, w.config.Logger); err != nil {
		return nil, err
	}
	w.hub, w.node = h, h
	if err := h.Listen(w.hear); err != nil {
		return nil, err
	}
	return w, nil
}

// Put takes a move that the player's gateway has held to the rules.
func (h *hub) Put(seat cluster.Seat, at cluster.Position) {
	h.world.playing.Lock()
	defer h.world.playing.Unlock()
	p := h.seated[seat]
	if p == nil {
		p = &player{}
		h.world.roster.add(p)
		h.seated[seat], h.seats = p, append(h.seats, seat)
	}
	p.at = Point(at)
}

func (h *hub) Remove(seat cluster.Seat) {
	h.world.playing.Lock()
	defer h.world.playing.Unlock()
	p := h.seated[seat]
	delete(h.seated, seat)
	h.seats = swapOut(h.seats, p.index)
	h.world.roster.remove(p)
}

func (h *hub) run() error {
	w := h.world
	for {
		select {
		case <-time.After(time.Until(w.schedule.due(1))):
		case <-h.done:
			return nil
		}
		due, deadline := w.schedule.due(1), w.schedule.due(2)
		ticks, elapsed := w.schedule.take(time.Now())
		if err := h.tick(elapsed); err != nil {
			return err
		}
		w.countBus(h.Gateways())
		w.count(due, ticks-1, !time.Now().Before(deadline))
	}
}

func (h *hub) tick(elapsed time.Duration) error {
	w, made := h.world, time.Now()
	w.playing.Lock()
	w.advance(elapsed)
	h.outgoing = h.outgoing[:0]
	for _, bot := range w.bots.entities {
		h.outgoing = append(h.outgoing, cluster.Entity{ID: bot.ID, At: cluster.Position(pointOf(bot))})
	}
	for i, p := range w.roster.players {
		h.outgoing = append(h.outgoing, cluster.Entity{ID: p.id, At: cluster.Position(p.at), Seat: h.seats[i]})
	}
	boss := w.scene.boss
	w.playing.Unlock()
	return h.Tick(made, boss, h.outgoing)
}
