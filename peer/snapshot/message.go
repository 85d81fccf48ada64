package snapshot

const (
	slotBits = 10
	ageBits  = 6
)

type header struct {
	// sequence has 64 bits so that it never wraps: no outage or delay can make
	// an old message look new. As a varint it rarely takes more than 3 bytes.
	sequence uint64
	// baselineAge is how many messages back the one is from which moves are
	// measured, or 0 if there is none.
	baselineAge uint64
	scale       scale // travels only without a baseline
	slots       int
}

type kind uint8

const (
	kindMove  kind = iota // at is relative to the slot's position at the baseline
	kindPlace             // the slot now holds id, at at
	kindClear             // the slot is now empty
)

// A record sets the state of one slot.
type record struct {
	at   point
	id   uint32
	slot uint16
	kind kind
}

// A field is one of the numbers of a record. Each has its own width.
type field uint8

const (
	fieldSkip field = iota // the slots passed over since the previous record
	fieldKind
	fieldMoveX
	fieldMoveY
	fieldMoveZ
	fieldID // this and the following are relative to the previous place record
	fieldPlaceX
	fieldPlaceY
	fieldPlaceZ
	fieldCount
)

// An ack names the latest message that the client has applied.
type ack struct {
	sequence uint64
	missed   uint64 // bit i is set if message sequence-1-i was not applied
}
