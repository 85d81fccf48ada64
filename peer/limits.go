package peer

import (
	"errors"

	"github.com/rakwire/rakwire/peer/internal/handshake"
	"github.com/rakwire/rakwire/reliability"
)

// A Limit names a bound that input or a send can run into, such as "send_queue".
// docs/limits.md lists them. Later versions may add more.
type Limit = reliability.Limit

// The limits that are not a link's own.
const (
	limitClients    Limit = "clients"
	limitBanned     Limit = "banned"
	limitDraining   Limit = "draining"
	limitHandshakes Limit = "handshakes"
	limitPongRate   Limit = "pong_rate"
	limitLoginBytes Limit = "login_bytes"
	limitLoginTime  Limit = "login_time"
	limitMemory     Limit = "memory"
	limitStrays     Limit = "strays"
	limitProxy      Limit = "proxy_header"
	limitUnknown    Limit = "unknown_datagram"
)

var endpointLimits = [...]Limit{
	limitClients, limitBanned, limitDraining, limitHandshakes, limitPongRate, limitLoginBytes, limitLoginTime,
	limitMemory, limitStrays, limitProxy, limitUnknown,
}

// limitOf returns the limit that a gate's refusal stands for.
func limitOf(refusal error) Limit {
	switch {
	case errors.Is(refusal, ErrBanned):
		return limitBanned
	case errors.Is(refusal, ErrDraining):
		return limitDraining
	case errors.Is(refusal, handshake.ErrPongRate):
		return limitPongRate
	}
	return limitClients
}
