package main

import (
	"errors"
	"io"
	"sync"
	"time"
)

const (
	// spoolLimit is how many bytes may wait for a slow reader.
	spoolLimit = 64 << 20
	// flushTime keeps a reader that has stalled from holding up the exit.
	flushTime = 2 * time.Second
)

var errSpoolFull = errors.New("the reader is too far behind")

// A spool is a writer that never blocks. It takes each write whole or not at all, and
// reports a failure of the writer behind it on the writes that follow.
type spool struct {
	out io.Writer

	mu      sync.Mutex
	waiting []byte
	drained chan struct{} // closed when the writing goroutine ends; nil if there is none
	err     error
}

func newSpool(out io.Writer) *spool { return &spool{out: out} }

func (s *spool) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.waiting)+len(p) > spoolLimit {
		return 0, errSpoolFull
	}
	s.waiting = append(s.waiting, p...)
	if s.drained == nil {
		s.drained = make(chan struct{})
		go s.drain()
	}
	return len(p), s.err
}

func (s *spool) drain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.waiting) > 0 {
		text := s.waiting
		s.waiting = nil
		s.mu.Unlock()
		_, err := s.out.Write(text)
		s.mu.Lock()
		s.err = err
	}
	close(s.drained)
	s.drained = nil
}

func (s *spool) flush() {
	s.mu.Lock()
	drained := s.drained
	s.mu.Unlock()
	if drained != nil {
		select {
		case <-drained:
		case <-time.After(flushTime):
		}
	}
}
