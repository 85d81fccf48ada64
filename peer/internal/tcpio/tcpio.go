// Package tcpio carries datagrams over TCP, each after its length as a big-endian
// u16. It makes streams look like one net.PacketConn, so the KCP wire runs on them
// unchanged, handshake and encryption included.
//
// An empty datagram from a stream says that it has ended. Each stream has two goroutines.
package tcpio

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"
)

const (
	// admissionTime is how long an accepted stream may last without Keep.
	admissionTime = 5 * time.Second
	// acceptRest keeps a failing Accept, as when files run out, from spinning.
	acceptRest = 50 * time.Millisecond
)

type arrival struct {
	data []byte
	from *Stream
}

// A Conn is a set of streams. It has no deadlines: a write never blocks, and Close ends a read.
type Conn struct {
	local    net.Addr
	listener net.Listener // nil for a client
	arrivals chan arrival
	closing  chan struct{}
	running  sync.WaitGroup

	mu      sync.Mutex
	streams map[*Stream]struct{} // nil once closed
}

func newConn(local net.Addr) *Conn {
	return &Conn{local: local, arrivals: make(chan arrival, 64), closing: make(chan struct{}), streams: map[*Stream]struct{}{}}
}

// Listen opens a TCP port as udpio.Listen opens a UDP one: "0.0.0.0" takes IPv4 alone.
func Listen(ctx context.Context, address string) (net.Listener, error) {
	network := "tcp"
	if addr, err := netip.ParseAddrPort(address); err == nil && addr.Addr().Is4() {
		network = "tcp4"
	}
	return new(net.ListenConfig).Listen(ctx, network, address)
}

// Serve accepts streams from listener, which it takes over, and holds up to most at once.
func Serve(listener net.Listener, most int) *Conn {
	c := newConn(listener.Addr())
	c.listener = listener
	c.running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err == nil {
				_ = conn.SetReadDeadline(time.Now().Add(admissionTime))
				c.add(conn, most)
				continue
			}
			select {
			case <-c.closing:
				return
			case <-time.After(acceptRest):
			}
		}
	})
	return c
}

// Over takes over a dialled connection, and returns the address to write to.
func Over(conn net.Conn) (*Conn, *Stream) {
	c := newConn(conn.LocalAddr())
	s := c.add(conn, 1)
	s.Trust()
	return c, s
}

func (c *Conn) add(conn net.Conn, most int) *Stream {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.streams == nil || len(c.streams) >= most {
		conn.Close()
		return nil
	}
	s := &Stream{conn: conn, kick: make(chan struct{}, 1)}
	c.streams[s] = struct{}{}
	c.running.Go(func() { c.run(s) })
	return s
}

func (c *Conn) run(s *Stream) {
	deliver := func(datagram []byte) {
		select {
		case c.arrivals <- arrival{bytes.Clone(datagram), s}:
		case <-c.closing:
		}
	}
	var writer sync.WaitGroup
	writer.Go(s.writeAll)
	s.readAll(deliver)
	deliver(nil)
	s.HangUp()
	writer.Wait()
	s.conn.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.streams, s)
}

// ReadFrom implements net.PacketConn. The address is a *Stream.
func (c *Conn) ReadFrom(b []byte) (int, net.Addr, error) {
	select {
	case a := <-c.arrivals:
		return copy(b, a.data), a.from, nil
	case <-c.closing:
		return 0, nil, net.ErrClosed
	}
}

// WriteTo implements net.PacketConn.
func (c *Conn) WriteTo(b []byte, to net.Addr) (int, error) {
	s, ok := to.(*Stream)
	if !ok {
		return 0, errors.New("the address is not a TCP stream")
	}
	s.write(b)
	return len(b), nil
}

// Close hangs up every stream, and waits up to a second for their last datagrams to leave.
func (c *Conn) Close() (err error) {
	c.mu.Lock()
	streams := c.streams
	c.streams = nil
	c.mu.Unlock()
	if streams == nil {
		return net.ErrClosed
	}
	close(c.closing)
	if c.listener != nil {
		err = c.listener.Close()
	}
	for s := range streams {
		s.HangUp()
	}
	c.running.Wait()
	return err
}

// LocalAddr implements net.PacketConn.
func (c *Conn) LocalAddr() net.Addr { return c.local }

// SetDeadline implements net.PacketConn.
func (c *Conn) SetDeadline(time.Time) error { return errors.ErrUnsupported }

// SetReadDeadline implements net.PacketConn.
func (c *Conn) SetReadDeadline(time.Time) error { return errors.ErrUnsupported }

// SetWriteDeadline implements net.PacketConn.
func (c *Conn) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }
