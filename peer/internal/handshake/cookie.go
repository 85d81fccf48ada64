package handshake

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"net/netip"
	"time"
)

// cookieLifetime outlasts a handshake on a bad path, and bounds how long one can be replayed.
const cookieLifetime = 10 * time.Second

// A signer makes the cookies that prove an address, so that a server stores nothing before that.
type signer struct {
	mac     hash.Hash
	scratch []byte
}

// A Secret keys a server's cookies. All its loops share one.
type Secret [32]byte

// NewSecret returns a random Secret.
func NewSecret() (s Secret) {
	rand.Read(s[:])
	return s
}

func newSigner(secret Secret) signer { return signer{mac: hmac.New(sha256.New, secret[:])} }

// sign binds an address, a time and context together. The result is valid until the next call.
func (s *signer) sign(from netip.AddrPort, issued time.Duration, context []byte) []byte {
	ip := from.Addr().As16()
	b := binary.BigEndian.AppendUint16(append(s.scratch[:0], ip[:]...), from.Port())
	b = append(binary.BigEndian.AppendUint64(b, uint64(issued)), context...)
	s.mac.Reset()
	s.mac.Write(b)
	s.scratch = s.mac.Sum(b[:0])
	return s.scratch
}
