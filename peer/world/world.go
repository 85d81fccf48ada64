package world

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/peer/internal/quiet"
	"github.com/rakwire/rakwire/peer/snapshot"
)

// Limits of a Config.
const (
	MaxTick = 1000 // timestamps count milliseconds
	MaxBots = 100_000
)

const (
	defaultTick = 30
	// eventsPerTurn is how many events may pass before the loop looks for a tick that is due.
	eventsPerTurn = 64
	// lateBacklog is more connections than a loop serves in one turn, so they are left from the last tick.
	lateBacklog = 256
)

// Config holds a World's settings. The zero value of each field is its default.
type Config struct {
	// Tick is the number of ticks a second; 30 by default.
	Tick int
	// Boss is what the boss does at first. It starts at the origin.
	Boss Motion
	// Bots is the number of walkers. Without bots or players, no snapshots are sent.
	Bots int
	// MaxClients bounds the server's connections and the guests together. By default guests
	// have no bound.
	MaxClients int
	// OnChat gets each client's chat line, and every line from a Bus, one call at a time: ticks
	// wait for it. It must not call Admit, Full, Overview or a Guest's methods.
	OnChat func(from net.Addr, text string)
	// OnTick is called after each tick, with how long after its due time the tick had been
	// queued for every client. The next tick waits for it.
	OnTick func(late time.Duration)
	// Logger gets arrivals, departures and warnings, each kind rationed unless it takes debug records.
	// By default they are discarded.
	Logger *slog.Logger
}

// A World is the server's side of the game. Its methods are safe for concurrent use.
type World struct {
	server *peer.Server // nil on a hub
	config Config
	// At most one of hub and gateway is set, and node is that one.
	hub     *hub
	gateway *gateway
	node    node

	// These belong to Run.
	schedule schedule
	warnedAt time.Time

	// playing is held for a tick, for a run of events, and for what a guest does. It is
	// taken before mu.
	playing   sync.Mutex
	bossFeed  bossFeed
	snapshots *snapshotFeed
	bots      *crowd
	roster    roster
	scene     scene
	paused    []*member // held back for their chat

	mu      sync.Mutex
	guests  []*Guest // changed under both locks, so either is enough to read it
	boss    mover
	ownChat allowance

	// statsMu is never held during a call, so that Stats answers whatever else is stuck.
	statsMu sync.Mutex
	stats   Stats
}

// A scene is the world as of the latest tick.
type scene struct {
	boss     position
	entities []snapshot.Entity
}

// New returns a World that is to run on server. It takes over the server's events and its
// connections' UserData.
func New(server *peer.Server, config Config) (*World, error) {
	w, err := newWorld(config)
	if err == nil {
		w.server, w.bossFeed = server, newBossFeed(server)
	}
	return w, err
}

func newWorld(config Config) (*World, error) {
	config.Tick = cmp.Or(config.Tick, defaultTick)
	config.Logger = quiet.Logger(cmp.Or(config.Logger, slog.New(slog.DiscardHandler)))
	switch {
	case config.Tick < 1 || config.Tick > MaxTick:
		return nil, fmt.Errorf("world: Tick is %d, and must be from 1 to %d", config.Tick, MaxTick)
	case config.Bots < 0 || config.Bots > MaxBots:
		return nil, fmt.Errorf("world: Bots is %d, and must be from 0 to %d", config.Bots, MaxBots)
	case config.Boss > Stand:
		return nil, fmt.Errorf("world: Boss is %d, which is no Motion", config.Boss)
	case config.MaxClients < 0:
		return nil, fmt.Errorf("world: MaxClients is %d, and must not be negative", config.MaxClients)
	}
	snapshots, err := newSnapshotFeed()
	if err != nil {
		return nil, err
	}
	return &World{
		config: config, snapshots: snapshots,
		bots: newCrowd(config.Bots), boss: mover{motion: config.Boss}, stats: Stats{LastTick: time.Now()},
	}, nil
}

// Steer changes what the boss does, from the next tick on.
func (w *World) Steer(motion Motion) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.boss.start(motion)
}

// Place makes the boss jump to a position and stand there. The coordinates must be finite.
func (w *World) Place(x, y, z float32) error {
	at := position{x, y, z}
	switch {
	case w.gateway != nil:
		return errGateway
	case !at.finite():
		return fmt.Errorf("world: (%v, %v, %v) is not a position", x, y, z)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.boss.motion, w.boss.at = Stand, at
	return nil
}

// Run ticks and handles the server's events. Call it once. It returns nil when the server
// has been shut down, and otherwise the error that stopped it.
func (w *World) Run() error {
	w.schedule = schedule{start: time.Now(), rate: int64(w.config.Tick)}
	switch {
	case w.hub != nil:
		return w.hub.run()
	case w.gateway != nil:
		return w.gateway.run()
	}
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-timer.C:
		case <-w.server.Ready():
		case <-w.server.Done():
			return w.finish()
		}
		if err := w.turn(w.tickIfDue); err != nil {
			return err
		}
		timer.Reset(time.Until(w.schedule.due(1)))
	}
}

// turn handles the events that wait, and lets no long run of them hold up what is due.
func (w *World) turn(doWhatIsDue func() error) error {
	for events := range slices.Chunk(w.server.Poll(), eventsPerTurn) {
		w.server.Batch(func() { w.handle(events) })
		if err := doWhatIsDue(); err != nil {
			return err
		}
	}
	return doWhatIsDue()
}

// finish handles the last events of a server that has let go of its socket.
func (w *World) finish() error {
	for {
		events, err := w.server.Wait(context.Background())
		if errors.Is(err, peer.ErrClosed) {
			return nil
		} else if err != nil {
			return err
		}
		w.handle(events)
	}
}

func (w *World) tickIfDue() (err error) {
	due, deadline := w.schedule.due(1), w.schedule.due(2)
	ticks, elapsed := w.schedule.take(time.Now())
	if ticks == 0 {
		return nil
	}
	stillSending := w.server.Backlog() >= lateBacklog
	w.server.Batch(func() { err = w.tick(elapsed) })
	w.count(due, ticks-1, stillSending || !time.Now().Before(deadline))
	return err
}

func (w *World) tick(elapsed time.Duration) error {
	w.playing.Lock()
	defer w.playing.Unlock()
	now := w.server.Now()
	w.advance(elapsed)
	return w.fanOut(now)
}

// advance is the half of a tick that makes the scene, and all that a hub does.
func (w *World) advance(elapsed time.Duration) {
	w.mu.Lock()
	w.boss.advance(elapsed)
	w.scene.boss = w.boss.at
	w.mu.Unlock()
	w.bots.advance(elapsed)
	w.scene.entities = w.roster.appendEntities(append(w.scene.entities[:0], w.bots.entities...))
}

// fanOut is the half of a tick that sends the scene to the clients, and all that a gateway does.
func (w *World) fanOut(timestamp uint64) error {
	boss, err := w.bossFeed.send(timestamp, w.scene.boss)
	if err != nil {
		return err
	}
	for _, g := range w.guests {
		g.showBoss(boss)
	}
	w.resumeChatters()
	return w.snapshots.send(w.scene.entities, time.Now())
}
