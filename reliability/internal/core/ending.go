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
)

var causeNames = [...]string{"closed", "timeout", "aborted", "overflow", "violation", "replaced", "refused"}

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
	// Reason is the closer's own words or an explanation. If Remote is set it is
	// untrusted, and may hold any bytes.
	Reason string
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
