package cluster

import (
	"math"

	"github.com/rakwire/rakwire/bitstream"
)

const (
	// recordsPerPatch keeps a message under 64 KiB.
	recordsPerPatch = 1900
	// farthest is well beyond the game's bounds, and within what a snapshot can hold.
	farthest = 1<<27 - 1
)

// A Position is in thousandths of a unit.
type Position struct{ X, Y, Z int32 }

// A Seat is a player's gateway, and the ID that the player has there. A bot has the zero Seat.
type Seat struct {
	Gateway Node
	ID      uint32
}

// An Entity is a bot or a player. Its ID is not 0.
type Entity struct {
	ID   uint32
	At   Position
	Seat Seat
}

// A patch is a numbered change to a set of entities.
type patch struct {
	number uint64
	// opensAll says that the patches from this one to the next last list every entity.
	opensAll, last bool
	records        []record
}

// A record holds whole positions, not differences, so it is right even after a lost one.
type record struct {
	kind recordKind
	Entity
}

type recordKind uint8

const (
	removed recordKind = iota
	moved
	added
	addedWithSeat

	kindBits = 2
)

func (p *patch) write(w *bitstream.Writer) {
	w.Uvarint(p.number)
	w.Bits(0, 6)
	w.Bool(p.opensAll)
	w.Bool(p.last)
	w.Uvarint(uint64(len(p.records)))
	for i := range p.records {
		p.records[i].write(w)
	}
}

func (p *patch) read(r *reader) {
	p.number = r.within(1, math.MaxInt64)
	r.Bits(6)
	p.opensAll, p.last = r.Bool(), r.Bool()
	p.records = p.records[:0]
	for n := r.Uvarint(); n > 0 && r.ok(); n-- {
		p.records = append(p.records, readRecord(r))
	}
}

func (c *record) write(w *bitstream.Writer) {
	w.Uvarint(uint64(c.ID)<<kindBits | uint64(c.kind))
	if c.kind != removed {
		w.Varint(int64(c.At.X))
		w.Varint(int64(c.At.Y))
		w.Varint(int64(c.At.Z))
	}
	if c.kind == addedWithSeat {
		w.Uint64(uint64(c.Seat.Gateway))
		w.Uvarint(uint64(c.Seat.ID))
	}
}

func readRecord(r *reader) (c record) {
	head := r.within(1<<kindBits, 1<<(32+kindBits)-1)
	c.ID, c.kind = uint32(head>>kindBits), recordKind(head%(1<<kindBits))
	if c.kind != removed {
		c.At = Position{r.coordinate(), r.coordinate(), r.coordinate()}
	}
	if c.kind == addedWithSeat {
		c.Seat = Seat{r.node(), uint32(r.within(1, math.MaxUint32))}
	}
	return c
}

func (r *reader) coordinate() int32 {
	v := r.Varint()
	r.require(-farthest <= v && v <= farthest)
	return int32(v)
}
