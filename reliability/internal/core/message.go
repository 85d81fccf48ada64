// Package core is the part of a connection that both wires share: priorities,
// channels, splitting, receipts, the record of datagrams in flight, liveness and
// closing. A wire adds only its encoding and its way of resending.
//
// Every time is a reading of one monotonic clock, as a time.Duration.
package core

import (
	"errors"
	"fmt"
)

// Limits of the sending model.
const (
	Channels       = 32
	MaxMessageSize = 16 << 20
)

// Errors of a send.
var (
	ErrQueueFull = errors.New("the send queue is full")
	ErrTooLarge  = errors.New("the message is too large")
	ErrInvalid   = errors.New("invalid message")
	ErrClosed    = errors.New("the connection is closed")
)

// Mode is what is promised about a message's delivery.
type Mode uint8

// The delivery modes; package reliability describes them.
const (
	ReliableOrdered Mode = iota
	Reliable
	ReliableSequenced
	Unreliable
	UnreliableSequenced
)

var modeNames = [...]string{"reliable ordered", "reliable", "reliable sequenced", "unreliable", "unreliable sequenced"}

func (m Mode) String() string {
	if int(m) >= len(modeNames) {
		return fmt.Sprintf("Mode(%d)", uint8(m))
	}
	return modeNames[m]
}

// IsReliable reports whether a message in mode m is resent until it arrives.
func IsReliable(m Mode) bool { return m < Unreliable }

// IsSequenced reports whether a message in mode m is dropped once a newer one has arrived.
func IsSequenced(m Mode) bool { return m == ReliableSequenced || m == UnreliableSequenced }

// HasChannel reports whether a message in mode m takes a place in a channel's order.
func HasChannel(m Mode) bool { return m == ReliableOrdered || IsSequenced(m) }

// Priority is a message's share of a busy link.
type Priority int8

// The priorities; package reliability describes them.
const (
	Low Priority = iota - 1
	Medium
	High
	Immediate

	priorities = 4
)

// rank counts from 0 for the most urgent.
func (p Priority) rank() uint8 { return uint8(Immediate - p) }

// A Message is bytes and the way they travel.
type Message struct {
	Data []byte
	// Bits is the length in bits if Data ends inside its last byte, otherwise 0.
	// Only the RakNet wire carries it.
	Bits     int
	Mode     Mode
	Priority Priority
	Channel  uint8
	// Key, if not 0, withdraws a message with the same key and channel that has not begun to leave.
	Key uint32
	// Receipt, if not 0, is handed to the Receiver once the message's fate is known.
	Receipt uint64
	// Compressed, if set, is the result of Compress for Data. The KCP wire sends it instead.
	Compressed []byte
	// Control marks a message between the two ends' libraries, which the game does not
	// see as one. Only the KCP wire carries it.
	Control bool
	// Shared promises that Data and Compressed never change, so a link may keep them without a copy.
	Shared bool
}

// Check returns the reason why no wire can send m, if there is one.
func Check(m *Message) error {
	switch {
	case len(m.Data) > MaxMessageSize:
		return fmt.Errorf("%w: %d bytes, and the limit is %d", ErrTooLarge, len(m.Data), MaxMessageSize)
	case m.Mode > UnreliableSequenced:
		return fmt.Errorf("%w: there is no mode %d", ErrInvalid, m.Mode)
	case m.Priority < Low || m.Priority > Immediate:
		return fmt.Errorf("%w: there is no priority %d", ErrInvalid, m.Priority)
	case m.Channel >= Channels:
		return fmt.Errorf("%w: channel %d, and the highest is %d", ErrInvalid, m.Channel, Channels-1)
	case m.Bits < 0 || m.Bits > 0 && (m.Bits+7)/8 != len(m.Data):
		return fmt.Errorf("%w: %d bits do not end in the last of %d bytes", ErrInvalid, m.Bits, len(m.Data))
	}
	return nil
}

// A Part is a whole message or one fragment, as a wire carries it.
type Part struct {
	Data       []byte
	Mode       Mode
	Channel    uint8
	SpareBits  uint8 // unused bits at the end of Data
	Compressed bool
	Control    bool
	// Order and Sequence are 24-bit indices, for the modes that have them.
	Order, Sequence uint32
	// Count is 0 for a whole message. Otherwise this is fragment Index of the message SplitID.
	Count, Index uint32
	SplitID      uint16
}

// A Receiver is told what a link learns. Its methods run inside the link's own
// and must not call that link.
type Receiver interface {
	// Opened is called once, before any message, when the handshake is complete.
	Opened()
	// Deliver hands over a message, whose Data is valid only during the call.
	Deliver(m Message)
	// Receipt reports whether the message sent with this Receipt is known to have arrived.
	Receipt(id uint64, delivered bool)
	// Full makes the link refuse messages, unacknowledged, for as long as it is true.
	Full() bool
}
