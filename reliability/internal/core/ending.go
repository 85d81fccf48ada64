package core

import "fmt"

// Cause is why a connection ended. The values travel on the KCP wire.
type Cause uint8

// The causes; package reliability describes them.
const (
	Closed Cause = iota
	Timeout
	Aborted
	Overflow
	Violation
	Replaced
	Refused
	Broken
)

var causeNames = [...]string{"closed", "timeout", "aborted", "overflow", "violation", "replaced", "refused", "broken"}

func (c Cause) String() string {
	if int(c) >= len(causeNames) {
		return fmt.Sprintf("Cause(%d)", uint8(c))
	}
	return causeNames[c]
}

// MaxReason is the longest text, in bytes, that a close carries.
const MaxReason = 200

// An Ending says how a connection ended.
type Ending struct {
	Cause Cause
	// Remote is set if the other side ended it.
	Remote bool
	// Shutdown is set if a server ended all its connections, and not this one in particular.
	Shutdown bool
	// Unconfirmed is set if messages from this side were still queued or unacknowledged.
	Unconfirmed bool
	// Reason is the closer's own words or an explanation. If Remote is set it is
	// untrusted, and may hold any bytes.
	Reason string
}

// shutdownBit stands beside the Cause in an ending's code.
const shutdownBit = 0x80

// EndingCode is the byte that tells the other side of e.
func EndingCode(e Ending) byte {
	if e.Shutdown {
		return byte(e.Cause) | shutdownBit
	}
	return byte(e.Cause)
}

// RemoteEnding is the ending that the other side has told of.
func RemoteEnding(code byte, reason []byte) Ending {
	return Ending{Cause: Cause(code &^ shutdownBit), Remote: true, Shutdown: code&shutdownBit != 0, Reason: clip(string(reason))}
}

// State is a stage in a connection's life.
type State uint8

// A connection passes through the states in this order, and may skip some.
const (
	Opening State = iota
	Open
	Closing
	Ended
)
