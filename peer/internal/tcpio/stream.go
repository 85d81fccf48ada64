package tcpio

import (
	"bufio"
	"encoding/binary"
	"net"
	"sync"
	"time"
)

const (
	lengthSize  = 2
	maxDatagram = 1500
	// mostUnsent is more than a link keeps in flight. Beyond it datagrams are dropped, as a router would.
	mostUnsent = 2 << 20
	// mostUnsentAtFirst holds the answers to a handshake and a login.
	mostUnsentAtFirst = 8 << 10
	keptBuffer        = 16 << 10
	// lingerTime is how long a stream that was hung up may take to pass on its last datagrams.
	lingerTime = time.Second
)

// A Stream is one TCP connection, and the net.Addr that its datagrams come from and go to.
type Stream struct {
	conn net.Conn
	kick chan struct{}

	mu      sync.Mutex
	unsent  []byte
	hungUp  bool
	trusted bool
}

// Network implements net.Addr.
func (s *Stream) Network() string { return s.conn.RemoteAddr().Network() }

func (s *Stream) String() string { return s.conn.RemoteAddr().String() }

// RemoteAddr returns the other end's address.
func (s *Stream) RemoteAddr() net.Addr { return s.conn.RemoteAddr() }

// Keep lifts the deadline by which an accepted stream must have led to a connection.
func (s *Stream) Keep() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.hungUp {
		_ = s.conn.SetReadDeadline(time.Time{}) // fails only on a stream that is over
	}
}

// Trust lets the stream buffer as much as a connection needs.
func (s *Stream) Trust() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.trusted = true
}

// HangUp ends the stream, after the datagrams written so far.
func (s *Stream) HangUp() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.hungUp {
		s.hungUp = true
		_ = s.conn.SetDeadline(time.Now().Add(lingerTime))
		s.wakeWriter()
	}
}

func (s *Stream) write(datagram []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.hungUp && (len(s.unsent) < mostUnsentAtFirst || s.trusted && len(s.unsent) < mostUnsent) {
		s.unsent = append(binary.BigEndian.AppendUint16(s.unsent, uint16(len(datagram))), datagram...)
		s.wakeWriter()
	}
}

func (s *Stream) wakeWriter() {
	select {
	case s.kick <- struct{}{}:
	default:
	}
}

func (s *Stream) writeAll() {
	var batch []byte
	for last := false; !last; {
		<-s.kick
		s.mu.Lock()
		batch, s.unsent, last = s.unsent, batch[:0], s.hungUp
		s.mu.Unlock()
		if len(batch) > 0 {
			if _, err := s.conn.Write(batch); err != nil {
				break
			}
		}
		if cap(batch) > keptBuffer {
			batch = nil
		}
	}
	if !CloseWrite(s.conn) {
		s.conn.Close()
	}
}

// CloseWrite ends the sending half of a stream, a proxy's included, and reports whether it could.
// Closing all of it with unread input would send a reset, which can destroy the last bytes sent.
func CloseWrite(conn net.Conn) bool {
	if proxied, ok := conn.(interface{ Raw() net.Conn }); ok {
		conn = proxied.Raw()
	}
	half, ok := conn.(interface{ CloseWrite() error })
	return ok && half.CloseWrite() == nil
}

// readAll passes on each datagram, until the stream ends or holds something else.
func (s *Stream) readAll(deliver func(datagram []byte)) {
	r := bufio.NewReaderSize(s.conn, lengthSize+maxDatagram)
	for {
		length, err := r.Peek(lengthSize)
		if err != nil {
			return
		}
		size := lengthSize + int(binary.BigEndian.Uint16(length))
		frame, err := r.Peek(size)
		if err != nil || size == lengthSize {
			return
		}
		deliver(frame[lengthSize:])
		_, _ = r.Discard(size) // Peek has buffered it
	}
}
