package peer

import (
	"cmp"
	"net/netip"
	"time"

	"github.com/rakwire/rakwire/peer/internal/handshake"
	"github.com/rakwire/rakwire/peer/internal/tcpio"
	"github.com/rakwire/rakwire/peer/internal/udpio"
)

// mostUnreadEnds stops admissions to a game that has stopped polling, whose events would pile up.
const mostUnreadEnds = 1 << 16

// An applicant is the sender of the handshake datagram being handled.
type applicant struct {
	now    time.Duration
	from   *udpio.Path
	origin netip.AddrPort
	// hasWaited is set if the datagram comes from the joinQueue.
	hasWaited bool
	// counted is set once the datagram is known not to be junk, even if it gets no answer.
	counted bool
	// agreeingSince is when its key agreement began, if it got that far.
	agreeingSince time.Duration
}

// A gate is one wire's side of the handshake.
type gate interface {
	AppendReply(dst []byte, now time.Duration, from netip.AddrPort, request []byte, r handshake.Registry) []byte
}

// answer passes a datagram that belongs to no connection to its wire's gate.
func (a *acceptor) answer(now time.Duration, g gate, d *udpio.Datagram, hasWaited bool) {
	l := a.loop
	// A server that is shutting down is silent: a refusal would stop its clients from coming back.
	if !l.canSend() || l.stopping {
		return
	}
	origin, known := a.originOf(&d.Path)
	if !known {
		l.meter.Hit(limitProxy)
		return
	}
	a.applicant = applicant{now: now, from: &d.Path, origin: origin, hasWaited: hasWaited}
	if !l.send(g.AppendReply(l.outSpace, now, d.Path.Remote, d.Data, a), &d.Path) && !a.counted {
		l.meter.Hit(limitUnknown)
	}
	if a.agreeingSince != 0 {
		a.joins.charge(now, a.server.clock.now()-a.agreeingSince)
	}
}

// resume takes the handshakes that have waited, as far as their budget allows, and lets go of what has expired.
func (a *acceptor) resume(now time.Duration) time.Duration {
	for !a.joins.empty() && a.joins.affords(now) && a.loop.canSend() {
		if j := a.joins.next(); j.Data != nil {
			handshake.Waited(j.Data, now-j.since)
			a.answer(now, a.kcp, &j.Datagram, true)
		}
	}
	if a.rakNet == nil {
		return a.joins.dueAt()
	}
	return min(a.joins.dueAt(), a.rakNet.Forget(now))
}

// originOf returns the address that bans and limits apply to. Behind a proxy that has not named it, it is unknown.
func (a *acceptor) originOf(path *udpio.Path) (origin netip.AddrPort, known bool) {
	if stream, ok := path.Foreign.(*tcpio.Stream); ok {
		return udpio.AddrPortOf(stream.RemoteAddr()), true
	}
	proxies := a.server.proxies
	if !proxies.Lists(path.Remote.Addr()) {
		return path.Remote, true
	}
	return proxies.Client(path.Remote)
}

// Origin implements handshake.Registry.
func (a *acceptor) Origin() netip.Addr { return a.origin.Addr() }

// Refusal implements handshake.Registry. A client that comes back from its old address brings its own room.
func (a *acceptor) Refusal() error {
	switch s := a.server; {
	case s.bans.covers(a.now, a.Origin()):
		return ErrBanned
	case s.Draining():
		return ErrDraining
	case a.loop.filling.ends >= mostUnreadEnds, s.admitted.Load() >= int64(s.config.MaxClients) && a.Latest() == nil:
		return ErrServerFull
	}
	return nil
}

// Refused implements handshake.Registry.
func (a *acceptor) Refused(why error) {
	a.counted = true
	a.loop.meter.Hit(limitOf(why))
}

// Postpone implements handshake.Registry.
func (a *acceptor) Postpone(request []byte) bool {
	if a.hasWaited || a.joins.empty() && a.joins.affords(a.now) {
		a.agreeingSince = a.server.clock.now()
		return false
	}
	if a.counted = true; !a.joins.add(a.now, request, a.from, a.Origin()) {
		a.loop.meter.Hit(limitHandshakes)
	}
	return true
}

// Latest implements handshake.Registry.
func (a *acceptor) Latest() *handshake.Ticket {
	if c := a.newest.get(a.from.Remote); c != nil {
		return &c.ticket
	}
	return nil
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
	c.ticket, c.replaces, c.origin = ticket, successorTo, a.origin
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
