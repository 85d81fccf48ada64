package bandwidth

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"

	"github.com/rakwire/rakwire/bitstream"
	"github.com/rakwire/rakwire/peer/world"
)

const (
	// bossBatch is enough messages that reading the clock does not show in their time.
	bossBatch = 500
	// firstTimestamp has as many digits as a real one, which matters to JSON.
	firstTimestamp = 1_800_000_000_000
)

var errMalformed = errors.New("a malformed message arrived")

// A bossPath is a boss that takes a step around a circle on a percentage of ticks, evenly spread.
type bossPath struct {
	rate, moving int

	ticks int
	batch []world.Boss
	got   world.Boss // the last decoded
}

func (p *bossPath) advance() int {
	p.batch = p.batch[:0]
	for range bossBatch {
		before := p.ticks * p.moving / 100
		p.ticks++
		steps := p.ticks * p.moving / 100
		sin, cos := math.Sincos(1 + float64(steps)/100)
		p.batch = append(p.batch, world.Boss{
			Time: firstTimestamp + uint64(p.ticks*1000/p.rate), Moved: steps != before,
			X: float32(20 * cos), Y: float32(2 + sin*cos), Z: float32(20 * sin),
		})
	}
	return len(p.batch)
}

// A layout is the offsets in struct { uint8_t stamp; uint64_t time; uint8_t id; float x, y, z; }.
type layout struct{ time, id, position, size int }

var (
	alignedLayout = layout{time: 8, id: 16, position: 20, size: 32}
	packedLayout  = layout{time: 1, id: 9, position: 10, size: 22}
)

type bossStruct struct {
	bossPath
	layout layout
}

func (c *bossStruct) encode(dst []byte, tick int) ([]byte, error) {
	b, at := &c.batch[tick], &c.layout
	dst = append(dst, make([]byte, at.size)...)
	msg := dst[len(dst)-at.size:]
	msg[0], msg[at.id] = bitstream.IDTimestamp, world.BossID
	binary.LittleEndian.PutUint64(msg[at.time:], b.Time)
	putPosition(msg[at.position:], b.X, b.Y, b.Z)
	return dst, nil
}

func (c *bossStruct) decode(msg []byte) error {
	at := &c.layout
	if len(msg) != at.size || msg[0] != bitstream.IDTimestamp || msg[at.id] != world.BossID {
		return errMalformed
	}
	c.got.Time = binary.LittleEndian.Uint64(msg[at.time:])
	c.got.X, c.got.Y, c.got.Z = position(msg[at.position:])
	return nil
}

func putPosition(b []byte, x, y, z float32) {
	binary.LittleEndian.PutUint32(b[8:], math.Float32bits(z))
	binary.LittleEndian.PutUint32(b[4:], math.Float32bits(y))
	binary.LittleEndian.PutUint32(b, math.Float32bits(x))
}

func position(b []byte) (x, y, z float32) {
	z = math.Float32frombits(binary.LittleEndian.Uint32(b[8:]))
	y = math.Float32frombits(binary.LittleEndian.Uint32(b[4:]))
	return math.Float32frombits(binary.LittleEndian.Uint32(b)), y, z
}

type bossJSON struct{ bossPath }

// A bossObject leaves out an unchanged position, as the moved bit does.
type bossObject struct {
	ID       int         `json:"id"`
	Time     uint64      `json:"time"`
	Position *[3]float32 `json:"pos,omitempty"`
}

func (c *bossJSON) encode(dst []byte, tick int) ([]byte, error) {
	b := &c.batch[tick]
	object := bossObject{ID: world.BossID, Time: b.Time}
	if b.Moved {
		object.Position = &[3]float32{b.X, b.Y, b.Z}
	}
	text, err := json.Marshal(&object)
	return append(dst, text...), err
}

func (c *bossJSON) decode(msg []byte) error {
	var object bossObject
	if err := json.Unmarshal(msg, &object); err != nil {
		return err
	}
	c.got.Time = object.Time
	if p := object.Position; p != nil {
		c.got.X, c.got.Y, c.got.Z = p[0], p[1], p[2]
	}
	return nil
}

type bossBits struct{ bossPath }

func (c *bossBits) encode(dst []byte, tick int) ([]byte, error) {
	dst, _ = c.batch[tick].Append(dst)
	return dst, nil
}

func (c *bossBits) decode(msg []byte) error { return c.got.Parse(msg) }
