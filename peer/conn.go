package peer

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/rakwire/rakwire/peer/internal/handshake"
	"github.com/rakwire/rakwire/peer/internal/tcpio"
	"github.com/rakwire/rakwire/peer/internal/udpio"
	"github.com/rakwire/rakwire/reliability"
)

// A Conn is one connection. Its methods are safe for concurrent use, and after it has ended.
type Conn struct {
	loop *loop

	// The loop's lock guards these. Those that each datagram needs come first, in two cache lines.
	link         reliability.Link // nil once the connection has ended
	login        *login           // nil once opened
	slot         int
	wire         Wire
	dirty        bool // in the loop's list to serve
	held         bool // in the loop's list to serve when a Batch ends
	linked       bool // the handshake is complete
	opened       bool // and the login: the game knows of it
	paused       bool
	kicked       bool
	closedByGame bool
	health       health
	path         udpio.Path

	// unread is the size of the messages in the event queue, if unreadIn is still the one being filled.
	unread   int
	unreadIn uint64

	origin      netip.AddrPort // at a server, the client's own address, whatever lies between
	kickedAt    time.Duration
	drainNotice *[]byte // the one that it has been sent

	requests requests
	ticket   handshake.Ticket
	replaces *Conn // the connection from the same address that ends when this one opens
	asked    *askedAddress
	groups   []membership
	last     *lastState

	version int

	// UserData is the game's own. The library never touches it.
	UserData any
}

// lastState is what stays known of a connection that has ended.
type lastState struct {
	stats  Stats
	offset time.Duration
	ending Ending
}

// Stats holds one connection's counters and estimates. Bytes are UDP payload.
//
//   - RTT is the smoothed round trip, and Jitter its mean deviation.
//   - Loss is the recent share of incoming datagrams that went missing, before repair.
//   - BytesSent, DatagramsSent and MessagesSent each have a twin that ends in Received.
//   - DatagramsLost were not acknowledged in time. DatagramsRepaired were rebuilt here from
//     parity, and DatagramsRejected arrived malformed, forged or replayed.
//   - BytesResent and BytesParity are the parts of BytesSent spent on resends and on repair.
//   - MessagesReplaced gave way to one with the same Key. MessagesExpired were unreliable, and waited a second.
//   - QueuedBytes wait to leave. HeldBytes adds those unacknowledged, unfinished or out of order.
type Stats = reliability.Stats

// Send queues a copy of data. If it returns an error, nothing was queued.
func (c *Conn) Send(data []byte, o Options) error {
	m, err := o.message(data, false)
	if err != nil {
		return err
	}
	return c.lockAndSend(&m)
}

func (c *Conn) lockAndSend(m *reliability.Message) (err error) {
	c.loop.do(func() { err = c.send(c.loop.endpoint.clock.now(), m) })
	return err
}

func (c *Conn) send(now time.Duration, m *reliability.Message) error {
	if c.link == nil {
		return ErrClosed
	}
	if err := c.link.Send(now, *m); err != nil {
		return err
	}
	c.loop.touchOrHold(c)
	return nil
}

// Close refuses further sends, delivers the queued ones, and then gives the other side
// the reason, cut to 200 bytes. It does not wait: a Disconnected event follows, whose
// cause is Aborted if the other side stopped acknowledging for Config.CloseTimeout.
// On the RakNet wire only rakwire reads the reason.
func (c *Conn) Close(reason string) { c.loop.do(func() { c.close(reason) }) }

func (c *Conn) close(reason string) {
	c.closedByGame = true
	if c.link != nil {
		c.link.Close(c.loop.endpoint.clock.now(), reason)
		c.loop.touch(c)
	}
}

// Kick is Close for a peer that is not trusted to go along. No more of its messages are
// taken, and it has Config.CloseTimeout in all to collect what is queued and the reason.
func (c *Conn) Kick(reason string) { c.loop.do(func() { c.kick(reason) }) }

func (c *Conn) kick(reason string) {
	if !c.kicked {
		c.kicked, c.kickedAt = true, c.loop.endpoint.clock.now()
		c.close(reason)
	}
}

// enforceKick ends a kicked connection whose time is up, and returns when that is.
func (c *Conn) enforceKick(now time.Duration) time.Duration {
	if !c.kicked {
		return reliability.Never
	}
	deadline := c.kickedAt + c.loop.endpoint.config.CloseTimeout
	if now >= deadline {
		c.link.Abort(Aborted, c.link.Ending().Reason)
	}
	return deadline
}

// closeOpen begins a close of the library's own, and reports false if the connection is already ending.
func (c *Conn) closeOpen(reason string) bool {
	if c.link == nil || c.link.State() != reliability.Open {
		return false
	}
	c.link.Close(c.loop.endpoint.clock.now(), reason)
	c.loop.touch(c)
	return true
}

// PauseReceiving leaves incoming messages unacknowledged while paused is true, so the other side
// holds the reliable ones back and loses the others. Pings go on. Messages that have
// already arrived are still delivered.
func (c *Conn) PauseReceiving(paused bool) { c.loop.do(func() { c.paused = paused }) }

// Stats returns the connection's counters and estimates.
func (c *Conn) Stats() Stats {
	c.loop.mu.Lock()
	defer c.loop.mu.Unlock()
	if c.link == nil {
		return c.last.stats
	}
	return c.link.Stats()
}

// Age returns how long ago the other end's Endpoint.Now was timestamp. The two clocks
// need not be related. It is right to within half a round trip.
func (c *Conn) Age(timestamp uint64) time.Duration {
	c.loop.mu.Lock()
	defer c.loop.mu.Unlock()
	return c.loop.endpoint.clock.now() + c.clockOffset() - time.Duration(timestamp)*time.Millisecond
}

func (c *Conn) clockOffset() time.Duration {
	if c.wire == RakNet && c.loop.endpoint.config.RakNet.ShiftTimestamps {
		return 0
	}
	if c.link == nil {
		return c.last.offset
	}
	return c.link.ClockOffset()
}

// RemoteAddr returns the other end's address. On the KCP wire it changes when a client's does.
// Behind one of Config.TrustedProxies it is the client's own.
func (c *Conn) RemoteAddr() net.Addr {
	c.loop.mu.Lock()
	defer c.loop.mu.Unlock()
	return c.remoteAddr()
}

func (c *Conn) remoteAddr() net.Addr {
	switch addr := c.path.Foreign.(type) {
	case nil:
		return net.UDPAddrFromAddrPort(cmp.Or(c.origin, c.path.Remote))
	case *tcpio.Stream:
		return addr.RemoteAddr()
	default:
		return addr
	}
}

// Wire returns the protocol that the connection travels on.
func (c *Conn) Wire() Wire { return c.wire }

// Version returns the version of the wire protocol that the connection speaks.
func (c *Conn) Version() int { return c.version }

// open tells the game of the connection.
func (c *Conn) open() {
	c.opened = true
	c.loop.role.opened(c)
	c.loop.emit(Event{Kind: Connected, Conn: c})
}

// finish lets go of a link that has ended, and tells the game if it knew of the connection.
func (c *Conn) finish() {
	c.last = &lastState{c.link.Stats(), c.link.ClockOffset(), c.link.Ending()}
	c.link = nil
	for _, m := range slices.Backward(c.groups) {
		m.group.remove(c)
	}
	c.requests.fail()
	c.login.cancel()
	if c.opened {
		c.loop.retired.add(&c.last.stats)
		c.loop.endings[c.last.ending.Cause]++
		c.loop.filling.ends++
		c.loop.emit(Event{Kind: Disconnected, Conn: c, Ending: c.last.ending})
	}
}
