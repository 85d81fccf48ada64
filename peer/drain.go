package peer

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/rakwire/rakwire/reliability"
)

const (
	// longestAddress is a DNS name and a port.
	longestAddress = 253 + len(":65535")
	moveReason     = "moving to another server"
)

// Drain makes the server refuse newcomers with ErrDraining, or as full on the RakNet wire. The
// connections go on: wait until Len is 0 or for a deadline, and then call Shutdown.
//
// KCP and TCP clients get a Draining event with elsewhere, a host and port or empty. Those with
// Config.Reconnect move there by themselves. A second call tells them again.
func (s *Server) Drain(elsewhere string) error {
	if elsewhere != "" && !isHostAndPort(elsewhere) {
		return fmt.Errorf("%w: %q is not a host and a port that clients can dial", ErrInvalid, elsewhere)
	}
	notice := append([]byte{controlDrain}, elsewhere...)
	s.drainNotice.Store(&notice)
	for _, l := range s.loops {
		l.do(func() {
			for _, c := range l.conns {
				if c != nil && c.opened {
					s.tellOfDrain(s.clock.now(), c)
				}
			}
		})
	}
	return nil
}

// Draining reports whether Drain has been called.
func (s *Server) Draining() bool { return s.drainNotice.Load() != nil }

// tellOfDrain sends the latest notice, unless c has had it. After a full queue it is called again.
func (s *Server) tellOfDrain(now time.Duration, c *Conn) {
	notice := s.drainNotice.Load()
	if notice == nil || notice == c.drainNotice || c.wire == RakNet {
		return
	}
	if c.link.Send(now, reliability.Message{Data: *notice, Priority: Immediate, Control: true}) == nil {
		c.drainNotice = notice
		c.loop.touch(c)
	}
}

// isHostAndPort also keeps anything unprintable out of the errors and logs that quote an address.
func isHostAndPort(address string) bool {
	host, port, err := net.SplitHostPort(address)
	if err != nil || host == "" || len(address) > longestAddress || strings.ContainsFunc(host, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return false
	}
	number, err := strconv.ParseUint(port, 10, 16)
	return err == nil && number != 0
}

// takeDrainNotice runs inside the link, with the loop's lock held.
func (c *Client) takeDrainNotice(conn *Conn, elsewhere []byte) {
	if !isHostAndPort(string(elsewhere)) {
		elsewhere = nil
	}
	c.latest.elsewhere = string(elsewhere)
	c.loop.emit(Event{Kind: Draining, Conn: conn, Data: c.loop.filling.keep(elsewhere)})
	if elsewhere != nil && c.config.Reconnect.Enabled {
		select {
		case c.latest.sentAway <- struct{}{}:
		default:
		}
	}
}

// leaveDraining closes v for a move, after a random wait that keeps a crowd from arriving at once.
func (c *Client) leaveDraining(v *visit) {
	select {
	case <-time.After(rand.N(c.config.Reconnect.FirstDelay)):
		c.loop.do(func() { v.moved = v.elsewhere != "" && v.conn.closeOpen(moveReason) })
	case <-v.over:
	}
}
