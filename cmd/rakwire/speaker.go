package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/peer/world"
)

// chatPoll is how often a speaker looks for a connection, or for its last receipts.
const chatPoll = 20 * time.Millisecond

// A speaker sends connect's chat. Each line is confirmed, kept for the next connection, or reported.
type speaker struct {
	client *peer.Client
	log    *slog.Logger

	mu          sync.Mutex
	receipts    uint64
	unconfirmed map[uint64]string // by receipt
	kept        string            // the line that waits for a connection
	lost        int
	firstLost   uint64
	lostText    string
}

func newSpeaker(client *peer.Client, log *slog.Logger) *speaker {
	return &speaker{client: client, log: log, unconfirmed: map[uint64]string{}}
}

// say waits while there is no connection, which leaves the later lines waiting in the input.
func (s *speaker) say(line string) error {
	err := s.send(line)
	if errors.Is(err, peer.ErrClosed) {
		s.log.Info("not connected: chat is kept for the next connection")
	}
	for ; errors.Is(err, peer.ErrClosed); err = s.send(line) {
		select {
		case <-s.client.Done():
			return err
		case <-time.After(chatPoll):
		}
	}
	return err
}

func (s *speaker) send(line string) error {
	s.mu.Lock()
	s.receipts++
	receipt := s.receipts
	s.unconfirmed[receipt], s.kept = line, line
	s.mu.Unlock()

	err := world.Say(context.Background(), s.client, line, receipt)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		delete(s.unconfirmed, receipt)
	}
	if !errors.Is(err, peer.ErrClosed) {
		s.kept = ""
	}
	return err
}

func excerpt(line string) string { return fmt.Sprintf("%.60s", line) }

// observe does not send an unconfirmed line again, since only its acknowledgement may be lost.
func (s *speaker) observe(e peer.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e.Kind == peer.Undelivered {
		if s.lost++; s.lost == 1 || e.Receipt < s.firstLost {
			s.firstLost, s.lostText = e.Receipt, s.unconfirmed[e.Receipt]
		}
	}
	delete(s.unconfirmed, e.Receipt)
	if e.Kind == peer.Disconnected && s.lost > 0 {
		s.log.Warn("chat may not have arrived", "lines", s.lost, "from", excerpt(s.lostText))
		s.lost = 0
	}
}

// awaitReceipts outlasts a server that holds chat to its rate, which a close would take for silence.
func (s *speaker) awaitReceipts(ctx context.Context) {
	for s.awaiting() {
		select {
		case <-ctx.Done():
			return
		case <-time.After(chatPoll):
		}
	}
}

func (s *speaker) awaiting() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.unconfirmed) > 0
}

func (s *speaker) reportKept() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.kept != "" {
		s.log.Warn("chat was not sent, nor any input after it", "from", excerpt(s.kept))
	}
}
