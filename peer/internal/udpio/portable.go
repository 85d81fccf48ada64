package udpio

import (
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"syscall"
	"time"
)

const (
	// The reader rests after each run of failed reads, so that a lasting fault cannot
	// make it spin while a few errors from ICMP cost no time.
	failuresPerRest = 16
	readRest        = 5 * time.Millisecond
	// maxStrangeFailures in a row, of a kind that no socket raises, mean a connection
	// that reports its end in words of its own.
	maxStrangeFailures = 256
)

// A portableSocket has a goroutine that blocks in reads. It waits on nothing but
// channels and timers, so it works in virtual time.
type portableSocket struct {
	conn      net.PacketConn
	transport transport
	batch     int
	inbox     inbox
	sleeper   sleeper

	closed     bool
	closing    chan struct{}
	readerDone chan struct{}
}

// Wrap returns a Socket over pc, and takes charge of pc's deadlines and of closing it.
// It ignores o.Loops.
func Wrap(pc net.PacketConn, o Options) Socket {
	sizeBuffers(pc, o.BufferBytes)
	_ = pc.SetReadDeadline(time.Time{}) // a connection without deadlines has none to clear
	s := &portableSocket{
		conn:       pc,
		transport:  newTransport(pc),
		batch:      o.batch(),
		inbox:      inbox{readable: newSignal(), roomy: newSignal()},
		sleeper:    sleeper{wake: newSignal()},
		closing:    make(chan struct{}),
		readerDone: make(chan struct{}),
	}
	go func() {
		defer close(s.readerDone)
		s.inbox.fail(s.readUntilDead())
	}()
	return s
}

func (s *portableSocket) readUntilDead() error {
	size := MaxDatagram + 1 // the spare byte exposes truncation
	if runtime.GOOS == "windows" {
		size = 1 << 16 // there truncation is an error, and a flood of them would make us rest
	}
	buffer := make([]byte, size)
	failures := 0
	for {
		n, path, err := s.transport.receive(buffer)
		if err != nil {
			failures++
			if isFatal(err, failures) || failures%failuresPerRest == 0 && !s.rest() {
				return err
			}
			continue
		}
		failures = 0
		if n > MaxDatagram || !path.Remote.IsValid() || s.inbox.put(buffer[:n], path) {
			continue
		}
		select {
		case <-s.inbox.roomy:
		case <-s.closing:
			return net.ErrClosed
		}
	}
}

// rest reports whether the socket is still open afterwards.
func (s *portableSocket) rest() bool {
	select {
	case <-time.After(readRest):
		return true
	case <-s.closing:
		return false
	}
}

// isFatal judges a read error that is the last of so many failures in a row.
func isFatal(err error, failures int) bool {
	for _, end := range []error{net.ErrClosed, os.ErrClosed, io.EOF, io.ErrClosedPipe, syscall.EBADF, syscall.ENOTSOCK} {
		if errors.Is(err, end) {
			return true
		}
	}
	_, fromSystem := errors.AsType[syscall.Errno](err)
	return !fromSystem && failures >= maxStrangeFailures
}

func (s *portableSocket) Read() ([]Datagram, error) {
	if s.closed {
		return nil, net.ErrClosed
	}
	return s.inbox.take(s.batch)
}

func (s *portableSocket) Write(datagrams []Datagram) (lost int, err error) {
	if len(datagrams) == 0 {
		return 0, nil
	}
	// A deadline also passes when there is merely much to send or the process loses
	// the CPU, so it is renewed, in proportion to the work.
	renewals := 3 + len(datagrams)/BatchSize
	s.renewWriteDeadline()
	for i, d := range datagrams {
		if !d.Path.Remote.IsValid() {
			lost, err = lost+1, errNoAddress
			continue
		}
		failure := s.transport.send(d)
		if renewals > 0 && errors.Is(failure, os.ErrDeadlineExceeded) {
			renewals--
			s.renewWriteDeadline()
			failure = s.transport.send(d)
		}
		if errors.Is(failure, os.ErrDeadlineExceeded) {
			return lost + len(datagrams) - i, errSendBufferFull
		}
		if failure != nil {
			lost, err = lost+1, failure
		}
	}
	return lost, err
}

func (s *portableSocket) renewWriteDeadline() {
	_ = s.conn.SetWriteDeadline(time.Now().Add(sendPatience)) // without deadlines there is no other way to bound a write
}

func (s *portableSocket) Wait(d time.Duration) {
	if !s.inbox.idle() {
		d = 0
	}
	s.sleeper.sleep(d, s.inbox.readable)
}

func (s *portableSocket) Pause(d time.Duration) { s.sleeper.sleep(d, nil) }

func (s *portableSocket) Wake() { s.sleeper.wake.raise() }

func (s *portableSocket) LocalAddr() net.Addr { return s.conn.LocalAddr() }

func (s *portableSocket) Close() error {
	if s.closed {
		return net.ErrClosed
	}
	s.closed = true
	close(s.closing)
	err := s.conn.Close()
	<-s.readerDone
	return err
}

func (s *portableSocket) receiveBuffer() (size int) {
	if conn, ok := s.conn.(syscall.Conn); ok {
		_ = withDescriptor(conn, func(fd uintptr) error { // on failure the size is unknown
			size = grantedReceiveBuffer(fd)
			return nil
		})
	}
	return size
}
