package load

import (
	"cmp"
	"net/netip"
	"time"

	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/peer/internal/udpio"
	"github.com/rakwire/rakwire/peer/internal/wheel"
	"github.com/rakwire/rakwire/reliability"
)

const (
	// dialTimeout is twice a real client's, so that a slow server shows as a time and not as failures.
	dialTimeout = 10 * time.Second
	// restTime is slept when nothing has arrived. Blocking on the sockets instead would make a
	// server on this machine pay for waking the generator, which no remote player costs it.
	restTime = 250 * time.Microsecond
	// mostReads from one socket come before the others' turn.
	mostReads = 32
)

// A player is what the generator keeps for one client. Its session is nil before and after its life.
type player struct {
	session  session
	link     reliability.Link // the session's, once open, if it has one
	open     bool
	giveUpAt time.Duration
	ticks    int64 // delivered while measuring
}

// A generator is the event loop that drives every client.
type generator struct {
	options *Options
	server  netip.AddrPort
	sockets sockets
	epoch   time.Time
	now     time.Duration

	players []player
	timers  wheel.Wheel
	due     []int
	in, out []byte
	meter   meter

	// Each player that has begun is dialling, open, or gone.
	begun, dialling, open int
	connected             int
	lastConnectedAt       time.Duration
	failure               error

	sent, received int64
	rested         time.Duration
}

// sockets are the clients' own, by index. No method blocks for longer than it is told.
type sockets interface {
	// readable returns some of those that have a datagram, valid until the next call.
	readable() []int
	// read returns nothing if there is no datagram.
	read(index int, buf []byte) []byte
	// write treats a failure as loss.
	write(index int, datagram []byte)
	rest(time.Duration)
	close()
}

func newGenerator(o *Options, server netip.AddrPort, s sockets) *generator {
	return &generator{
		options: o, server: netip.AddrPortFrom(server.Addr().Unmap(), server.Port()), sockets: s, players: make([]player, o.Clients), meter: newMeter(o.Rate),
		epoch: time.Now().Add(-time.Second), // the wheel needs times above zero
		in:    make([]byte, udpio.MaxDatagram), out: make([]byte, 0, udpio.MaxDatagram),
	}
}

func (g *generator) readClock() time.Duration {
	g.now = time.Since(g.epoch)
	return g.now
}

// turn handles what has arrived and what is due, or else rests.
func (g *generator) turn() {
	readable := g.sockets.readable()
	for at, i := range readable {
		g.prefetch(readable, at, reliability.UpcomingReceive)
		g.receive(i)
	}
	g.due = g.due[:0]
	g.timers.Expire(g.readClock(), func(i int) { g.due = append(g.due, i) })
	for at, i := range g.due {
		g.prefetch(g.due, at, reliability.UpcomingAppend)
		g.readClock()
		g.serve(i)
	}
	if len(readable) == 0 && len(g.due) == 0 {
		from := g.now
		g.sockets.rest(restTime)
		g.rested += g.readClock() - from
	}
}

// prefetch has the next clients' state loaded during this one's system calls.
func (g *generator) prefetch(order []int, at int, next reliability.Upcoming) {
	for _, hint := range [...]reliability.Upcoming{next, reliability.UpcomingUse} {
		if at++; at < len(order) {
			if link := g.players[order[at]].link; link != nil {
				link.Prefetch(hint)
			}
		}
	}
}

// receive reads on only after a tick so late that the next is probably waiting. That lets a
// generator that has fallen behind catch up, and otherwise saves a read that finds nothing.
func (g *generator) receive(i int) {
	for range mostReads {
		datagram := g.sockets.read(i, g.in)
		if len(datagram) == 0 || g.players[i].session == nil {
			return
		}
		g.received++
		g.meter.overdue = false
		g.players[i].session.Receive(g.readClock(), datagram)
		if g.serve(i); !g.meter.overdue {
			return
		}
	}
}

// begin starts the next client's handshake.
func (g *generator) begin() {
	i := g.begun
	g.begun++
	g.dialling++
	p := &g.players[i]
	deliver := func(msg []byte) { g.meter.add(g.now, msg, &p.ticks) }
	if g.options.NewClient != nil {
		p.session = &foreignSession{Client: g.options.NewClient(i, deliver)}
	} else {
		p.session = &wireSession{dialer: g.options.dialer(g.server), deliver: deliver}
	}
	p.giveUpAt = g.readClock() + dialTimeout
	g.serve(i)
}

// serve sends what a client has due, and follows its changes of state.
func (g *generator) serve(i int) {
	p := &g.players[i]
	if !p.open && g.now >= p.giveUpAt {
		g.failure = cmp.Or(g.failure, peer.ErrNoAnswer)
		p.session.abort()
	}
	for datagram := p.session.AppendDatagram(g.out, g.now); len(datagram) > 0; datagram = p.session.AppendDatagram(g.out, g.now) {
		g.sockets.write(i, datagram)
		g.sent++
	}
	switch state := p.session.state(); {
	case state == reliability.Ended:
		g.remove(i)
		return
	case state != reliability.Opening && !p.open:
		p.open, p.giveUpAt, g.lastConnectedAt = true, wheel.Never, g.now
		if s, ok := p.session.(*wireSession); ok {
			p.link = s.link
		}
		g.dialling--
		g.open++
		g.connected++
	}
	g.timers.Set(i, min(p.session.Deadline(g.now), p.giveUpAt))
}

func (g *generator) remove(i int) {
	p := &g.players[i]
	if g.failure == nil {
		g.failure = p.session.failure()
	}
	if p.open {
		g.open--
	} else {
		g.dialling--
	}
	p.session, p.link = nil, nil
	g.timers.Set(i, wheel.Never)
}

// abortAll ends every client that is left, and tells the server where the wire can.
func (g *generator) abortAll() {
	for i := range g.players {
		if p := &g.players[i]; p.session != nil {
			p.session.abort()
			g.serve(i)
		}
	}
}
