package peer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"time"
)

// cloggedCheck is how long a game may go without polling while unread messages hold up a reply.
const cloggedCheck = time.Second

var errClogged = errors.New("the reply is held up behind messages that have not been polled")

// requests are those of a connection that await their reply. The loop's lock guards them.
type requests struct {
	last    uint64
	waiting map[uint64]chan []byte
}

// Request sends data, which the other side gets as a Request event, and returns its reply,
// which the caller owns. The reply does not wait for Poll, so a listener may call this.
// The request does not wait for the end of a Batch.
//
// It returns ctx's error if ctx ends first, and a later reply is dropped. It returns
// ErrClosed if the connection ends first, and errors.ErrUnsupported on the RakNet wire. It
// fails too if Config.MaxUnreadBytes have piled up ahead of the reply and nobody polls.
// A request and a reply take up to 11 bytes of MaxMessageSize.
func (c *Conn) Request(ctx context.Context, data []byte, o Options) ([]byte, error) {
	if c.wire == RakNet {
		return nil, fmt.Errorf("%w: the RakNet wire has no requests", errors.ErrUnsupported)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	r, reply := &c.requests, make(chan []byte, 1)
	var number uint64
	c.loop.do(func() {
		if r.waiting == nil {
			r.waiting = make(map[uint64]chan []byte)
		}
		r.last++
		number, r.waiting[r.last] = r.last, reply
	})
	defer c.loop.do(func() { delete(r.waiting, number) })
	if err := c.sendNumbered(controlRequest, number, data, o); err != nil {
		return nil, err
	}
	if c.loop.endpoint.batches.Load() > 0 { // the Batch may be the caller's, and then cannot end first
		c.loop.do(func() { c.loop.touch(c) })
	}
	return c.awaitReply(ctx, reply)
}

func (c *Conn) awaitReply(ctx context.Context, reply chan []byte) ([]byte, error) {
	check := time.NewTicker(cloggedCheck)
	defer check.Stop()
	for polls := uint64(math.MaxUint64); ; {
		select {
		case data, ok := <-reply:
			if !ok {
				return nil, ErrClosed
			}
			return data, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-check.C:
		}
		var clogged bool
		c.loop.do(func() { clogged, polls = polls == c.loop.collected && (*receiver)(c).backlogged(), c.loop.collected })
		if clogged && len(reply) == 0 {
			return nil, errClogged
		}
	}
}

// Reply answers a Request. It may be called later, from any goroutine, on a copy of the event.
func (e *Event) Reply(data []byte, o Options) error {
	if e.Kind != Request {
		return fmt.Errorf("%w: only a request has a reply, and this event is %q", ErrInvalid, e.Kind)
	}
	return e.Conn.sendNumbered(controlReply, e.request, data, o)
}

func (c *Conn) sendNumbered(kind byte, number uint64, data []byte, o Options) error {
	o.Bits = 0
	m, err := o.message(numberedMessage(kind, number, data), false)
	if err != nil {
		return err
	}
	m.Control = true
	return c.lockAndSend(&m)
}

// take handles the control message in e. It reports true if it has made e a Request for the game.
func (r *requests) take(e *Event) bool {
	kind, number, data := parseNumbered(e.Data)
	if reply := r.waiting[number]; kind == controlReply && reply != nil {
		delete(r.waiting, number)
		reply <- bytes.Clone(data)
	}
	e.Kind, e.request, e.Data = Request, number, data
	return kind == controlRequest
}

func (r *requests) fail() {
	for _, reply := range r.waiting {
		close(reply)
	}
	r.waiting = nil
}
