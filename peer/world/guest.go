package world

import (
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/peer/snapshot"
)

// ErrFull means that the World holds its Config.MaxClients.
var ErrFull = errors.New("the server is full")

// largestChange is the most bytes that an Outlet may spend on one entity.
const largestChange = 64

// An Outlet is how a gate passes the world on to one client. Its methods may be called
// from several goroutines, and must neither block nor call the World or the Guest.
type Outlet interface {
	// Admitted comes before every other call.
	Admitted()
	// Boss comes on every tick. The first has Moved set.
	Boss(Boss)
	Chat(text string)
	// Correct says where the client still stands, after a move that was refused.
	Correct(at Point)
	// Show says that a bot or a player came into view or moved, and Hide that it left. Each
	// returns the bytes that it sent, at most 64, which count against the tick's limit.
	Show(id uint32, at Point) (bytes int)
	Hide(id uint32) (bytes int)
	// Kick asks the gate to end the client's connection, and then to call Guest.Leave.
	Kick(reason string)
}

// A Guest is a client that reaches the World through a gate, under the same rules as the
// server's own. Its methods are safe for concurrent use, and do nothing after Leave.
type Guest struct {
	world  *World
	outlet Outlet
	addr   net.Addr

	// The World's playing lock guards these.
	member   *member // nil after Leave
	index    int     // among the World's guests
	seenBoss bool
	entities *snapshot.Receiver
	unshown  snapshot.Changes
}

// Admit lets a client in, or returns ErrFull. protocol names its wire in the log.
func (w *World) Admit(addr net.Addr, protocol string, outlet Outlet) (*Guest, error) {
	if w.hub != nil {
		return nil, errHub
	}
	w.playing.Lock()
	defer w.playing.Unlock()
	if w.config.MaxClients > 0 && w.server.Len()+len(w.guests) >= w.config.MaxClients {
		return nil, ErrFull
	}
	outlet.Admitted()
	g := &Guest{world: w, outlet: outlet, addr: addr, index: len(w.guests), entities: snapshot.NewReceiver(snapshotID, ackID)}
	g.member = &member{guest: g}
	w.snapshots.add(g.member)
	w.mu.Lock()
	w.guests = append(w.guests, g)
	w.mu.Unlock()
	w.config.Logger.Info("client connected", "client", addr.String(), "wire", protocol)
	return g, nil
}

// Full reports whether guests have taken the places that the server counts as free. The
// World closes a connection that arrives then; a login hook can refuse it more clearly.
func (w *World) Full() bool {
	w.playing.Lock()
	defer w.playing.Unlock()
	return w.crowded()
}

func (w *World) crowded() bool {
	return len(w.guests) > 0 && w.config.MaxClients > 0 && len(w.snapshots.viewers) >= w.config.MaxClients
}

// Guests lists the guests, in no order.
func (w *World) Guests() []*Guest {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.guests)
}

// RemoteAddr returns the address that Admit was given.
func (g *Guest) RemoteAddr() net.Addr { return g.addr }

// Kick has the gate end the client's connection.
func (g *Guest) Kick(reason string) {
	g.world.playing.Lock()
	defer g.world.playing.Unlock()
	if g.member != nil {
		g.outlet.Kick(reason)
	}
}

// Move takes the client's position. A refusal comes back as Outlet.Correct.
func (g *Guest) Move(to Point) {
	g.world.playing.Lock()
	defer g.world.playing.Unlock()
	if g.member != nil {
		g.world.move(g.member, to)
	}
}

// Say passes a chat line to every other client. If the client is over its rate, Say then
// waits, until ctx ends.
func (g *Guest) Say(ctx context.Context, text string) error {
	wait, err := g.say(append([]byte(text), 0))
	if err == nil && wait > 0 {
		err = sleep(ctx, wait)
	}
	return err
}

func (g *Guest) say(msg []byte) (time.Duration, error) {
	g.world.playing.Lock()
	defer g.world.playing.Unlock()
	if g.member == nil {
		return 0, peer.ErrClosed
	}
	return g.world.relay(g.member, msg)
}

// Leave takes the client out of the world, and logs how it ended. The Outlet is not called again.
func (g *Guest) Leave(end peer.Ending) {
	w := g.world
	w.playing.Lock()
	defer w.playing.Unlock()
	if g.member == nil {
		return
	}
	w.mu.Lock()
	w.guests[len(w.guests)-1].index = g.index
	w.guests = swapOut(w.guests, g.index)
	w.mu.Unlock()
	w.leave(g.member, end)
	g.member = nil
}

func (g *Guest) showBoss(b Boss) {
	b.Moved = b.Moved || !g.seenBoss
	g.seenBoss = true
	g.outlet.Boss(b)
}

func (g *Guest) backlogged() bool {
	return len(g.unshown.Left)+len(g.unshown.Joined)+len(g.unshown.Moved) > 0
}

// showEntities passes on as many changes as fit a tick. Those who left go first, so that the
// client never holds more than its view.
func (g *Guest) showEntities() {
	c := &g.unshown
	for room := viewBudget; room >= largestChange && g.backlogged(); {
		switch {
		case len(c.Left) > 0:
			room -= g.outlet.Hide(c.Left[0])
			c.Left = c.Left[1:]
		case len(c.Joined) > 0:
			room -= g.outlet.Show(c.Joined[0].ID, pointOf(c.Joined[0]))
			c.Joined = c.Joined[1:]
		default:
			room -= g.outlet.Show(c.Moved[0].ID, pointOf(c.Moved[0]))
			c.Moved = c.Moved[1:]
		}
	}
}
