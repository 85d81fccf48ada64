package bitstream_test

import (
	"fmt"

	"github.com/rakwire/rakwire/bitstream"
)

func Example() {
	var w bitstream.Writer
	w.Uint8(134)
	w.Bool(true)
	w.Uvarint(300)
	w.Text("orc")
	fmt.Printf("%x, %d bits\n", w.Bytes(), w.Len())

	r := bitstream.NewReader(w.Bytes())
	id, alive, gold, name := r.Uint8(), r.Bool(), r.Uvarint(), r.Text()
	fmt.Println(id, alive, gold, name, r.Err())

	r.Uint32()
	fmt.Println(r.Err())
	// Output:
	// 86d6010001806f7263, 72 bits
	// 134 true 300 orc <nil>
	// bitstream: input ends too soon
}

type Move struct {
	Entity  uint32
	Turning bool
	Heading int
}

func (m *Move) Serialize(s *bitstream.Stream) error {
	s.Uint32(&m.Entity)
	s.Bool(&m.Turning)
	if m.Turning {
		s.Range(&m.Heading, 0, 359)
	} else if s.Reading() {
		m.Heading = 0 // m may be reused
	}
	return s.Err()
}

func ExampleStream() {
	var w bitstream.Writer
	sent := Move{Entity: 7, Turning: true, Heading: 270}
	fmt.Println(sent.Serialize(w.Stream()), w.Len())

	var got Move
	err := got.Serialize(bitstream.NewReader(w.Bytes()).Stream())
	fmt.Println(err, got)

	sent.Heading = 360
	fmt.Println(sent.Serialize(w.Stream()))
	// Output:
	// <nil> 42
	// <nil> {7 true 270}
	// bitstream: value out of range
}

func ExampleWriter_Quantized() {
	var w bitstream.Writer
	w.Quantized(12.3461, -100, 100, 0.01)
	fmt.Println(w.Len(), "bits:", bitstream.NewReader(w.Bytes()).Quantized(-100, 100, 0.01))
	// Output: 15 bits: 12.35
}

func ExampleDelta() {
	const lastSent = 100
	for _, health := range []uint16{100, 85} {
		var w bitstream.Writer
		if s := w.Stream(); bitstream.Delta(s, &health, lastSent) {
			s.Uint16(&health)
		}
		fmt.Println(w.Len())
	}
	// Output:
	// 1
	// 17
}

func ExampleMessageID() {
	var w bitstream.Writer
	w.Uint8(bitstream.IDTimestamp)
	w.Uint64(123456)
	w.Uint8(253)
	fmt.Println(bitstream.MessageID(w.Bytes()))
	fmt.Println(bitstream.Timestamp(w.Bytes()))
	// Output:
	// 253 true
	// 123456 true
}
