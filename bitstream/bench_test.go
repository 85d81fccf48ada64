package bitstream_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/icza/bitio"

	"github.com/rakwire/rakwire/bitstream"
)

// bossCount messages are cycled through, so that no value is a constant.
const bossCount = 256

func movingBosses() (msgs *[bossCount]boss, packets *[bossCount][]byte) {
	msgs, packets = new([bossCount]boss), new([bossCount][]byte)
	random := rand.New(rand.NewPCG(1, 2))
	coordinate := func() float32 { return float32(random.NormFloat64() * 1000) }
	for i := range msgs {
		msgs[i] = boss{random.Uint64(), true, coordinate(), coordinate(), coordinate()}
		var w bitstream.Writer
		msgs[i].write(&w)
		packets[i] = bytes.Clone(w.Bytes())
		packets[i] = packets[i][:len(packets[i]):len(packets[i])]
	}
	return msgs, packets
}

// writeBitio uses bitio's quickest calls: no masking and no sticky error.
// Writes to a bytes.Buffer cannot fail.
func (m *boss) writeBitio(w *bitio.Writer) error {
	_ = w.WriteByte(bitstream.IDTimestamp)
	_ = w.WriteBitsUnsafe(m.Time, 64)
	_ = w.WriteByte(idBoss)
	_ = w.WriteBool(m.Moved)
	if m.Moved {
		_ = w.WriteBitsUnsafe(uint64(math.Float32bits(m.X)), 32)
		_ = w.WriteBitsUnsafe(uint64(math.Float32bits(m.Y)), 32)
		_ = w.WriteBitsUnsafe(uint64(math.Float32bits(m.Z)), 32)
	}
	_, err := w.Align()
	return err
}

func (m *boss) readBitio(r *bitio.Reader) error {
	marker := r.TryReadByte()
	m.Time = r.TryReadBits(64)
	if id := r.TryReadByte(); marker != bitstream.IDTimestamp || id != idBoss {
		return errNotBoss
	}
	m.Moved = r.TryReadBool()
	if m.Moved {
		m.X = math.Float32frombits(uint32(r.TryReadBits(32)))
		m.Y = math.Float32frombits(uint32(r.TryReadBits(32)))
		m.Z = math.Float32frombits(uint32(r.TryReadBits(32)))
	}
	r.Align()
	return r.TryError
}

// The loops count to b.N because b.Loop forces its body's values into memory, a
// cost comparable to the work measured. Each checks its last result instead.

func BenchmarkBossWrite(b *testing.B) {
	msgs, packets := movingBosses()
	check := func(b *testing.B, got []byte) {
		if want := packets[(b.N-1)%bossCount]; !bytes.Equal(got, want) {
			b.Fatalf("wrote %x, want %x", got, want)
		}
	}
	b.Run("Writer", func(b *testing.B) {
		var w bitstream.Writer
		out := make([]byte, 0, 64)
		for i := range uint(b.N) {
			w.Reset(out)
			msgs[i%bossCount].write(&w)
			if err := w.Err(); err != nil {
				b.Fatal(err)
			}
			out = w.Bytes()
		}
		check(b, out)
	})
	b.Run("Stream", func(b *testing.B) {
		var w bitstream.Writer
		out := make([]byte, 0, 64)
		for i := range uint(b.N) {
			w.Reset(out)
			if err := msgs[i%bossCount].serialize(w.Stream()); err != nil {
				b.Fatal(err)
			}
			out = w.Bytes()
		}
		check(b, out)
	})
	b.Run("bitio", func(b *testing.B) {
		out := bytes.NewBuffer(make([]byte, 0, 64))
		w := bitio.NewWriter(out)
		for i := range uint(b.N) {
			out.Reset()
			if err := msgs[i%bossCount].writeBitio(w); err != nil {
				b.Fatal(err)
			}
		}
		check(b, out.Bytes())
	})
}

func BenchmarkBossRead(b *testing.B) {
	msgs, packets := movingBosses()
	check := func(b *testing.B, got boss) {
		if want := msgs[(b.N-1)%bossCount]; got != want {
			b.Fatalf("read %v, want %v", got, want)
		}
	}
	b.Run("Reader", func(b *testing.B) {
		var r bitstream.Reader
		var got boss
		for i := range uint(b.N) {
			r.Reset(packets[i%bossCount])
			if err := got.read(&r); err != nil {
				b.Fatal(err)
			}
		}
		check(b, got)
	})
	b.Run("Stream", func(b *testing.B) {
		var r bitstream.Reader
		var got boss
		for i := range uint(b.N) {
			r.Reset(packets[i%bossCount])
			if err := got.serialize(r.Stream()); err != nil {
				b.Fatal(err)
			}
		}
		check(b, got)
	})
	b.Run("bitio", func(b *testing.B) {
		var in bytes.Reader
		r := bitio.NewReader(&in)
		var got boss
		for i := range uint(b.N) {
			in.Reset(packets[i%bossCount])
			if err := got.readBitio(r); err != nil {
				b.Fatal(err)
			}
		}
		check(b, got)
	})
}
