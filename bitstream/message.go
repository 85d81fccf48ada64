package bitstream

import "encoding/binary"

// IDTimestamp opens a message that carries a time: this byte, a Uint64 of
// milliseconds on the sender's clock, and then the message's own ID.
const IDTimestamp = 27

const timestampSize = 1 + 8

// MessageID returns the ID of msg, looking past a timestamp. ok is false if msg
// ends before its ID.
func MessageID(msg []byte) (id byte, ok bool) {
	switch {
	case len(msg) > 0 && msg[0] != IDTimestamp:
		return msg[0], true
	case len(msg) > timestampSize:
		return msg[timestampSize], true
	}
	return 0, false
}

// Timestamp returns the time that msg carries, in milliseconds. ok is false if
// msg does not open with a whole timestamp.
func Timestamp(msg []byte) (ms uint64, ok bool) {
	if len(msg) < timestampSize || msg[0] != IDTimestamp {
		return 0, false
	}
	return binary.BigEndian.Uint64(msg[1:]), true
}
