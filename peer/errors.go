package peer

import (
	"github.com/rakwire/rakwire/peer/internal/handshake"
	"github.com/rakwire/rakwire/reliability"
)

// Errors of a send. Test for them with errors.Is.
var (
	// ErrQueueFull means that the message does not fit now. Nothing of it was queued.
	ErrQueueFull = reliability.ErrQueueFull
	// ErrTooLarge means that the message can never fit.
	ErrTooLarge = reliability.ErrTooLarge
	// ErrInvalid means options that do not exist, or a message that the wire cannot carry.
	ErrInvalid = reliability.ErrInvalid
	// ErrClosed means that the connection or the Endpoint is closed or closing.
	ErrClosed = reliability.ErrClosed
)

// Errors of a dial. Test for them with errors.Is.
var (
	// ErrVersion means that the server speaks another version of the wire.
	ErrVersion = handshake.ErrVersion
	// ErrServerKey means that the server does not hold Config.ServerKey.
	ErrServerKey = handshake.ErrServerKey
	// ErrEncryption means that only one end has Config.Plaintext set.
	ErrEncryption = handshake.ErrEncryption
	// ErrServerFull means that the server holds its Config.MaxClients.
	ErrServerFull = handshake.ErrServerFull
	// ErrNoAnswer means that the handshake did not finish within Config.DialTimeout.
	ErrNoAnswer = handshake.ErrNoAnswer
	// ErrPassword means that the server wants another RakNetConfig.Password.
	ErrPassword = handshake.ErrPassword
	// ErrBanned means that the server refuses this IP address.
	ErrBanned = handshake.ErrBanned
	// ErrDraining means that the server is about to stop. On the RakNet wire that reads as ErrServerFull.
	ErrDraining = handshake.ErrDraining
	// ErrAlreadyConnected means that a RakNet server still holds a connection from this address and port.
	ErrAlreadyConnected = handshake.ErrAlreadyConnected
)
