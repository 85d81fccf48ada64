package core

import (
	"math/bits"
	"time"
)

// smallData is the most that may leave ahead of the pacer.
const smallData = 380

// Room returns how many bytes of data may leave now, in a datagram that has free
// bytes left. Ask only when data is waiting.
func (s *Session) Room(now time.Duration, free int) int {
	switch {
	case s.Pace.Ready(now):
		return free
	case s.Pace.Spare() && s.Outbox.hasLoneSmall():
		return min(free, smallData)
	}
	return 0
}

// hasLoneSmall reports a small message with no backlog in its lane: a tick, and not part of a transfer.
func (o *Outbox) hasLoneSmall() bool {
	for set := o.occupied; set != 0; set &= set - 1 {
		if l := &o.lanes[bits.TrailingZeros64(set)]; l.head == l.tail && len(l.head.data) < smallData {
			return true
		}
	}
	return false
}
