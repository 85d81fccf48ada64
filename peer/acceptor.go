package peer

import (
	"bytes"
	"net/netip"
	"slices"
	"time"

	"github.com/rakwire/rakwire/peer/internal/handshake"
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
	newest map[netip.AddrPort]*Conn
	astray []udpio.Datagram

	// The handshake datagram being handled.
	now  time.Duration
	from *udpio.Path
}

func newAcceptor(s *Server, l *loop, secret handshake.Secret) *acceptor {
	a := &acceptor{server: s, loop: l, newest: make(map[netip.AddrPort]*Conn)}
	if slices.Contains(s.config.Wires, KCP) {
		public := s.PublicKey()
		a.kcp = handshake.NewKCPGate(s.config.kcpSettings(), s.config.Key.private.Bytes(), public[:], secret)
	}
	if slices.Contains(s.config.Wires, RakNet) {
		a.rakNet = handshake.NewRakNetGate(s.config.rakNetSettings(), s.rakNet, secret)
	}
	return a
}

// route lets the first byte pick the wire.
func (a *acceptor) route(now time.Duration, d *udpio.Datagram) {
	if isKCP := handshake.IsKCP(d.Data[0]); isKCP && a.kcp != nil {
		a.routeKCP(now, d)
	} else if !isKCP && a.rakNet != nil {
		a.routeRakNet(now, d)
	}
}

func (a *acceptor) routeRakNet(now time.Duration, d *udpio.Datagram) {
	l := a.loop
	if !handshake.IsRakNetConnected(d.Data[0]) {
		if l.canSend() {
			a.now, a.from = now, &d.Path
			l.send(a.rakNet.AppendReply(l.outSpace, now, d.Path.Remote, d.Data, a), &d.Path)
		}
		return
	}
	c := a.newest[d.Path.Remote]
	if c != nil && c.wire != RakNet {
		c = c.replaces
	}
	if c != nil && c.wire == RakNet && c.link != nil && l.receive(now, c, d.Data) && !c.opened {
		c.ticket.Requested(now)
	}
}

func (a *acceptor) routeKCP(now time.Duration, d *udpio.Datagram) {
	l := a.loop
	if id, ok := reliability.KCPConnectionID(d.Data); ok {
		if owner, slot := int(id>>slotBits), int(id&(1<<slotBits-1)); owner != l.index {
			if owner < len(a.server.loops) {
				a.astray = append(a.astray, udpio.Datagram{Data: bytes.Clone(d.Data), Path: d.Path})
			}
		} else if slot < len(l.conns) && l.conns[slot] != nil && l.conns[slot].path.Remote == d.Path.Remote {
			l.receive(now, l.conns[slot], d.Data)
		}
		return
	}
	if l.canSend() {
		a.now, a.from = now, &d.Path
		l.send(a.kcp.AppendReply(l.outSpace, now, d.Path.Remote, d.Data, a), &d.Path)
	}
}

// afterTurn passes on the datagrams of other loops' connections. No loop holds two locks.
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
	a.astray = nil
}

// Latest implements handshake.Registry.
func (a *acceptor) Latest() *handshake.Ticket {
	if c := a.newest[a.from.Remote]; c != nil {
		return &c.ticket
	}
	return nil
}

// HasRoom implements handshake.Registry. A client that comes back from its old address brings its own room.
func (a *acceptor) HasRoom() bool {
	return !a.loop.stopping && a.loop.filling.ends < mostUnreadEnds &&
		(a.server.admitted.Load() < int64(a.server.config.MaxClients) || a.Latest() != nil)
}

// NextID implements handshake.Registry.
func (a *acceptor) NextID() uint32 { return uint32(a.loop.index)<<slotBits | uint32(a.loop.nextSlot()) }

// Admit implements handshake.Registry.
func (a *acceptor) Admit(ticket handshake.Ticket, terms *handshake.Terms) bool {
	previous := a.newest[a.from.Remote]
	if a.server.admitted.Add(1) > int64(a.server.config.MaxClients) && previous == nil {
		a.server.admitted.Add(-1) // another loop took the last place
		return false
	}
	c := a.loop.add(a.now, *a.from, terms)
	c.ticket, c.replaces = ticket, previous
	a.newest[a.from.Remote] = c
	// Two RakNet connections cannot share an address even briefly: nothing tells their datagrams apart.
	if previous != nil && (!previous.opened || previous.wire == RakNet && terms.RakNet) {
		c.replaces = previous.replaces
		a.replace(previous)
	}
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
}

func (a *acceptor) ended(c *Conn) {
	a.server.admitted.Add(-1)
	if c.wire == RakNet {
		a.server.rakNet.Release(c.ticket.Client)
	}
	if address := c.path.Remote; a.newest[address] == c {
		delete(a.newest, address)
		if c.replaces != nil && c.replaces.link != nil {
			a.newest[address] = c.replaces
		}
	}
	c.replaces = nil
}
