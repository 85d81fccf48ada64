package peer

import "fmt"

// Wire is a protocol that a connection can travel on.
type Wire uint8

// The wires. Each prints as its name in lower case.
const (
	// KCP is encrypted, and has the lowest latency under loss. It is the zero Wire.
	KCP Wire = iota
	// RakNet is spoken by unmodified RakNet 4 programs. It is in clear, and cannot carry
	// an empty message or one whose first byte is below 27.
	RakNet
)

var wireNames = [...]string{KCP: "kcp", RakNet: "raknet"}

func (w Wire) String() string {
	if int(w) >= len(wireNames) {
		return fmt.Sprintf("Wire(%d)", uint8(w))
	}
	return wireNames[w]
}
