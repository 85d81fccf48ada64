package peer

import (
	"crypto/ecdh"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

// A Key is a server's X25519 key pair. It prints as its public half.
type Key struct{ private *ecdh.PrivateKey }

// NewKey returns a random Key.
func NewKey() *Key {
	private, err := ecdh.X25519().GenerateKey(rand.Reader)
	if err != nil {
		panic(err) // the system's random source does not fail
	}
	return &Key{private}
}

// Public returns the half that clients pin.
func (k *Key) Public() PublicKey { return PublicKey(k.private.PublicKey().Bytes()) }

func (k *Key) String() string { return k.Public().String() }

// A PublicKey identifies a server. As text it is 64 hex digits. The zero value is no key.
type PublicKey [32]byte

// ParsePublicKey reads what PublicKey.String wrote.
func ParsePublicKey(text string) (PublicKey, error) {
	key, err := parseHexKey(text)
	if err == nil && key == [32]byte{} {
		err = errors.New("a key of all zeros is no key")
	}
	return key, err
}

func parseHexKey(text string) (key [32]byte, err error) {
	text = strings.TrimSpace(text)
	if len(text) != hex.EncodedLen(len(key)) {
		return key, fmt.Errorf("a key is %d hex digits, and this is %d bytes long", hex.EncodedLen(len(key)), len(text))
	}
	if _, err := hex.Decode(key[:], []byte(text)); err != nil {
		return [32]byte{}, errors.New("a key has only the hex digits 0-9 and a-f")
	}
	return key, nil
}

func (k PublicKey) String() string { return hex.EncodeToString(k[:]) }

// MarshalText implements encoding.TextMarshaler.
func (k PublicKey) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (k *PublicKey) UnmarshalText(text []byte) (err error) {
	*k, err = ParsePublicKey(string(text))
	return err
}
