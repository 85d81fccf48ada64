package peer

import (
	"context"
	"net"
	"sync/atomic"
	"time"

	"github.com/rakwire/rakwire/peer/internal/proxy"
	"github.com/rakwire/rakwire/reliability"
)

// An Endpoint is what a Server and a Client have in common: a socket, a clock and a stream of events.
type Endpoint struct {
	config Config
	clock  clock
	loops  []*loop

	ready  chan struct{}
	polled []Event
	// unhandled is the end of polled, if a listener's panic kept a Router from it.
	unhandled []Event
	batches   atomic.Int32
	memory    memoryBudget
	proxies   *proxy.Proxies // nil at a client

	// lifetime ends when Shutdown begins.
	lifetime context.Context
	end      context.CancelFunc
	done     chan struct{}
	failure  atomic.Pointer[error]
}

// A clock starts at the Unix time, and is monotonic from there: a step of the wall clock does not move it.
type clock struct {
	started time.Time
	base    time.Duration
}

func newClock(skew time.Duration) clock {
	now := time.Now()
	return clock{now, time.Duration(now.UnixNano()) + skew}
}

func (c *clock) now() time.Duration { return c.base + time.Since(c.started) }

func newEndpoint(config Config) *Endpoint {
	e := &Endpoint{config: config, clock: newClock(config.clockSkew), ready: make(chan struct{}, 1), done: make(chan struct{})}
	e.lifetime, e.end = context.WithCancel(context.Background())
	return e
}

// fail records the first error that stops the Endpoint.
func (e *Endpoint) fail(err error) {
	if err != nil {
		e.failure.CompareAndSwap(nil, &err)
	}
}

// finish says that no event will follow those queued.
func (e *Endpoint) finish() {
	e.end()
	close(e.done)
	e.signal()
}

func (e *Endpoint) signal() {
	select {
	case e.ready <- struct{}{}:
	default:
	}
}

// LocalAddr returns the socket's address.
func (e *Endpoint) LocalAddr() (addr net.Addr) {
	l := e.loops[0]
	l.do(func() { addr = l.socket.LocalAddr() })
	return addr
}

// Now returns the time to put in a message's timestamp: milliseconds on a monotonic
// clock that started at the Unix time. The receiver gives it to Conn.Age.
func (e *Endpoint) Now() uint64 { return uint64(e.clock.now().Milliseconds()) }

// Poll returns the events since the last Poll or Wait, without blocking or allocating.
// Those of one connection are in order. The slice and the events' Data are valid until
// the next Poll or Wait.
func (e *Endpoint) Poll() []Event {
	if events := e.unhandled; len(events) > 0 {
		e.unhandled = nil
		e.signal() // newer ones may be waiting
		return events
	}
	e.polled = reuse(e.polled, keptEvents)
	for _, l := range e.loops {
		e.polled = append(e.polled, l.collect()...)
	}
	return e.polled
}

// putBack has the next Poll return events, which are from the last one, again.
func (e *Endpoint) putBack(events []Event) {
	e.unhandled = events
	e.signal()
}

// Wait is like Poll, but blocks until there is an event. Once the Endpoint has closed
// and the last event is taken, it returns ErrClosed, or the error that broke the socket or
// made a client give up reconnecting.
func (e *Endpoint) Wait(ctx context.Context) ([]Event, error) {
	for finished := false; ; {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if events := e.Poll(); len(events) > 0 {
			return events, nil
		}
		if finished {
			if err := e.failure.Load(); err != nil {
				return nil, *err
			}
			return nil, ErrClosed
		}
		select {
		case <-e.ready:
		case <-e.done:
			finished = true
		case <-ctx.Done():
		}
	}
}

// Ready returns a channel for a select. It gets a value when Poll may have something new.
func (e *Endpoint) Ready() <-chan struct{} { return e.ready }

// Done returns a channel that is closed once the Endpoint has let go of its socket.
// Its last events may still wait for Poll.
func (e *Endpoint) Done() <-chan struct{} { return e.done }

// Batch calls send, and holds back what is sent meanwhile so that each connection's
// messages share datagrams. Without it, a message leaves as soon as it can.
func (e *Endpoint) Batch(send func()) {
	e.batches.Add(1)
	defer func() {
		e.batches.Add(-1)
		for _, l := range e.loops {
			l.do(l.releaseHeld)
		}
	}()
	send()
}

// Shutdown closes every connection as Conn.Close does, admits no more, and waits until
// the socket is closed. If ctx ends first, it aborts the rest and returns ctx's error.
func (e *Endpoint) Shutdown(ctx context.Context, reason string) error {
	e.stop(func(link reliability.Link) { link.Close(e.clock.now(), reason) })
	select {
	case <-e.done:
		return nil
	case <-ctx.Done():
		e.abort(reason)
		<-e.done
		return ctx.Err()
	}
}

func (e *Endpoint) abort(reason string) {
	e.stop(func(link reliability.Link) { link.Abort(Aborted, reason) })
}

func (e *Endpoint) stop(end func(reliability.Link)) {
	e.end()
	for _, l := range e.loops {
		_, isServer := l.role.(*acceptor)
		l.do(func() {
			l.stop(func(c *Conn) {
				if isServer {
					c.link.MarkShutdown()
				}
				end(c.link)
			})
		})
	}
}
