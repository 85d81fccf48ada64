// Package handshake opens connections: everything that travels before a
// reliability.Link exists. It has no socket, goroutine or clock.
package handshake

import (
	"errors"
	"time"

	"github.com/rakwire/rakwire/reliability"
)

// Reasons why a dial fails; package peer describes them.
var (
	ErrVersion    = errors.New("incompatible protocol version")
	ErrServerKey  = errors.New("wrong server key")
	ErrEncryption = errors.New("plaintext mismatch")
	ErrServerFull = errors.New("the server is full")
	ErrNoAnswer   = errors.New("no answer")

	ErrPassword         = errors.New("wrong password")
	ErrBanned           = errors.New("this address is banned")
	ErrAlreadyConnected = errors.New("already connected")
	ErrDraining         = errors.New("the server is draining, and takes no new clients")
)

// Terms are what a finished handshake has settled.
type Terms struct {
	// RakNet is set on that wire.
	RakNet bool
	// Login says that the server lets a client in only after a login.
	Login            bool
	Version          int
	MaxDatagram      int
	RTT, RemoteClock time.Duration
	// ServerKey is the key that the server proved it holds, at the client's end.
	ServerKey [32]byte

	newLink func(reliability.Config) reliability.Link
}

// Link starts the connection. c gives this end's own settings.
func (t *Terms) Link(c reliability.Config) reliability.Link {
	c.MaxDatagram, c.RTT, c.RemoteClock = t.MaxDatagram, t.RTT, t.RemoteClock
	return t.newLink(c)
}

// A Dialer is the client's side of one wire's handshake.
type Dialer interface {
	// AppendDatagram appends the datagram to send now, if one is due.
	AppendDatagram(dst []byte, now time.Duration) []byte
	// Deadline is when the next one is due.
	Deadline() time.Duration
	// Receive takes a datagram from the server. It returns Terms when the handshake
	// is done, an error if it is refused, and neither if it goes on.
	Receive(now time.Duration, datagram []byte) (*Terms, error)
}
