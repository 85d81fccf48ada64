package sproto_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/rakwire/rakwire/bitstream/sproto"
)

// move is like what "rakwire sproto gen" writes for { x 0 : integer  y 1 : integer }.
type move struct {
	X, Y sproto.Optional[int64]
}

func (m *move) SerializeSproto(s *sproto.Stream) {
	s.Integer(0, &m.X)
	s.Integer(1, &m.Y)
}

// A request crosses a TCP stream.
func Example() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	packet, err := sproto.AppendPacket(nil,
		&sproto.Header{Type: sproto.Some[int64](3)},
		&move{X: sproto.Some[int64](1500), Y: sproto.Some[int64](-2250)})
	check(err)
	frame, err := sproto.AppendFrame(nil, packet)
	check(err)
	fmt.Printf("% x\n", frame)

	packet, err = sproto.ReadFrame(bytes.NewReader(frame), nil)
	check(err)
	var header sproto.Header
	body, err := sproto.OpenPacket(nil, packet, &header)
	check(err)
	var m move
	_, err = sproto.Decode(body, &m)
	check(err)
	fmt.Println("protocol", header.Type.Value, "moves to", m.X.Value, m.Y.Value)
	// Output:
	// 00 0d d5 01 08 02 ba 0b c4 04 36 f7 03 ff ff
	// protocol 3 moves to 1500 -2250
}

func ExampleValue() {
	schema, err := sproto.Parse([]byte(".Pet { name 0 : string  age 1 : integer }"))
	if err != nil {
		log.Fatal(err)
	}
	pet := sproto.Value{Type: schema.Type("Pet")}
	if _, err := sproto.Decode([]byte("\x02\x00\x00\x00\x08\x00\x03\x00\x00\x00Rex"), &pet); err != nil {
		log.Fatal(err)
	}
	fmt.Println(pet.Fields)
	// Output: map[age:3 name:Rex]
}
