package bandwidth

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/rakwire/rakwire/bench/internal/table"
	"github.com/rakwire/rakwire/bitstream"
	"github.com/rakwire/rakwire/bitstream/sproto"
)

const (
	coordinateSamples = 20_000
	playerMove        = 3 // the protocol's number, and the ID of the BitStream message
)

var worldBounds = []int{30, 500, 8000}

// A CoordinateRow tests, for one size of world, the claim that sending coordinates times 1,000
// as integers saves about 30%.
type CoordinateRow struct {
	// Format is "Sproto" or "BitStream".
	Format string `json:"format"`
	// Integers is how the scaled coordinates are sent, and Floats what that is set against.
	Integers string `json:"integers"`
	Floats   string `json:"floats"`
	// Bound is how far the world reaches from the origin, in units.
	Bound int `json:"bound"`
	// IntegerBytes and FloatBytes are the mean size of a message with x and y.
	IntegerBytes float64 `json:"integer_bytes"`
	FloatBytes   float64 `json:"float_bytes"`
	// Saving is the share of FloatBytes that the integers save. It is negative where they cost more.
	Saving float64 `json:"saving"`
}

// A moveEncoding makes the message for a position in a world of ±bound.
type moveEncoding struct {
	name   string
	encode func(at [2]float64, bound int) ([]byte, error)
}

func scaled(v float64) int64 { return int64(math.Round(v * 1000)) }

// sprotoFields is a sproto.Message that only writes.
type sprotoFields func(*sproto.Stream)

func (f sprotoFields) SerializeSproto(s *sproto.Stream) { f(s) }

func sprotoFrame(body sprotoFields) ([]byte, error) {
	packet, err := sproto.AppendPacket(nil, &sproto.Header{Type: sproto.Some[int64](playerMove)}, body)
	if err != nil {
		return nil, err
	}
	return sproto.AppendFrame(nil, packet)
}

func inSproto(name string, field func(s *sproto.Stream, tag int, v float64)) moveEncoding {
	return moveEncoding{name, func(at [2]float64, _ int) ([]byte, error) {
		return sprotoFrame(func(s *sproto.Stream) {
			field(s, 0, at[0])
			field(s, 1, at[1])
		})
	}}
}

func inBitStream(name string, field func(w *bitstream.Writer, v float64, bound int)) moveEncoding {
	return moveEncoding{name, func(at [2]float64, bound int) ([]byte, error) {
		var w bitstream.Writer
		w.Uint8(playerMove)
		field(&w, at[0], bound)
		field(&w, at[1], bound)
		return w.Bytes(), w.Err()
	}}
}

var (
	sprotoInteger = inSproto("integer", func(s *sproto.Stream, tag int, v float64) { s.Integer(tag, new(sproto.Some(scaled(v)))) })
	sprotoDouble  = inSproto("double", func(s *sproto.Stream, tag int, v float64) { s.Double(tag, new(sproto.Some(v))) })
	// An engine's float32 leaves the low bytes of a double zero, and packing drops those.
	sprotoWidened = inSproto("double from a float32", func(s *sproto.Stream, tag int, v float64) {
		s.Double(tag, new(sproto.Some(float64(float32(v)))))
	})
	// Sproto has no float32, so these two carry its bits.
	sprotoFloatBits = inSproto("float32 in an integer", func(s *sproto.Stream, tag int, v float64) {
		s.Integer(tag, new(sproto.Some(int64(int32(math.Float32bits(float32(v)))))))
	})
	sprotoFloatBlock = moveEncoding{"float32s in one binary", func(at [2]float64, _ int) ([]byte, error) {
		block := binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(at[0])))
		block = binary.LittleEndian.AppendUint32(block, math.Float32bits(float32(at[1])))
		return sprotoFrame(func(s *sproto.Stream) { s.Binary(0, &block) })
	}}

	bitsFloat  = inBitStream("float32", func(w *bitstream.Writer, v float64, _ int) { w.Float32(float32(v)) })
	bitsInt32  = inBitStream("int32", func(w *bitstream.Writer, v float64, _ int) { w.Int32(int32(scaled(v))) })
	bitsVarint = inBitStream("varint", func(w *bitstream.Writer, v float64, _ int) { w.Varint(scaled(v)) })
	bitsRange  = inBitStream("range", func(w *bitstream.Writer, v float64, bound int) { w.Range(int(scaled(v)), -1000*bound, 1000*bound) })
)

var coordinatePairs = []struct {
	format           string
	integers, floats moveEncoding
}{
	{"Sproto", sprotoInteger, sprotoDouble},
	{"Sproto", sprotoInteger, sprotoWidened},
	{"Sproto", sprotoInteger, sprotoFloatBits},
	{"Sproto", sprotoInteger, sprotoFloatBlock},
	{bitStream, bitsInt32, bitsFloat},
	{bitStream, bitsVarint, bitsFloat},
	{bitStream, bitsRange, bitsFloat},
}

func measureCoordinates() (rows []CoordinateRow, err error) {
	for _, pair := range coordinatePairs {
		for _, bound := range worldBounds {
			row := CoordinateRow{Format: pair.format, Integers: pair.integers.name, Floats: pair.floats.name, Bound: bound}
			if row.IntegerBytes, err = pair.integers.meanSize(bound); err != nil {
				return nil, err
			}
			if row.FloatBytes, err = pair.floats.meanSize(bound); err != nil {
				return nil, err
			}
			row.Saving = 1 - row.IntegerBytes/row.FloatBytes
			rows = append(rows, row)
		}
	}
	return rows, nil
}

// meanSize gives every encoding the same positions, spread evenly over the world.
func (e moveEncoding) meanSize(bound int) (float64, error) {
	random, total := rand.New(rand.NewPCG(1, uint64(bound))), 0
	anywhere := func() float64 { return float64(bound) * (2*random.Float64() - 1) }
	for range coordinateSamples {
		msg, err := e.encode([2]float64{anywhere(), anywhere()}, bound)
		if err != nil {
			return 0, fmt.Errorf("coordinates as %s: %w", e.name, err)
		}
		total += len(msg)
	}
	return float64(total) / coordinateSamples, nil
}

func (r *Result) coordinateTable() *table.Table {
	t := &table.Table{
		Caption: fmt.Sprintf("Do coordinates times 1,000 as integers save 30%%? Mean bytes of a move with x and y, "+
			"integers / floats, over %d positions spread evenly over each world.", coordinateSamples),
		Labels: 3, Header: []string{"Format", "Integers as", "Against"},
		Notes: []string{"A negative saving means that the integers cost more. A Sproto move is a whole packed frame with its header " +
			"and length; a BitStream move has an ID. The headers of IP and the transport are left out, and would shrink every share."},
	}
	for _, bound := range worldBounds {
		t.Header = append(t.Header, fmt.Sprintf("±%d\nbytes", bound), "\nsaved")
	}
	for rows := range slices.Chunk(r.Coordinates, len(worldBounds)) {
		cells := []string{rows[0].Format, rows[0].Integers, rows[0].Floats}
		for _, row := range rows {
			cells = append(cells, fmt.Sprintf("%.1f / %4.1f", row.IntegerBytes, row.FloatBytes), fmt.Sprintf("%.0f%%", 100*row.Saving))
		}
		t.Add(cells...)
	}
	return t
}
