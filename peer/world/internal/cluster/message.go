package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/rakwire/rakwire/bitstream"
)

// version changes only with what an older reader would misread. A field added at the end of a
// message needs no new version, since readers ignore what follows the fields they know.
const version = 1

const (
	tickSubject   = "tick"
	reportSubject = "report"
	chatSubject   = "chat"
)

func answerSubject(gateway Node) string { return "answer." + gateway.String() }

const (
	highestRate = 1000
	// latestTime is 35 years of microseconds, which leaves room to add times up.
	latestTime = 1 << 50
)

var errRange = errors.New("a field is out of range")

// A Node is the random number by which one run of a process is known.
type Node uint64

func (n Node) String() string { return fmt.Sprintf("%016x", uint64(n)) }

// A tick goes from the hub to all gateways.
type tick struct {
	hub  Node
	time time.Duration // since the hub started
	rate int
	boss [3]float32
	patch
}

// A report goes from a gateway to the hub, with the gateway's players.
type report struct {
	gateway  Node
	time     time.Duration // since the gateway started
	wantsAll bool
	patch
}

// An answer goes from the hub to one gateway, for some of its reports.
type answer struct {
	hub        Node
	time, echo time.Duration // echo is the report's time
	wantsAll   bool
}

// A line is chat, and goes from any node to all others.
type line struct {
	node       Node
	number     uint64
	from, text string
}

func (m *tick) write(w *bitstream.Writer) {
	writeHeader(w, m.hub)
	writeTime(w, m.time)
	w.Uvarint(uint64(m.rate))
	for _, v := range m.boss {
		w.Float32(v)
	}
	m.patch.write(w)
}

func (m *tick) read(r *reader) {
	m.hub, m.time, m.rate = r.header(), r.time(), int(r.within(1, highestRate))
	for i := range m.boss {
		m.boss[i] = r.Float32()
		r.require(math.Abs(float64(m.boss[i])) <= math.MaxFloat32)
	}
	m.patch.read(r)
}

func (m *report) write(w *bitstream.Writer) {
	writeHeader(w, m.gateway)
	writeTime(w, m.time)
	writeFlag(w, m.wantsAll)
	m.patch.write(w)
}

func (m *report) read(r *reader) {
	m.gateway, m.time, m.wantsAll = r.header(), r.time(), r.flag()
	m.patch.read(r)
}

func (m *answer) write(w *bitstream.Writer) {
	writeHeader(w, m.hub)
	writeTime(w, m.time)
	writeTime(w, m.echo)
	writeFlag(w, m.wantsAll)
}

func (m *answer) read(r *reader) {
	m.hub, m.time, m.echo, m.wantsAll = r.header(), r.time(), r.time(), r.flag()
}

func (m *line) write(w *bitstream.Writer) {
	writeHeader(w, m.node)
	w.Uvarint(m.number)
	w.Text(m.from)
	w.Text(m.text)
}

func (m *line) read(r *reader) {
	m.node, m.number, m.from, m.text = r.header(), r.within(1, math.MaxInt64), r.Text(), r.Text()
}

type message interface {
	write(*bitstream.Writer)
	read(*reader)
}

// parse reuses m's memory, and leaves it meaningless after an error.
func parse(m message, data []byte) error {
	var r reader
	r.Reset(data)
	m.read(&r)
	return cmp.Or(r.invalid, r.Err())
}

func writeHeader(w *bitstream.Writer, from Node) {
	w.Uint8(version)
	w.Uint64(uint64(from))
}

func writeTime(w *bitstream.Writer, t time.Duration) { w.Uvarint(uint64(t.Microseconds())) }

// writeFlag takes a whole byte, so that every field stays aligned.
func writeFlag(w *bitstream.Writer, set bool) {
	w.Bits(0, 7)
	w.Bool(set)
}

// A reader also remembers the first field that could be read but makes no sense.
type reader struct {
	bitstream.Reader
	invalid error
}

func (r *reader) ok() bool { return r.invalid == nil && r.Err() == nil }

func (r *reader) require(valid bool) {
	if !valid && r.ok() {
		r.invalid = errRange
	}
}

func (r *reader) header() Node {
	if v := r.Uint8(); v != version && r.ok() {
		r.invalid = fmt.Errorf("it has version %d of the bus's format, and this process has %d", v, version)
	}
	return r.node()
}

func (r *reader) node() Node {
	n := Node(r.Uint64())
	r.require(n != 0)
	return n
}

func (r *reader) within(lowest, highest uint64) uint64 {
	v := r.Uvarint()
	r.require(lowest <= v && v <= highest)
	return v
}

func (r *reader) time() time.Duration {
	return time.Duration(r.within(0, latestTime)) * time.Microsecond
}

func (r *reader) flag() bool { return r.Uint8()&1 != 0 }
