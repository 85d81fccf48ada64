package peer

import (
	"bytes"
	"net/netip"
	"time"

	"github.com/rakwire/rakwire/peer/internal/udpio"
	"github.com/rakwire/rakwire/reliability"
)

const (
	// Key agreements may take one part in joinShare of a loop's time, and be joinBurst ahead of that.
	joinShare = 2
	joinBurst = 4 * time.Millisecond
	// Each is charged the time it took, within these bounds: a coarse clock reads nothing, and a
	// process that lost the CPU far too much.
	cheapestJoin = 100 * time.Microsecond
	dearestJoin  = 2 * time.Millisecond
	// The queue is about a second's work. A client that finds no place asks again.
	mostWaitingJoins = 4096
	mostJoinsPerHost = 1024
	// ipv6HostBits is what one subscriber is given.
	ipv6HostBits = 64
)

// A join is a handshake whose address is proven, and that waits for its key agreement.
type join struct {
	udpio.Datagram
	since time.Duration
}

// A joinQueue keeps a storm of handshakes from starving the players. Hosts take turns in it,
// and each address has one place, so a flooder delays mostly itself.
type joinQueue struct {
	spentUntil time.Duration
	byAddress  map[netip.AddrPort]*join
	byHost     map[netip.Addr][]*join
	turns      []netip.Addr
}

func subscriberOf(ip netip.Addr) netip.Addr {
	if prefix, err := ip.Prefix(ipv6HostBits); err == nil {
		return prefix.Addr()
	}
	return ip
}

func (q *joinQueue) charge(now, took time.Duration) {
	q.spentUntil = max(q.spentUntil, now) + joinShare*min(max(took, cheapestJoin), dearestJoin)
}

func (q *joinQueue) affords(now time.Duration) bool { return q.spentUntil <= now+joinBurst }

func (q *joinQueue) empty() bool { return len(q.turns) == 0 }

// dueAt lets half a burst gather, so that the loop does not wake for each one.
func (q *joinQueue) dueAt() time.Duration {
	if q.empty() {
		return reliability.Never
	}
	return q.spentUntil - joinBurst/2
}

// add reports false if there is no place. A newer request from an address takes the older one's.
func (q *joinQueue) add(now time.Duration, request []byte, path *udpio.Path, origin netip.Addr) bool {
	j, host := q.byAddress[path.Remote], subscriberOf(origin)
	if j == nil {
		if len(q.byAddress) == mostWaitingJoins || len(q.byHost[host]) == mostJoinsPerHost {
			return false
		}
		if q.empty() {
			q.byAddress, q.byHost = make(map[netip.AddrPort]*join), make(map[netip.Addr][]*join)
		}
		if len(q.byHost[host]) == 0 {
			q.turns = append(q.turns, host)
		}
		j = new(join)
		q.byAddress[path.Remote], q.byHost[host] = j, append(q.byHost[host], j)
	}
	*j = join{udpio.Datagram{Data: bytes.Clone(request), Path: *path}, now}
	return true
}

// cancel leaves the place of a request whose TCP stream has ended, with no Data.
func (q *joinQueue) cancel(from netip.AddrPort) {
	if j := q.byAddress[from]; j != nil {
		j.Data = nil
	}
}

func (q *joinQueue) next() *join {
	host := q.turns[0]
	j, rest := q.byHost[host][0], q.byHost[host][1:]
	q.turns = q.turns[1:]
	delete(q.byAddress, j.Path.Remote)
	if len(rest) > 0 {
		q.byHost[host], q.turns = rest, append(q.turns, host)
	} else {
		delete(q.byHost, host)
	}
	if q.empty() {
		*q = joinQueue{spentUntil: q.spentUntil}
	}
	return j
}
