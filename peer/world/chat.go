package world

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/rakwire/rakwire/peer"
)

// MaxChat is the length in bytes of the longest chat line.
const MaxChat = 16 << 10

// ErrChat marks a line that chat does not carry: one that is empty, longer than MaxChat,
// not UTF-8, or has a control character.
var ErrChat = errors.New("not a chat line")

const (
	// queueRetry is how long a sender waits for room in a full queue.
	queueRetry = 10 * time.Millisecond
	// A broadcast cannot wait for one client, so the server's own chat keeps to a rate
	// that the clients' queues can follow. Bytes are counted as a send queue counts them.
	chatBytesPerSecond = 4 << 20
	chatBurst          = time.Second
	queuedMessageCost  = 128
)

func checkChat(text []byte) error {
	switch {
	case len(text) == 0:
		return fmt.Errorf("%w: it is empty", ErrChat)
	case len(text) > MaxChat:
		return fmt.Errorf("%w: it is longer than %d bytes", ErrChat, MaxChat)
	}
	for at := 0; at < len(text); {
		r, size := utf8.DecodeRune(text[at:])
		switch {
		case r == utf8.RuneError && size == 1:
			return fmt.Errorf("%w: it is not UTF-8 at byte %d", ErrChat, at+1)
		case unicode.IsControl(r):
			return fmt.Errorf("%w: it has the control character %U at byte %d", ErrChat, r, at+1)
		}
		at += size
	}
	return nil
}

func chatMessage(text string) ([]byte, error) {
	msg := append(append(make([]byte, 0, len(text)+1), text...), 0)
	return msg, checkChat(msg[:len(text)])
}

// parseChat returns the part of msg that is its text.
func parseChat(msg []byte) ([]byte, error) {
	text, ok := bytes.CutSuffix(msg, []byte{0})
	if !ok {
		return nil, fmt.Errorf("%w: it does not end with a NUL", ErrChat)
	}
	return text, checkChat(text)
}

// Say sends a chat line to the server, which passes it to every other client. While the
// send queue is full it waits, until ctx or the connection ends.
func Say(ctx context.Context, client *peer.Client, text string) error {
	msg, err := chatMessage(text)
	for err == nil {
		if err := client.Send(msg, chatOptions); !errors.Is(err, peer.ErrQueueFull) {
			return err
		}
		err = sleep(ctx, queueRetry)
	}
	return err
}

// Say sends a chat line to every client. Beyond 4 MiB a second it waits, until ctx ends.
func (w *World) Say(ctx context.Context, text string) error {
	msg, err := chatMessage(text)
	if err != nil {
		return err
	}
	if wait := w.reserveChat(len(msg) + queuedMessageCost); wait > 0 {
		if err := sleep(ctx, wait); err != nil {
			return err
		}
	}
	return w.server.Broadcast(msg, chatOptions)
}

// reserveChat returns how long size more bytes must wait to keep to the rate.
func (w *World) reserveChat(size int) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	owed := max(0, time.Until(w.chatPaidAt)) + time.Duration(size)*time.Second/chatBytesPerSecond
	w.chatPaidAt = time.Now().Add(owed)
	return owed - chatBurst
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
