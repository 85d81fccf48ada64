package cluster

import (
	"sync/atomic"
	"time"
)

// allGap bounds what a reader that keeps losing messages can cost the others.
const allGap = 250 * time.Millisecond

// A source turns each state of a set of entities into patches, for any number of replicas.
type source struct {
	// allWanted alone may be set from any goroutine.
	allWanted atomic.Bool
	allSentAt time.Time

	number  uint64
	sent    []Entity
	records []record
	shifted map[uint32]struct{}
}

// update calls send with at least one patch, which is valid only during the call.
func (s *source) update(entities []Entity, send func(patch)) {
	all := s.number == 0 || time.Since(s.allSentAt) >= allGap && s.allWanted.Swap(false)
	if all {
		s.sent, s.allSentAt = s.sent[:0], time.Now()
	}
	s.compare(entities)
	s.sent = append(s.sent[:0], entities...)

	for rest, first := s.records, true; first || len(rest) > 0; first = false {
		n := min(len(rest), recordsPerPatch)
		s.number++
		send(patch{number: s.number, opensAll: all && first, last: n == len(rest), records: rest[:n]})
		rest = rest[n:]
	}
}

// compare goes by index, which most entities keep. One that has another index is added anew.
func (s *source) compare(entities []Entity) {
	s.records = s.records[:0]
	if s.shifted == nil {
		s.shifted = map[uint32]struct{}{}
	}
	for i, old := range s.sent {
		if i >= len(entities) || entities[i].ID != old.ID {
			s.shifted[old.ID] = struct{}{}
		}
	}
	for i, e := range entities {
		switch {
		case i >= len(s.sent) || s.sent[i].ID != e.ID || s.sent[i].Seat != e.Seat:
			delete(s.shifted, e.ID)
			s.records = append(s.records, addition(e))
		case s.sent[i].At != e.At:
			s.records = append(s.records, record{moved, e})
		}
	}
	for id := range s.shifted {
		s.records = append(s.records, record{removed, Entity{ID: id}})
	}
	clear(s.shifted)
}

func addition(e Entity) record {
	if e.Seat == (Seat{}) {
		return record{added, e}
	}
	return record{addedWithSeat, e}
}
