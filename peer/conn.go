package peer

import (
	"net"
	"slices"
	"time"

	"github.com/rakwire/rakwire/peer/internal/handshake"
	"github.com/rakwire/rakwire/peer/internal/udpio"
	"github.com/rakwire/rakwire/reliability"
)

// A Conn is one connection. Its methods are safe for concurrent use, and after it has ended.
type Conn struct {
	loop *loop

	// The loop's lock guards these.
	link   reliability.Link // nil once the connection has ended
	path   udpio.Path
	slot   int
	dirty  bool // in the loop's list to serve
	held   bool // in the loop's list to serve when a Batch ends
	opened bool
	paused bool
	// unread is the size of the messages in the event queue, if unreadIn is still the one being filled.
	unread   int
	unreadIn uint64

	ticket   handshake.Ticket
	replaces *Conn // the connection from the same address that ends when this one opens
	groups   []membership
	last     *lastState

	wire    Wire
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

// Stats holds one connection's counters and estimates.
type Stats = reliability.Stats

// Send queues a copy of data. If it returns an error, nothing was queued.
func (c *Conn) Send(data []byte, o Options) error {
	m, err := o.message(data, false)
	if err != nil {
		return err
	}
	c.loop.do(func() { err = c.send(c.loop.endpoint.clock.now(), &m) })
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
func (c *Conn) Close(reason string) {
	c.loop.do(func() {
		if c.link != nil {
			c.link.Close(c.loop.endpoint.clock.now(), reason)
			c.loop.touch(c)
		}
	})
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

// RemoteAddr returns the other end's address.
func (c *Conn) RemoteAddr() net.Addr {
	c.loop.mu.Lock()
	defer c.loop.mu.Unlock()
	if c.path.Foreign != nil {
		return c.path.Foreign
	}
	return net.UDPAddrFromAddrPort(c.path.Remote)
}

// Wire returns the protocol that the connection travels on.
func (c *Conn) Wire() Wire { return c.wire }

// Version returns the version of the wire protocol that the connection speaks.
func (c *Conn) Version() int { return c.version }

// finish lets go of a link that has ended, and tells the game if it knew of the connection.
func (c *Conn) finish() {
	c.last = &lastState{c.link.Stats(), c.link.ClockOffset(), c.link.Ending()}
	c.link = nil
	for _, m := range slices.Backward(c.groups) {
		m.group.remove(c)
	}
	if c.opened {
		c.loop.filling.ends++
		c.loop.emit(Event{Kind: Disconnected, Conn: c, Ending: c.last.ending})
	}
}

// receiver is a Conn as its link sees it. The loop's lock is held.
type receiver Conn

func (r *receiver) Opened() {
	c := (*Conn)(r)
	c.opened = true
	c.ticket.Confirm()
	c.loop.role.opened(c)
	c.loop.emit(Event{Kind: Connected, Conn: c})
}

func (r *receiver) Deliver(m reliability.Message) {
	l := r.loop
	r.unread, r.unreadIn = r.unreadBytes()+len(m.Data)+eventCost, l.collected
	if m.Bits == 0 {
		m.Bits = 8 * len(m.Data)
	}
	l.emit(Event{Kind: Message, Conn: (*Conn)(r), Data: l.filling.keep(m.Data), Bits: m.Bits, Mode: m.Mode, Channel: m.Channel})
}

func (r *receiver) Receipt(id uint64, delivered bool) {
	kind := Undelivered
	if delivered {
		kind = Delivered
	}
	r.loop.emit(Event{Kind: kind, Conn: (*Conn)(r), Receipt: id})
}

// mostUnread bounds one loop's event queue, however many connections have filled it.
const mostUnread = 512 << 20

func (r *receiver) Full() bool {
	return r.paused || r.unreadBytes() >= r.loop.endpoint.config.MaxUnreadBytes || r.loop.filling.bytes >= mostUnread
}

func (r *receiver) unreadBytes() int {
	if r.unreadIn != r.loop.collected {
		return 0
	}
	return r.unread
}
