package reliability

import "github.com/rakwire/rakwire/reliability/internal/raknet"

// RakNetOptions is what the RakNet wire's offline handshake settles, and this end's own choices.
type RakNetOptions = raknet.Options

// NewRakNet returns one end of a connection on the RakNet wire. It is Opening until
// the two links have exchanged the connection request and its acceptance. Its Send
// refuses an empty message, and one whose first byte is below 27, with ErrInvalid.
func NewRakNet(c Config, o RakNetOptions) Link { return raknet.New(c, o) }
