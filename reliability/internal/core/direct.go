package core

import (
	"time"

	"github.com/rakwire/rakwire/reliability/internal/seq"
)

// ClaimOrder takes a channel's next order index for a message that bypasses the
// queue. No message of that channel may be partly sent.
func (o *Outbox) ClaimOrder(channel uint8) uint32 {
	l := &o.lanes[o.laneIndex(channel)]
	order := l.order
	l.order, l.sequence = (order+1)&seq.Mask24, 0
	return order
}

// StartChannelAt sets the first order index of a channel, in both directions.
func (s *Session) StartChannelAt(channel uint8, order uint32) {
	s.Outbox.lanes[s.Outbox.laneIndex(channel)].order = order
	s.inbox.channel(channel).order = order
}

// Stalled is how long the units in flight have gone without one being acknowledged.
func (s *Session) Stalled(now time.Duration) time.Duration { return now - s.progressAt }

// First is the number of the oldest datagram that is remembered.
func (f *Flight) First() uint64 { return f.datagrams.First() }
