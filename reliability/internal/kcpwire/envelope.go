package kcpwire

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"reflect"

	"github.com/rakwire/rakwire/reliability/internal/cache"
)

// First bytes of a connection's datagrams, and the headers they start.
const (
	FromServer = 0x50
	FromClient = 0x60

	serverHeader = 1 + 2     // then the datagram number's low bits
	clientHeader = 1 + 4 + 2 // the connection ID comes between

	sealedTag = 16
	// plainTag still keeps a forger from ending or disturbing a connection that is not encrypted.
	plainTag = 4
)

// ConnectionID returns the ID in a client's datagram.
func ConnectionID(datagram []byte) (id uint32, ok bool) {
	if len(datagram) < clientHeader || datagram[0] != FromClient {
		return 0, false
	}
	return binary.BigEndian.Uint32(datagram[1:]), true
}

// A sealer protects the datagrams of one direction.
type sealer struct {
	aead cipher.AEAD
	mac  hash.Hash // instead of aead, for plaintext
	// scratch holds the nonce or the digest, which would escape to the heap from the stack.
	scratch [sha256.Size]byte
}

func newSealer(key [32]byte, plaintext bool) sealer {
	if plaintext {
		return sealer{mac: hmac.New(sha256.New, key[:])}
	}
	block, err := aes.NewCipher(key[:])
	if err != nil {
		panic(err) // the key has a valid length
	}
	aead, err := cipher.NewGCM(block)
	if err != nil {
		panic(err) // AES has the block size that GCM needs
	}
	return sealer{aead: aead}
}

// gcmState is about the size of the standard library's round keys and tables.
const gcmState = 768

func (s *sealer) prefetch() {
	if state := reflect.ValueOf(s.aead); state.Kind() == reflect.Pointer {
		cache.Prefetch(state.UnsafePointer(), gcmState)
	}
}

func (s *sealer) tagSize() int {
	if s.mac != nil {
		return plainTag
	}
	return sealedTag
}

// seal protects, in place, the datagram that starts at dst[start] with a header of the given size.
func (s *sealer) seal(dst []byte, start, header int, number uint64) []byte {
	if s.mac != nil {
		return append(dst, s.digest(number, dst[start:])...)
	}
	body := start + header
	return s.aead.Seal(dst[:body], s.nonce(number), dst[body:], dst[start:body])
}

// open checks a datagram, which is long enough for its header and tag, and decrypts it in place.
func (s *sealer) open(datagram []byte, header int, number uint64) (body []byte, ok bool) {
	if s.mac != nil {
		end := len(datagram) - plainTag
		return datagram[header:end], hmac.Equal(datagram[end:], s.digest(number, datagram[:end]))
	}
	body, err := s.aead.Open(datagram[header:header], s.nonce(number), datagram[header:], datagram[:header])
	return body, err == nil
}

func (s *sealer) nonce(number uint64) []byte {
	binary.BigEndian.PutUint64(s.scratch[4:], number)
	return s.scratch[:12]
}

func (s *sealer) digest(number uint64, data []byte) []byte {
	s.mac.Reset()
	s.mac.Write(binary.BigEndian.AppendUint64(s.scratch[:0], number))
	s.mac.Write(data)
	return s.mac.Sum(s.scratch[:0])[:plainTag]
}
