package peer

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/rakwire/rakwire/peer/internal/handshake"
	"github.com/rakwire/rakwire/peer/internal/tcpio"
	"github.com/rakwire/rakwire/peer/internal/udpio"
	"github.com/rakwire/rakwire/reliability"
)

const (
	slotBits = 24
	// mostStrays bounds the datagrams that wait for a loop other than the one that read them.
	mostStrays = 4096
	// mostUnreadEnds stops admissions to a game that has stopped polling, whose events would pile up.
	mostUnreadEnds = 1 << 16
)

// An acceptor is a server loop's role: it finds each datagram's connection, and admits new ones.
type acceptor struct {
	server *Server
	loop   *loop
	// A gate is nil if its wire is not accepted.
	kcp    *handshake.KCPGate
	rakNet *handshake.RakNetGate
	// newest holds the latest connection from each address. The system sends all
	// handshakes from one address to the same loop.
	newest  addressBook
	astray  []udpio.Datagram
	hangUps []*tcpio.Stream

	// The handshake datagram being handled.
	now  time.Duration
	from *udpio.Path
}

func newAcceptor(s *Server, l *loop, secret handshake.Secret) *acceptor {
	a := &acceptor{server: s, loop: l}
	if slices.Contains(s.config.Wires, l.wire) {
		a.kcp = handshake.NewKCPGate(s.config.kcpSettings(l.wire), s.config.Key.private, secret)
	}
	if slices.Contains(s.config.Wires, RakNet) && l.wire != TCP {
		a.rakNet = handshake.NewRakNetGate(s.config.rakNetSettings(), s.rakNet, secret)
	}
	return a
}

func (a *acceptor) likelySender(d *udpio.Datagram) *Conn {
	id, isKCP := reliability.KCPConnectionID(d.Data)
	if !isKCP {
		return a.newest.get(d.Path.Remote)
	}
	if slot := int(id & (1<<slotBits - 1)); slot < len(a.loop.conns) {
		return a.loop.conns[slot]
	}
	return nil
}

// route lets the first byte pick the wire.
func (a *acceptor) route(now time.Duration, d *udpio.Datagram) {
	if len(d.Data) == 0 {
		if c := a.newest.get(d.Path.Remote); c != nil && c.wire == TCP && c.path.Foreign == d.Path.Foreign {
			a.loop.receive(now, c, nil)
		}
	} else if isKCP := handshake.IsKCP(d.Data[0]); isKCP && a.kcp != nil {
		a.routeKCP(now, d)
	} else if !isKCP && a.rakNet != nil {
		a.routeRakNet(now, d)
	}
}

func (a *acceptor) routeRakNet(now time.Duration, d *udpio.Datagram) {
	l := a.loop
	if !handshake.IsRakNetConnected(d.Data[0]) {
		if a.mayAnswer() {
			a.now, a.from = now, &d.Path
			l.send(a.rakNet.AppendReply(l.outSpace, now, d.Path.Remote, d.Data, a), &d.Path)
		}
		return
	}
	c := a.newest.get(d.Path.Remote)
	if c != nil && c.wire != RakNet {
		c = c.replaces
	}
	if c != nil && c.wire == RakNet && c.link != nil && l.receive(now, c, d.Data) && !c.linked {
		c.ticket.Requested(now)
	}
}

// mayAnswer keeps a server that is shutting down silent: a refusal would stop its clients from coming back.
func (a *acceptor) mayAnswer() bool { return a.loop.canSend() && !a.loop.stopping }

func (a *acceptor) routeKCP(now time.Duration, d *udpio.Datagram) {
	l, loops := a.loop, a.server.loops
	id, connected := reliability.KCPConnectionID(d.Data)
	owner, slot := int(id>>slotBits), int(id&(1<<slotBits-1))
	switch {
	case !connected:
		if a.mayAnswer() {
			a.now, a.from = now, &d.Path
			l.send(a.kcp.AppendReply(l.outSpace, now, d.Path.Remote, d.Data, a), &d.Path)
		}
	case owner != l.index:
		if owner < len(loops) && loops[owner].wire == l.wire {
			a.astray = append(a.astray, udpio.Datagram{Data: bytes.Clone(d.Data), Path: d.Path})
		}
	case slot >= len(l.conns) || l.conns[slot] == nil || l.conns[slot].wire == RakNet:
	case l.conns[slot].path.Remote == d.Path.Remote:
		l.receive(now, l.conns[slot], d.Data)
	case l.wire == KCP && l.canSend():
		a.follow(now, l.conns[slot], d)
	}
}

// follow takes a datagram from another address than c's, and moves c there once that is proven.
func (a *acceptor) follow(now time.Duration, c *Conn, d *udpio.Datagram) {
	l := a.loop
	challenge, moved := c.link.(reliability.KCPLink).ReceiveElsewhere(l.outSpace, now, d.Data, d.Path.Remote)
	l.send(challenge, &d.Path)
	l.touch(c)
	if !moved {
		return
	}
	// One that was waiting to take c's place has none now, and may have come in on c's room.
	if next := a.newest.get(c.path.Remote); next != nil && next.replaces == c {
		a.replace(next)
	}
	a.vacate(c)
	for a.newest.get(d.Path.Remote) != nil {
		a.replace(a.newest.get(d.Path.Remote))
	}
	c.path = d.Path
	a.newest.set(c.path.Remote, c)
}

// afterTurn passes on the datagrams of other loops' connections, so that no loop holds two
// locks, and hangs up the streams whose last datagrams have now been written.
func (a *acceptor) afterTurn() {
	for _, d := range a.astray {
		id, _ := reliability.KCPConnectionID(d.Data)
		owner := a.server.loops[id>>slotBits]
		owner.do(func() {
			if len(owner.strays) < mostStrays {
				owner.strays = append(owner.strays, d)
			}
		})
	}
	for _, stream := range a.hangUps {
		stream.HangUp()
	}
	a.astray, a.hangUps = nil, nil
}

// Latest implements handshake.Registry.
func (a *acceptor) Latest() *handshake.Ticket {
	if c := a.newest.get(a.from.Remote); c != nil {
		return &c.ticket
	}
	return nil
}

// HasRoom implements handshake.Registry. A client that comes back from its old address brings its own room.
func (a *acceptor) HasRoom() bool {
	return a.loop.filling.ends < mostUnreadEnds &&
		(a.server.admitted.Load() < int64(a.server.config.MaxClients) || a.Latest() != nil)
}

// NextID implements handshake.Registry.
func (a *acceptor) NextID() uint32 { return uint32(a.loop.index)<<slotBits | uint32(a.loop.nextSlot()) }

// Admit implements handshake.Registry.
func (a *acceptor) Admit(ticket handshake.Ticket, terms *handshake.Terms) bool {
	// The newcomer displaces an earlier attempt at once, and an open connection once it is open itself.
	var displaced, successorTo *Conn
	if successorTo = a.newest.get(a.from.Remote); successorTo != nil && !successorTo.opened {
		displaced, successorTo = successorTo, successorTo.replaces
	}
	var evicted *Conn
	if terms.RakNet && successorTo != nil {
		// Nothing tells two RakNet connections' datagrams apart, so they cannot share an address even
		// briefly. And a handshake in clear must not end an encrypted connection, which can time out.
		if successorTo.wire == RakNet {
			evicted = successorTo
		}
		successorTo = nil
	}
	if a.server.admitted.Add(1) > int64(a.server.config.MaxClients) && cmp.Or(displaced, evicted, successorTo) == nil {
		a.server.admitted.Add(-1) // another loop took the last place
		return false
	}
	c := a.loop.add(a.now, *a.from, terms)
	c.ticket, c.replaces = ticket, successorTo
	if c.login != nil {
		c.demandLogin(a.now)
	}
	if stream, ok := c.path.Foreign.(*tcpio.Stream); ok {
		stream.Keep()
	}
	a.newest.set(a.from.Remote, c)
	a.replace(displaced)
	a.replace(evicted)
	return true
}

// replace ends c without a word, since its address now belongs to another connection.
func (a *acceptor) replace(c *Conn) {
	if c != nil && c.link != nil {
		c.link.Abort(Replaced, "a new connection came from the same address")
		a.loop.remove(c)
	}
}

func (a *acceptor) opened(c *Conn) {
	a.replace(c.replaces)
	c.replaces = nil
	a.server.everyone.add(c)
	if stream, ok := c.path.Foreign.(*tcpio.Stream); ok {
		stream.Trust()
	}
}

func (a *acceptor) checked(time.Duration, *Conn, float64) {}

func (a *acceptor) ended(c *Conn) {
	a.server.admitted.Add(-1)
	if c.wire == RakNet {
		a.server.rakNet.Release(c.ticket.Client)
	}
	a.vacate(c)
	// A client that restarts its handshake does so on the same stream.
	if stream, ok := c.path.Foreign.(*tcpio.Stream); ok {
		if next := a.newest.get(c.path.Remote); next == nil || next.path.Foreign != c.path.Foreign {
			a.hangUps = append(a.hangUps, stream)
		}
	}
}

// vacate gives c's address back to the connection that it was going to replace, if any.
func (a *acceptor) vacate(c *Conn) {
	if address, old := c.path.Remote, c.replaces; a.newest.get(address) == c {
		a.newest.set(address, nil)
		if old != nil && old.link != nil {
			a.newest.set(address, old)
		}
	}
	c.replaces = nil
}
