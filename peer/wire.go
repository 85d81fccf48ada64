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
	// TCP is the KCP wire's datagrams inside a TCP stream, to the same port number, for networks
	// that block UDP. A loss there holds up every channel.
	TCP
	// Auto is only for dialling: KCP, and TCP if UDP gets no answer within two seconds.
	Auto
)

var wireNames = [...]string{KCP: "kcp", RakNet: "raknet", TCP: "tcp", Auto: "auto"}

func (w Wire) String() string {
	if int(w) >= len(wireNames) {
		return fmt.Sprintf("Wire(%d)", uint8(w))
	}
	return wireNames[w]
}
