package peer

import (
	"fmt"
	"time"

	"github.com/rakwire/rakwire/reliability"
)

// Kind says what an Event reports. Later versions may add kinds.
type Kind uint8

// A connection's first event is Connected. After its Disconnected only Reconnecting can follow.
const (
	Connected Kind = iota + 1
	Message
	// Delivered is a receipt: the message has arrived.
	Delivered
	// Undelivered is a receipt: the message was lost, withdrawn or cut off by the end
	// of the connection. If only its acknowledgement was lost, it arrived all the same.
	Undelivered
	Disconnected
	// Request is a Message that the other side's Conn.Request awaits a Reply to.
	Request
	// AlarmRaised says that a threshold of Config.Alarms is crossed, and AlarmCleared that it no longer is.
	AlarmRaised
	AlarmCleared
	// Reconnecting says that a client will dial again. Its Conn is the one that was lost.
	Reconnecting
	// Draining says that the server is about to stop. Data is the address of another, or empty.
	Draining
)

var kindNames = [...]string{
	Connected: "connected", "message", "delivered", "undelivered", "disconnected",
	"request", "alarm raised", "alarm cleared", "reconnecting", "draining",
}

func (k Kind) String() string {
	if k == 0 || int(k) >= len(kindNames) {
		return fmt.Sprintf("Kind(%d)", uint8(k))
	}
	return kindNames[k]
}

// An Event is something that happened on a connection.
type Event struct {
	Kind Kind
	Conn *Conn

	// Data is a Message's or a Request's bytes, valid until the next Poll or Wait, and Bits its length in bits.
	Data []byte
	Bits int
	// Mode and Channel are how a Message travelled.
	Mode    Mode
	Channel uint8

	// Alarm is the one that is raised or cleared.
	Alarm Alarm

	// Receipt is the Options.Receipt of a message that is Delivered or Undelivered.
	Receipt uint64
	// Ending says why a connection is Disconnected.
	Ending Ending
	// Attempt counts a client's tries at Reconnecting from 1, and Delay is the wait before this one.
	Attempt int
	Delay   time.Duration

	request uint64
}

// An Ending says how a connection ended: its Cause, whether the Remote side ended
// it, and the Reason given. A remote Reason is untrusted text. Shutdown is set if a server
// ended all its connections, and Unconfirmed if messages from this side were still queued or unacknowledged.
type Ending = reliability.Ending

// Cause is why a connection ended.
type Cause = reliability.Cause

// The causes, which package reliability defines.
const (
	Closed    = reliability.Closed
	Timeout   = reliability.Timeout
	Aborted   = reliability.Aborted
	Overflow  = reliability.Overflow
	Violation = reliability.Violation
	Replaced  = reliability.Replaced
	Refused   = reliability.Refused
	Broken    = reliability.Broken
)

// An eventQueue holds events and the bytes of their messages, in memory that is used again.
type eventQueue struct {
	events []Event
	arena  []byte
	bytes  int // of all messages, with eventCost each
	ends   int // Disconnected events
}

const (
	// eventCost is about the size of an Event, so that a limit on bytes also bounds empty messages.
	eventCost = 128
	// A larger message gets memory of its own, and a larger queue is given back once it is idle.
	largestInArena = 32 << 10
	keptEvents     = 4096
	keptArena      = 1 << 20
)

func (q *eventQueue) keep(data []byte) []byte {
	q.bytes += len(data) + eventCost
	if len(data) > largestInArena {
		return append([]byte(nil), data...)
	}
	start := len(q.arena)
	q.arena = append(q.arena, data...)
	return q.arena[start:len(q.arena):len(q.arena)]
}

func (q *eventQueue) reset() {
	*q = eventQueue{events: reuse(q.events, keptEvents), arena: reuse(q.arena, keptArena)}
}

// reuse empties s, and lets go of its memory if that is over kept elements and mostly unused.
func reuse[T any](s []T, kept int) []T {
	if cap(s) > kept && len(s) < cap(s)/8 {
		return nil
	}
	clear(s)
	return s[:0]
}
