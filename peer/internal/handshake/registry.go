package handshake

import (
	"errors"
	"net/netip"
	"time"
)

// ErrPongRate is what a Registry is told of a ping that goes unanswered because of its ration.
var ErrPongRate = errors.New("too many pings")

// A Ticket is what a server remembers of the handshake that made a connection.
type Ticket struct {
	// Issued is when the server made the cookie, or the later challenge, which proved the address.
	Issued time.Duration
	// Client tells one attempt from another.
	Client uint64

	answer []byte
	rakNet bool
}

// Confirm forgets the answer, which is no longer needed once the client has been heard.
func (t *Ticket) Confirm() { t.answer = nil }

// A Registry is a server's list of connections, as seen from the address that a handshake came from.
type Registry interface {
	// Origin is the client's IP address, which differs from the sender's behind a proxy.
	Origin() netip.Addr
	// Latest returns the ticket of the newest connection from the address, or nil.
	Latest() *Ticket
	// Refusal is nil if a connection from the address can be admitted, and otherwise
	// ErrBanned, ErrDraining or ErrServerFull.
	Refusal() error
	// Refused counts a request that was turned down for one of those, or for ErrPongRate.
	Refused(why error)
	// Postpone is asked before a key agreement. If it reports true, the request goes unanswered
	// now, and the Registry may offer it again.
	Postpone(request []byte) bool
	// NextID is the connection ID that the next one admitted will have.
	NextID() uint32
	// Admit starts a connection that is Opening, and reports false if there is no room after all.
	// It takes the place of an older one from the address only once it is Open.
	Admit(Ticket, *Terms) bool
}
