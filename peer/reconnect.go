package peer

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rakwire/rakwire/peer/internal/udpio"
)

// ReconnectConfig says how a client dials again after a timeout, a broken socket or a
// server's shutdown, and at once where a draining server names another. A kick and a refusal are not retried.
//
// Each time is a new connection, with a new Conn, a new login and empty queues. Of the old
// one's sends, those with a receipt that were not confirmed are reported Undelivered.
type ReconnectConfig struct {
	Enabled bool
	// Attempts is how many dials may fail in a row; 5 by default.
	Attempts int
	// The wait starts at FirstDelay (1 s by default) and doubles up to MaxDelay (30 s). Each
	// is shortened at random by up to a quarter, so that a crowd does not return at once.
	FirstDelay, MaxDelay time.Duration
}

func (r *ReconnectConfig) complete() error {
	r.Attempts = cmp.Or(r.Attempts, 5)
	r.FirstDelay = cmp.Or(r.FirstDelay, time.Second)
	r.MaxDelay = cmp.Or(r.MaxDelay, 30*time.Second)
	return cmp.Or(
		within("Reconnect.Attempts", r.Attempts, 1, math.MaxInt),
		within("Reconnect.FirstDelay", r.FirstDelay, time.Millisecond, year),
		within("Reconnect.MaxDelay", r.MaxDelay, time.Millisecond, year),
	)
}

const (
	// switchAfter is how long the loss must stay above Config.SwitchAtLoss.
	switchAfter  = 10 * time.Second
	switchReason = "switching to TCP"
)

// supervise follows one connection after another, until there is to be no next.
func (c *Client) supervise() {
	defer c.finish()
	defer c.to.close()
	for {
		v := c.visit()
		var err error
		select {
		case <-c.lossy:
			if err = c.switchToTCP(v); err == nil {
				continue
			}
		case <-v.sentAway:
			c.leaveDraining(v)
			continue
		case <-v.over:
			if !c.worthRetrying(v) {
				c.fail(v.failure)
				return
			}
		}
		if c.config.Reconnect.Enabled && !isRefusal(err) {
			err = c.reconnect(v)
		}
		if err != nil {
			if c.lifetime.Err() == nil {
				c.fail(err)
			}
			return
		}
	}
}

func (c *Client) worthRetrying(v *visit) (worth bool) {
	c.loop.do(func() {
		end := v.conn.last.ending
		worth = !v.conn.closedByGame && (end.Cause == Timeout || end.Cause == Broken || end.Shutdown || v.moved && !end.Remote)
	})
	ownSocketFailed := v.failure != nil && c.to.socket != nil
	return worth && c.config.Reconnect.Enabled && !ownSocketFailed
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[*RefusedError](err)
	return refused || slices.ContainsFunc(
		[]error{ErrVersion, ErrServerKey, ErrEncryption, ErrServerFull, ErrPassword, ErrBanned},
		func(refusal error) bool { return errors.Is(err, refusal) })
}

// reconnect takes turns between the old address and one that a drain has named, which goes first.
func (c *Client) reconnect(lost *visit) (err error) {
	r, old := &c.config.Reconnect, *c.to
	longest := min(r.FirstDelay, r.MaxDelay)
	for attempt := 1; attempt <= r.Attempts; attempt++ {
		if err := c.lifetime.Err(); err != nil {
			return err
		}
		delay := longest - rand.N(longest/4)
		longest = min(2*longest, r.MaxDelay)
		if attempt == 1 && lost.moved {
			delay = 0 // it has waited while still connected
		}
		c.loop.do(func() { c.loop.emit(Event{Kind: Reconnecting, Conn: lost.conn, Attempt: attempt, Delay: delay}) })
		select {
		case <-time.After(delay):
		case <-c.lifetime.Done():
			return c.lifetime.Err()
		}
		if *c.to = old; lost.elsewhere != "" && attempt%2 == 1 {
			c.to.name, c.to.path = lost.elsewhere, udpio.Path{}
		}
		if err = c.connect(c.lifetime); err == nil || isRefusal(err) {
			return err
		}
	}
	return fmt.Errorf("gave up reconnecting after %d attempts: %w", r.Attempts, err)
}

// checkLoss asks for a switch to TCP when it is due. The loop's lock is held.
func (c *Client) checkLoss(now time.Duration, conn *Conn, loss float64) {
	if limit := c.config.SwitchAtLoss; limit == 0 || conn.wire != KCP || loss <= limit {
		c.bearableAt = now
	} else if now-c.bearableAt >= switchAfter {
		c.bearableAt = now
		select {
		case c.lossy <- struct{}{}:
		default:
		}
	}
}

// switchToTCP gives up v only once the server has taken a TCP stream. An error means that v is gone and nothing has replaced it.
func (c *Client) switchToTCP(v *visit) error {
	if v.conn.wire != KCP {
		return nil
	}
	patience := c.config.DialTimeout
	r, err := c.openRoute(c.lifetime, TCP, patience)
	if err != nil {
		return nil // a lossy connection is better than none
	}
	c.loop.do(func() { v.switched = v.conn.closeOpen(switchReason) })
	if v.switched {
		<-v.over
		c.loop.do(func() { // unless someone has ended it for good meanwhile
			end := v.conn.last.ending
			v.switched = !v.conn.closedByGame && (!end.Remote || end.Shutdown)
		})
	}
	if !v.switched {
		c.to.release(r)
		return nil
	}
	if err := c.connectOver(c.lifetime, r, patience, patience); err == nil || isRefusal(err) {
		return err
	}
	return c.connect(c.lifetime) // the close may have outlasted the server's patience with the stream
}
