package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/rakwire/rakwire/peer"
)

const (
	statusGap = time.Second

	eraseBelow = "\x1b[J"
	// enterStatus scrolls if the cursor is on the last row, saves it, and goes to the next row.
	enterStatus = "\x1bD\x1b[A\x1b7\x1b[B\r\x1b[7m"
	leaveStatus = "\x1b[m\x1b8"
)

// A statusLine stays on the row below the cursor. It changes no mode of the terminal, so typing
// works as ever, and a process that is killed leaves nothing to repair.
type statusLine struct {
	screen io.Writer
	// width is 0 while nothing may be drawn.
	width func() int

	mu   sync.Mutex
	text string
}

// newStatusLine draws only if wanted, and only on a terminal whose foreground job this is.
func newStatusLine(wanted bool) *statusLine {
	fd := int(os.Stdout.Fd())
	if !wanted || !term.IsTerminal(fd) || os.Getenv("TERM") == "dumb" || !enableEscapes(os.Stdout) {
		return nil
	}
	return &statusLine{screen: os.Stdout, width: func() int {
		width, _, err := term.GetSize(fd)
		if err != nil || !inForeground(os.Stdout) {
			return 0
		}
		return width
	}}
}

// show takes ASCII, or nothing to remove the line. Like above, it accepts a nil statusLine.
func (s *statusLine) show(text string) {
	if s != nil {
		s.redraw(func() { s.text = text })
	}
}

// refresh clears the row that the echo of a typed line has moved the cursor onto.
func (s *statusLine) refresh() {
	if s != nil {
		s.redraw(func() {})
	}
}

func (s *statusLine) redraw(between func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	width := s.width()
	if s.text != "" && width > 0 {
		fmt.Fprint(s.screen, eraseBelow)
	}
	between()
	if s.text != "" && width > 0 {
		fmt.Fprint(s.screen, enterStatus+s.text[:min(len(s.text), width-1)]+leaveStatus)
	}
}

// above returns a writer of whole lines that does not run into the status.
func (s *statusLine) above(w io.Writer) io.Writer {
	if s == nil {
		return w
	}
	return aboveStatus{s, w}
}

type aboveStatus struct {
	status *statusLine
	to     io.Writer
}

func (a aboveStatus) Write(p []byte) (n int, err error) {
	a.status.redraw(func() { n, err = a.to.Write(p) })
	return n, err
}

// follow shows a client's health, and removes the line once ctx ends.
func (s *statusLine) follow(ctx context.Context, client *peer.Client, connected func() bool) {
	if s == nil {
		return
	}
	defer s.show("")
	before, then := client.Stats(), time.Now()
	for {
		select {
		case <-time.After(statusGap):
		case <-ctx.Done():
			return
		}
		now := client.Stats()
		if conn := client.Conn(); connected() {
			s.show(healthText(conn.Wire(), before, now, time.Since(then)))
		} else {
			s.show("reconnecting")
		}
		before, then = now, time.Now()
	}
}

func healthText(wire peer.Wire, before, now peer.Totals, elapsed time.Duration) string {
	rate := func(from, to uint64) float64 { return float64(to-from) / 1000 / elapsed.Seconds() }
	return fmt.Sprintf("%s | rtt %.1f ms | loss %.1f%% | up %.1f down %.1f kB/s | reconnects %d | jitter %.1f ms | repaired %d | resent %d B",
		wire, milliseconds(now.RTT), 100*now.Loss, rate(before.BytesSent, now.BytesSent), rate(before.BytesReceived, now.BytesReceived),
		now.Reconnects, milliseconds(now.Jitter), now.DatagramsRepaired, now.BytesResent)
}
