package peer

import (
	"sync"
	"time"

	"github.com/rakwire/rakwire/peer/internal/handshake"
	"github.com/rakwire/rakwire/peer/internal/udpio"
	"github.com/rakwire/rakwire/peer/internal/wheel"
	"github.com/rakwire/rakwire/reliability"
)

const (
	// turnLength is the most datagrams that one connection sends before the others get a turn.
	turnLength = 48
	// From crowd connections up, a loop that has just read something lets more arrive for
	// gatherTime. Waking for every acknowledgement would cost more than handling it.
	crowd      = 64
	gatherTime = time.Millisecond
	// While it works through a broadcast to a crowd, a loop reads only every turnsPerRead turns.
	turnsPerRead = 4
	// warningGap keeps a failing socket from flooding the log.
	warningGap = 10 * time.Second
)

// A role is what differs between a server's loop and a client's.
type role interface {
	// afterTurn is the one method called without the loop's lock.
	afterTurn()
	// likelySender is for prefetching only, and may be nil or wrong.
	likelySender(*udpio.Datagram) *Conn
	// route handles an incoming datagram, which may be empty.
	route(now time.Duration, d *udpio.Datagram)
	// resume does work that was put off, and returns when there is more.
	resume(now time.Duration) time.Duration
	// opened is told that a connection's handshake and login are complete.
	opened(*Conn)
	// checked is told a connection's loss, about once a second while datagrams arrive.
	checked(now time.Duration, c *Conn, loss float64)
	ended(*Conn)
	// neededByOthers reports whether the socket may still get datagrams for another loop's connections.
	neededByOthers() bool
}

// A loop owns one socket and its connections. Only its goroutine uses the socket, and
// never with the lock held. The game's goroutines take the lock to queue and to collect.
type loop struct {
	endpoint *Endpoint
	index    int
	role     role

	out      []udpio.Datagram
	outSpace []byte
	warnedAt time.Duration

	mu        sync.Mutex
	socket    udpio.Socket // a client changes it between runs
	wire      Wire         // of its connections that are not RakNet's
	conns     []*Conn      // by slot
	freeSlots []int
	dirty     []*Conn // to serve, from served on
	served    int
	held      []*Conn
	strays    []udpio.Datagram // read by another loop
	asleep    bool
	stopping  bool

	filling, lent eventQueue
	collected     uint64 // how often the two have been swapped

	senders  []*Conn // of the batch being read
	sink     int     // keeps the reads in prefetch from being optimised away
	retired  Totals  // of the connections that have ended
	endings  map[Cause]uint64
	meter    reliability.Meter
	reported int // the memory that the Endpoint's budget knows of
	resumeAt time.Duration
	timers   wheel.Wheel
}

func newLoop(e *Endpoint, batch int) *loop {
	return &loop{
		endpoint: e, index: len(e.loops), resumeAt: reliability.Never, endings: map[Cause]uint64{},
		out: make([]udpio.Datagram, 0, batch), outSpace: make([]byte, 0, batch*udpio.MaxDatagram),
	}
}

// do runs f with the lock held, and then wakes the loop if f gave it work.
func (l *loop) do(f func()) {
	l.mu.Lock()
	f()
	wake := l.asleep && (l.hasWork() || l.stopping)
	l.asleep = l.asleep && !wake
	socket, overBudget := l.socket, l.reportMemory(memoryStep)
	l.mu.Unlock()
	if wake {
		socket.Wake()
	}
	if overBudget {
		l.endpoint.shed()
	}
}

func (l *loop) hasWork() bool { return len(l.dirty) > 0 || len(l.strays) > 0 }

// deadline is when the loop next has work, if nothing arrives.
func (l *loop) deadline() time.Duration { return min(l.timers.Next(), l.resumeAt) }

func (l *loop) count() int { return len(l.conns) - len(l.freeSlots) }

// run turns until the loop is stopping and the last connection that it serves, or reads for, has ended.
func (l *loop) run() (failure error) {
	for unread, due := 0, reliability.Never; ; {
		var in []udpio.Datagram
		var err error
		if unread == 0 {
			in, err = l.socket.Read()
		}
		l.mu.Lock()
		l.asleep = false
		now := l.endpoint.clock.now()
		if err != nil {
			failure = err
			l.stop(func(c *Conn) { c.link.Abort(Broken, "the socket failed") })
		}
		l.excuse(now, now-due)
		l.turn(now, in)
		idle := !l.hasWork() && len(in) < cap(l.out)
		finished := l.stopping && l.count() == 0 && (failure != nil || !l.role.neededByOthers())
		wakeAt, crowded, overBudget := l.deadline(), l.count() >= crowd, l.reportMemory(memoryStep)
		l.asleep = idle && !finished
		if due = now; idle {
			due = max(now, wakeAt)
		}
		if unread++; !l.hasWork() || len(in) == cap(l.out) || !crowded || unread == turnsPerRead {
			unread = 0
		}
		l.mu.Unlock()

		l.write(now)
		l.role.afterTurn()
		if overBudget {
			l.endpoint.shed()
		}
		switch wait := min(wakeAt-l.endpoint.clock.now(), time.Hour); {
		case finished:
			return failure
		case !idle || wait <= 0:
		case crowded && len(in) > 0:
			l.socket.Pause(min(wait, gatherTime))
		default:
			l.socket.Wait(wait)
		}
	}
}

// excuse keeps a process that was suspended from timing out peers that it could not hear.
func (l *loop) excuse(now, late time.Duration) {
	if late < l.endpoint.config.Timeout/4 {
		return
	}
	for _, c := range l.conns {
		if c != nil {
			c.link.Excuse(now, late)
		}
	}
}

// turn takes input before timers, so that a loop that was held up does not mistake that for silence.
func (l *loop) turn(now time.Duration, in []udpio.Datagram) {
	for _, batch := range [...][]udpio.Datagram{in, l.strays} {
		senders := l.senders[:0]
		for i := range batch {
			senders = append(senders, l.role.likelySender(&batch[i]))
		}
		for i := range batch {
			l.prefetch(senders, i, reliability.UpcomingReceive)
			l.role.route(now, &batch[i])
		}
		clear(senders)
		l.senders = senders
	}
	l.strays = nil
	l.resumeAt = l.role.resume(now)
	l.timers.Expire(now, func(slot int) { l.touch(l.conns[slot]) })
	for l.served < len(l.dirty) && l.canSend() {
		l.prefetch(l.dirty, l.served, reliability.UpcomingAppend)
		c := l.dirty[l.served]
		l.dirty[l.served] = nil
		l.served++
		l.serve(now, c)
	}
	if l.served > len(l.dirty)/2 {
		rest := copy(l.dirty, l.dirty[l.served:])
		clear(l.dirty[rest:])
		l.dirty, l.served = l.dirty[:rest], 0
	}
	if l.count() == 0 && len(l.dirty)+len(l.held) == 0 && len(l.conns) >= crowd { // give back what a crowd has left behind
		l.conns, l.freeSlots, l.dirty, l.held, l.timers = nil, nil, nil, nil, wheel.Wheel{}
	}
}

// serve sends what c has due, and files it for its next deadline.
func (l *loop) serve(now time.Duration, c *Conn) {
	c.dirty = false
	if c.link == nil {
		return
	}
	if c.login != nil {
		c.advanceLogin(now)
	}
	kickDeadline := c.enforceKick(now)
	for sent := 0; ; sent++ {
		if sent == turnLength || !l.canSend() {
			l.touch(c)
			return
		}
		if !l.send(c.link.AppendDatagram(l.outSpace, now), &c.path) {
			break
		}
	}
	if c.link.State() == reliability.Ended {
		l.remove(c)
	} else {
		l.timers.Set(c.slot, min(c.link.Deadline(now), c.login.deadline(), kickDeadline))
	}
}

func (l *loop) canSend() bool { return len(l.out) < cap(l.out) }

// send adds what was appended to outSpace to the batch, and reports whether there was anything.
func (l *loop) send(appended []byte, path *udpio.Path) bool {
	datagram := appended[len(l.outSpace):]
	if len(datagram) == 0 {
		return false
	}
	l.outSpace = appended
	l.out = append(l.out, udpio.Datagram{Data: datagram, Path: *path})
	return true
}

// write treats a failure as loss, which the links mend.
func (l *loop) write(now time.Duration) {
	if len(l.out) == 0 {
		return
	}
	if lost, err := l.socket.Write(l.out); err != nil && now-l.warnedAt > warningGap {
		l.warnedAt = now
		l.endpoint.config.Logger.Warn("datagrams could not be sent", "count", lost, "error", err)
	}
	l.out, l.outSpace = l.out[:0], l.outSpace[:0]
}

// receive gives c a datagram, and reports whether it was taken. The link counts those that it rejects.
func (l *loop) receive(now time.Duration, c *Conn, datagram []byte) bool {
	if len(datagram) == 0 && c.wire == TCP {
		c.link.Abort(Broken, "the TCP stream ended")
	}
	taken := c.link.Receive(now, datagram) == nil
	if taken && now >= c.health.checkAt {
		c.checkHealth(now)
	}
	if taken || c.link.State() == reliability.Ended {
		l.touch(c)
	}
	return taken
}

// touch has the loop serve c soon.
func (l *loop) touch(c *Conn) {
	if !c.dirty {
		c.dirty = true
		l.dirty = append(l.dirty, c)
	}
}

func (l *loop) touchOrHold(c *Conn) {
	if l.endpoint.batches.Load() == 0 {
		l.touch(c)
	} else if !c.held {
		c.held = true
		l.held = append(l.held, c)
	}
}

func (l *loop) releaseHeld() {
	for _, c := range l.held {
		c.held = false
		l.touch(c)
	}
	clear(l.held)
	l.held = l.held[:0]
}

func (l *loop) nextSlot() int {
	if len(l.freeSlots) == 0 {
		return len(l.conns)
	}
	return l.freeSlots[len(l.freeSlots)-1]
}

// add starts a connection in the slot that nextSlot gave.
func (l *loop) add(now time.Duration, path udpio.Path, terms *handshake.Terms) *Conn {
	c := &Conn{loop: l, path: path, slot: l.nextSlot(), wire: l.wire, version: terms.Version}
	if terms.Login {
		c.login = &login{}
	}
	if terms.RakNet {
		c.wire = RakNet
	}
	if c.slot == len(l.conns) {
		l.conns = append(l.conns, c)
	} else {
		l.conns[c.slot], l.freeSlots = c, l.freeSlots[:len(l.freeSlots)-1]
	}
	c.link = terms.Link(l.endpoint.config.linkConfig(now, (*receiver)(c), &l.meter))
	l.touch(c)
	return c
}

// remove forgets a connection whose link has ended.
func (l *loop) remove(c *Conn) {
	l.timers.Set(c.slot, wheel.Never)
	l.conns[c.slot] = nil
	l.freeSlots = append(l.freeSlots, c.slot)
	c.finish()
	l.role.ended(c)
}

// stop makes the loop finish once end has had its effect on every connection.
func (l *loop) stop(end func(*Conn)) {
	l.stopping = true
	for _, c := range l.conns {
		if c != nil {
			end(c)
			l.touch(c)
		}
	}
}

func (l *loop) emit(e Event) {
	if len(l.filling.events) == 0 {
		l.endpoint.signal()
	}
	l.filling.events = append(l.filling.events, e)
}

// collect lends the game the events so far, and takes back those lent before.
func (l *loop) collect() []Event {
	l.lent.reset()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.filling, l.lent = l.lent, l.filling
	l.collected++
	return l.lent.events
}
