package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/peer/world"
)

const (
	byteOrderMark = "\ufeff"
	// An input that has given nothing for quietTime has nothing pending.
	quietTime = 100 * time.Millisecond
	// longestSettle gives up on an input that never runs dry.
	longestSettle = 2 * time.Second
)

// An input is lines that are typed or piped in.
type input struct {
	source io.Reader
	// waitingSince is when the pending read began, or nil if there is none.
	waitingSince atomic.Pointer[time.Time]
	done         chan struct{}
}

func newInput(source io.Reader) *input { return &input{source: source, done: make(chan struct{})} }

func (in *input) Read(p []byte) (int, error) {
	in.waitingSince.Store(new(time.Now()))
	defer in.waitingSince.Store(nil)
	return in.source.Read(p)
}

// each hands over every line that is not empty, and logs those that fail. It returns at
// the end of the input or of the connection.
func (in *input) each(log *slog.Logger, handle func(line string) error) {
	defer close(in.done)
	reader := bufio.NewReaderSize(in, 2*world.MaxChat)
	for number := 1; ; number++ {
		line, readErr := readLine(reader)
		if line != "" {
			switch err := handle(line); {
			case errors.Is(err, peer.ErrClosed), errors.Is(err, context.Canceled):
				return
			case err != nil:
				log.Warn("input refused", "line", number, "error", err)
			}
		}
		if readErr != nil {
			if !errors.Is(readErr, io.EOF) {
				log.Warn("standard input cannot be read", "error", readErr)
			}
			return
		}
	}
}

// readLine cuts a line to the reader's buffer, which leaves it too long for chat.
func readLine(r *bufio.Reader) (string, error) {
	text, err := r.ReadSlice('\n')
	text = bytes.TrimSuffix(bytes.TrimSuffix(text, []byte("\n")), []byte("\r"))
	// Files that were joined have a mark at the start of each.
	line := string(bytes.TrimPrefix(text, []byte(byteOrderMark)))
	for errors.Is(err, bufio.ErrBufferFull) {
		_, err = r.ReadSlice('\n')
	}
	return line, err
}

// settle waits until what has been typed or piped in so far is handled, and reports
// whether it came to that.
func (in *input) settle() bool {
	for start := time.Now(); time.Since(start) < longestSettle; {
		if since := in.waitingSince.Load(); since != nil && time.Since(*since) >= quietTime {
			return true
		}
		select {
		case <-in.done:
			return true
		case <-time.After(quietTime / 10):
		}
	}
	return false
}
