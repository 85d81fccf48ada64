package raknet

import "github.com/rakwire/rakwire/reliability/internal/seq"

const (
	// ackRepeats is how many datagrams an ACK mentions again, so that losing the ACK before it costs no resend.
	ackRepeats = 4
	// maxOwedRanges bounds each of the two lists between calls of AppendDatagram.
	maxOwedRanges = 512
	// maxNakWidth is the most skipped datagrams that one arrival asks for again, as in stock.
	maxNakWidth = 1000
	// keptRanges is the longest list worth keeping after a burst.
	keptRanges = 16
)

// arrivals turns the numbers of incoming datagrams into ACKs and NAKs. It does not
// find duplicates or wait for gaps: a resend comes under a new number.
type arrivals struct {
	acks, naks []Range
	expected   uint32
	ackOwed    bool
}

// saw notes a number, and returns how many were skipped, or less than 0 if it is late.
func (a *arrivals) saw(number uint32) int32 {
	skipped := seq.Diff24(number, a.expected)
	if skipped < 0 {
		return skipped
	}
	a.expected = (number + 1) & seq.Mask24
	if skipped > 0 && len(a.naks) < maxOwedRanges {
		first, last := (number-uint32(min(skipped, maxNakWidth)))&seq.Mask24, (number-1)&seq.Mask24
		if first > last {
			a.naks, first = append(a.naks, Range{first, seq.Mask24}), 0
		}
		a.naks = append(a.naks, Range{first, last})
	}
	return skipped
}

// owe has a datagram acknowledged.
func (a *arrivals) owe(number uint32) {
	a.ackOwed = true
	switch last := len(a.acks) - 1; {
	case last >= 0 && a.acks[last].First <= number && number <= a.acks[last].Last+1:
		a.acks[last].Last = max(a.acks[last].Last, number)
	case len(a.acks) < maxOwedRanges:
		a.acks = append(a.acks, Range{number, number})
	}
}

func rangesIn(maxDatagram int) int { return (maxDatagram - rangesHeader) / longRange }

func (a *arrivals) appendAck(dst []byte, maxDatagram int) []byte {
	if len(a.acks) == 0 {
		return dst
	}
	if fit := rangesIn(maxDatagram); len(a.acks) > fit {
		dst, a.acks = appendRanges(dst, Ack, a.acks[:fit]), a.acks[fit:]
		return dst
	}
	dst = appendRanges(dst, Ack, a.acks)
	a.ackOwed = false
	a.keepNewest()
	return dst
}

// keepNewest cuts the list down to what the next ACK repeats.
func (a *arrivals) keepNewest() {
	from := len(a.acks)
	// Stock refuses a range that ends at the highest number, and all that follow it.
	for room := uint32(ackRepeats); room > 0 && from > 0 && a.acks[from-1].Last != seq.Mask24; {
		from--
		r := &a.acks[from]
		width := min(r.Last-r.First+1, room)
		r.First, room = r.Last+1-width, room-width
	}
	a.acks = keep(a.acks, from)
}

func (a *arrivals) appendNak(dst []byte, maxDatagram int) []byte {
	count := min(len(a.naks), rangesIn(maxDatagram))
	dst = appendRanges(dst, Nak, a.naks[:count])
	a.naks = keep(a.naks, count)
	return dst
}

func keep(ranges []Range, from int) []Range {
	if cap(ranges) > keptRanges {
		return append([]Range(nil), ranges[from:]...)
	}
	return append(ranges[:0], ranges[from:]...)
}
