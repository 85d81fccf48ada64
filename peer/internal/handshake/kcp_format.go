package handshake

import (
	"encoding/binary"
	"time"

	"github.com/flynn/noise"
)

// KCPVersion is the version of the KCP wire.
const KCPVersion = 1

// First bytes of the KCP wire's handshake. docs/kcp-wire.md gives the layouts.
const (
	typeHello   = 0x40
	typeCookie  = 0x41
	typeInit    = 0x42
	typeAccept  = 0x43
	typeRefusal = 0x44

	magic = "rkw"

	flagPlaintext = 0x01
	flagPinned    = 0x02

	// flagLogin is the server's, in its accept.
	flagLogin = 0x01
)

// A refusal is the reason that a server gives for not letting a client in.
type refusal byte

const (
	refuseVersion refusal = iota + 1
	refuseEncryption
	refuseKey
	refuseFull
	refuseBanned
	refuseDraining
)

// registryRefusals are the reasons that a Registry gives.
var registryRefusals = [...]error{refuseFull: ErrServerFull, refuseBanned: ErrBanned, refuseDraining: ErrDraining}

const (
	nonceSize  = 8
	clockSize  = 8
	cookieMAC  = 16
	cookieSize = clockSize + cookieMAC
	keySize    = 32
	noiseTag   = 16

	// Every version begins a client's datagrams with the type, the magic, the version, flags and the nonce.
	versionAt  = 1 + len(magic)
	flagsAt    = versionAt + 1
	nonceAt    = flagsAt + 1
	prefixSize = nonceAt + nonceSize
	helloSize  = prefixSize + clockSize

	// The prologue is an init's prefix and the largest datagram that the client takes.
	prologueSize = prefixSize + 2
	initClockAt  = prologueSize + cookieSize
	initNoiseAt  = initClockAt + clockSize + 4

	// A server's datagrams begin with the type and the client's nonce.
	replySize     = 1 + nonceSize
	refusalSize   = replySize + 2
	cookieReply   = replySize + clockSize + cookieSize
	acceptNoiseAt = replySize + 2*clockSize
	acceptPayload = 4 + 2 + 1
)

// IsKCP reports whether a datagram's first byte belongs to the KCP wire.
func IsKCP(first byte) bool { return first >= 0x40 && first <= 0x7f }

func pattern(pinned bool) noise.HandshakePattern {
	if pinned {
		return noise.HandshakeNK
	}
	return noise.HandshakeNX
}

func appendClock(dst []byte, t time.Duration) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(t.Microseconds()))
}

func readClock(b []byte) time.Duration {
	return time.Duration(binary.BigEndian.Uint64(b)) * time.Microsecond
}
