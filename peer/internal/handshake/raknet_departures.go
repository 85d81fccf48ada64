package handshake

import (
	"net/netip"
	"time"

	"github.com/rakwire/rakwire/reliability"
)

// mostDepartures bounds those remembered of one epoch.
const mostDepartures = 1 << 14

// departures remembers the connections that ended while their cookies could still be good. Otherwise late
// copies of a short connection's datagrams would make it again, and deliver its messages a second time.
type departures struct {
	epoch         time.Duration
	recent, older map[netip.AddrPort]*Ticket // of that epoch, and of the one before
}

// Ended notes the end of a connection that the gate admitted.
func (g *RakNetGate) Ended(now time.Duration, from netip.AddrPort, t Ticket) {
	d := &g.departures
	if d.advance(now / cookieEpoch); g.settings.NoCookie || len(d.recent) == mostDepartures && d.recent[from] == nil {
		return
	}
	if d.recent == nil {
		d.recent = make(map[netip.AddrPort]*Ticket)
	}
	d.recent[from] = &t
}

// Forget lets go of the ended connections whose cookies have expired, and returns when to call it again.
func (g *RakNetGate) Forget(now time.Duration) time.Duration {
	d := &g.departures
	if d.advance(now / cookieEpoch); d.recent == nil && d.older == nil {
		return reliability.Never
	}
	return (d.epoch + 1) * cookieEpoch
}

func (d *departures) advance(epoch time.Duration) {
	switch {
	case epoch == d.epoch+1:
		*d = departures{epoch: epoch, older: d.recent}
	case epoch > d.epoch:
		*d = departures{epoch: epoch}
	}
}

// since returns the last connection from an address to end in epoch or later, or nil.
func (d *departures) since(epoch time.Duration, from netip.AddrPort) *Ticket {
	d.advance(epoch)
	if t := d.recent[from]; t != nil || epoch == d.epoch {
		return t
	}
	return d.older[from]
}
