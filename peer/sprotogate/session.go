package sprotogate

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/rakwire/rakwire/bitstream/sproto"
	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/peer/internal/tcpio"
	"github.com/rakwire/rakwire/peer/sprotogate/internal/schema"
	"github.com/rakwire/rakwire/peer/world"
)

const (
	// largestStrangerFrame bounds what a client can make the gate hold before it is accepted.
	largestStrangerFrame = 4 << 10
	readBuffer           = 512
	// Each write has its own deadline, so a slow client is told from one that has stopped.
	largestWrite = 16 << 10
	// lingerTime is how long input is discarded after the last write. Closing a socket that has
	// unread input resets it, which can cost the client what it has not yet read.
	lingerTime = time.Second
)

var errOverflow = errors.New("the client does not read what it is sent")

// A session is one connection. One goroutine reads it and another writes it.
type session struct {
	gate *Gate
	conn net.Conn
	out  *outbox

	open   context.Context // ends once ending is set
	cancel context.CancelFunc
	once   sync.Once
	ending peer.Ending

	// These belong to the reader.
	guest      *world.Guest // nil until the client is accepted
	loginTimer *time.Timer
	unpacked   [256]byte // holds any request but a long one
	warned     bool
}

func newSession(g *Gate, conn net.Conn) *session {
	s := &session{gate: g, conn: conn, out: newOutbox()}
	s.open, s.cancel = context.WithCancel(context.Background())
	return s
}

// end takes no more input, and has the writer finish. The first ending counts.
func (s *session) end(cause peer.Cause, reason string) {
	s.once.Do(func() {
		s.ending = peer.Ending{Cause: cause, Reason: reason}
		s.cancel()
	})
}

// cut is end without delivering what is queued.
func (s *session) cut(cause peer.Cause, reason string) {
	s.end(cause, reason)
	s.conn.Close()
}

func (s *session) run() {
	g := s.gate
	defer s.conn.Close()
	defer context.AfterFunc(g.closing, func() { s.end(peer.Closed, "the server is shutting down") })()
	defer context.AfterFunc(g.aborted, func() { s.conn.Close() })()
	s.loginTimer = time.AfterFunc(g.config.LoginTimeout, func() { s.cut(peer.Timeout, "no auth in time") })
	defer s.loginTimer.Stop()
	var writer sync.WaitGroup
	writer.Go(s.write)

	s.read()
	if s.guest != nil {
		s.guest.Leave(s.ending)
	} else {
		defer func() { <-g.strangers }()
		g.config.Logger.Debug("Sproto client left before it was accepted",
			"client", s.conn.RemoteAddr().String(), "reason", s.ending.Cause.String(), "detail", s.ending.Reason)
	}
	defer time.AfterFunc(g.config.Timeout, func() { s.conn.Close() }).Stop()
	_, _ = io.Copy(io.Discard, s.conn) // any error ends the lingering
	writer.Wait()
}

// read returns once the session has ended.
func (s *session) read() {
	reader := bufio.NewReaderSize(s.conn, readBuffer)
	var packet []byte
	for s.open.Err() == nil {
		var err error
		switch packet, err = s.readFrame(reader, emptied(packet)); {
		case errors.Is(err, io.EOF):
			s.end(peer.Closed, "")
		case errors.Is(err, os.ErrDeadlineExceeded):
			s.cut(peer.Timeout, "")
		case errors.Is(err, sproto.ErrLimit):
			s.reject(err)
		case err != nil:
			s.cut(peer.Aborted, err.Error())
		case len(packet) > 0 && s.open.Err() == nil:
			s.handle(packet)
		}
		if s.guest == nil {
			s.out.drain(s.open) // so a stranger cannot pile up answers
		}
	}
}

func (s *session) readFrame(reader *bufio.Reader, buf []byte) ([]byte, error) {
	_ = s.conn.SetReadDeadline(time.Now().Add(s.gate.config.Timeout)) // if it fails, so does the read
	length, err := reader.Peek(2)
	if err != nil {
		return nil, err
	}
	if size := binary.BigEndian.Uint16(length); s.guest == nil && size > largestStrangerFrame {
		return nil, fmt.Errorf("%w: a frame of %d bytes before auth, where %d are allowed", sproto.ErrLimit, size, largestStrangerFrame)
	}
	return sproto.ReadFrame(reader, buf)
}

// send returns the size of the frame that it queued.
func (s *session) send(header sproto.Header, body sproto.Message) int {
	if s.open.Err() != nil {
		return 0
	}
	size, err := s.out.add(header, body)
	if err != nil {
		s.cut(peer.Overflow, err.Error())
	}
	return size
}

func (s *session) write() {
	heartbeat := time.NewTicker(s.gate.config.PingInterval)
	defer heartbeat.Stop()
	var frames []byte
	for last := false; !last; {
		select {
		case <-heartbeat.C:
			s.send(pushHeader(schema.ProtocolHeartbeat), nil)
		case <-s.out.filled:
		case <-s.open.Done():
			last = true
		}
		frames = s.out.take(frames)
		if err := s.writeFrames(frames); errors.Is(err, os.ErrDeadlineExceeded) {
			s.cut(peer.Overflow, errOverflow.Error())
			return
		} else if err != nil {
			s.cut(peer.Aborted, err.Error())
			return
		}
	}
	if tcpio.CloseWrite(s.conn) {
		time.AfterFunc(lingerTime, func() { s.conn.Close() })
	} else {
		s.conn.Close()
	}
}

func (s *session) writeFrames(frames []byte) error {
	for part := range slices.Chunk(frames, largestWrite) {
		_ = s.conn.SetWriteDeadline(time.Now().Add(s.gate.config.Timeout)) // if it fails, so does the write
		if _, err := s.conn.Write(part); err != nil {
			return err
		}
		s.out.written(len(part))
	}
	return nil
}
