package peer

import (
	"bytes"
	"net/netip"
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
)

// An acceptor is a server loop's role: it finds each datagram's connection, or the gate that may admit it.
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

	joins joinQueue
	applicant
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
		if a.loop.wire == TCP {
			a.joins.cancel(d.Path.Remote)
		}
		if c := a.newest.get(d.Path.Remote); c != nil && c.wire == TCP && c.path.Foreign == d.Path.Foreign {
			a.loop.receive(now, c, nil)
		}
	} else if isKCP := handshake.IsKCP(d.Data[0]); isKCP && a.kcp != nil {
		a.routeKCP(now, d)
	} else if !isKCP && a.rakNet != nil {
		a.routeRakNet(now, d)
	} else {
		a.loop.meter.Hit(limitUnknown)
	}
}

func (a *acceptor) routeRakNet(now time.Duration, d *udpio.Datagram) {
	l := a.loop
	if !handshake.IsRakNetConnected(d.Data[0]) {
		a.answer(now, a.rakNet, d, false)
		return
	}
	c := a.newest.get(d.Path.Remote)
	if c != nil && c.wire != RakNet {
		c = c.replaces
	}
	if c == nil || c.wire != RakNet || c.link == nil {
		l.meter.Hit(limitUnknown)
	} else if l.receive(now, c, d.Data) && !c.linked {
		c.ticket.Requested(now)
	}
}

func (a *acceptor) routeKCP(now time.Duration, d *udpio.Datagram) {
	l, loops := a.loop, a.server.loops
	id, connected := reliability.KCPConnectionID(d.Data)
	owner, slot := int(id>>slotBits), int(id&(1<<slotBits-1))
	switch {
	case !connected:
		a.answer(now, a.kcp, d, false)
	case owner != l.index && owner < len(loops) && loops[owner].wire == l.wire:
		a.astray = append(a.astray, udpio.Datagram{Data: bytes.Clone(d.Data), Path: d.Path})
	case owner != l.index || slot >= len(l.conns) || l.conns[slot] == nil || l.conns[slot].wire == RakNet:
		l.meter.Hit(limitUnknown)
	case l.conns[slot].path.Remote == d.Path.Remote:
		l.receive(now, l.conns[slot], d.Data)
	case l.wire == KCP && l.canSend():
		a.follow(now, l.conns[slot], d)
	}
}

// An askedAddress is one that a connection may have moved to, and when it was first challenged.
type askedAddress struct {
	address netip.AddrPort
	at      time.Duration
}

// follow takes a datagram from another address than c's, and moves c there once that is proven.
func (a *acceptor) follow(now time.Duration, c *Conn, d *udpio.Datagram) {
	l := a.loop
	origin, known := a.originOf(&d.Path)
	if !known {
		l.meter.Hit(limitProxy)
		return
	}
	if a.server.bans.covers(now, origin.Addr()) {
		l.meter.Hit(limitBanned)
		return
	}
	challenge, moved := c.link.(reliability.KCPLink).ReceiveElsewhere(l.outSpace, now, d.Data, d.Path.Remote)
	if l.send(challenge, &d.Path) && (c.asked == nil || c.asked.address != d.Path.Remote) {
		c.asked = &askedAddress{d.Path.Remote, now}
	}
	l.touch(c)
	if !moved {
		return
	}
	askedAt := c.asked.at
	c.asked = nil
	// A late answer must not evict whoever has proved the address since. If c is there after all, it is asked again.
	if holder := a.newest.get(d.Path.Remote); holder != nil && holder.ticket.Issued >= askedAt {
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
	c.path, c.origin, c.ticket.Issued = d.Path, origin, askedAt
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
			} else {
				owner.meter.Hit(limitStrays)
			}
		})
	}
	for _, stream := range a.hangUps {
		stream.HangUp()
	}
	a.astray, a.hangUps = nil, nil
}

func (a *acceptor) neededByOthers() bool { return a.server.admitted.Load() > 0 }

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

// checked reaches those that were still logging in when a drain began.
func (a *acceptor) checked(now time.Duration, c *Conn, _ float64) { a.server.tellOfDrain(now, c) }

func (a *acceptor) ended(c *Conn) {
	a.server.admitted.Add(-1)
	if c.wire == RakNet {
		a.server.rakNet.Release(c.ticket.Client)
		now := a.server.clock.now()
		a.rakNet.Ended(now, c.path.Remote, c.ticket)
		a.loop.resumeAt = min(a.loop.resumeAt, a.rakNet.Forget(now))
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
