package cluster

// A sequence follows the numbers of one sender's messages.
type sequence struct{ last uint64 }

// take reports whether the message is new, and how many were lost just before it. What was sent
// before the first one to arrive does not count as lost.
func (s *sequence) take(number uint64) (lost uint64, fresh bool) {
	if number <= s.last {
		return 0, false
	}
	if s.last != 0 {
		lost = number - s.last - 1
	}
	s.last = number
	return lost, true
}

// A replica is a copy of a source's entities.
type replica struct {
	entities []Entity
	places   map[uint32]place
	// onPut and onRemove may be nil.
	onPut    func(Entity)
	onRemove func(id uint32)

	sequence
	// whole says that no patch is missing since a list of all, and listing that such a list is under way.
	whole, listing bool
	listOpened     uint64
}

type place struct {
	index   int
	addedBy uint64 // the value of listOpened when it was last added
}

func (r *replica) wantsAll() bool { return !r.whole && !r.listing }

// restart prepares for another source. The entities stay until that has listed its own.
func (r *replica) restart() { r.sequence, r.whole, r.listing = sequence{}, false, false }

func (r *replica) apply(p *patch) (lost uint64, fresh bool) {
	if lost, fresh = r.take(p.number); !fresh {
		return 0, false
	}
	if lost > 0 {
		r.whole, r.listing = false, false
	}
	if p.opensAll {
		r.listing = true
		r.listOpened++
	}
	for i := range p.records {
		r.change(&p.records[i])
	}
	if p.last && r.listing {
		r.whole, r.listing = true, false
		r.removeUnlisted()
	}
	return lost, true
}

func (r *replica) change(c *record) {
	at, known := r.places[c.ID]
	switch {
	case c.kind == removed && known:
		r.remove(at.index)
		return
	case c.kind == moved && known:
		r.entities[at.index].At = c.At
	case c.kind == removed, c.kind == moved: // its addition was lost, and its seat with that
		return
	default:
		if r.places == nil {
			r.places = map[uint32]place{}
		}
		if !known {
			at.index, r.entities = len(r.entities), append(r.entities, Entity{})
		}
		r.entities[at.index], r.places[c.ID] = c.Entity, place{at.index, r.listOpened}
	}
	if r.onPut != nil {
		r.onPut(r.entities[at.index])
	}
}

func (r *replica) removeUnlisted() {
	for i := len(r.entities) - 1; i >= 0; i-- {
		if r.places[r.entities[i].ID].addedBy != r.listOpened {
			r.remove(i)
		}
	}
}

func (r *replica) removeAll() {
	r.listOpened++
	r.removeUnlisted()
}

func (r *replica) remove(index int) {
	id, end := r.entities[index].ID, len(r.entities)-1
	filler := r.entities[end]
	r.entities[index], r.places[filler.ID] = filler, place{index, r.places[filler.ID].addedBy}
	r.entities = r.entities[:end]
	delete(r.places, id)
	if r.onRemove != nil {
		r.onRemove(id)
	}
}
