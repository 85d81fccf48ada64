package bitstream_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"testing"

	"github.com/icza/bitio"

	"github.com/rakwire/rakwire/bitstream"
)

const idBoss = 253

var errNotBoss = errors.New("not a boss message")

type boss struct {
	Time    uint64
	Moved   bool
	X, Y, Z float32
}

func (m *boss) write(w *bitstream.Writer) {
	w.Uint8(bitstream.IDTimestamp)
	w.Uint64(m.Time)
	w.Uint8(idBoss)
	w.Bool(m.Moved)
	if m.Moved {
		w.Float32(m.X)
		w.Float32(m.Y)
		w.Float32(m.Z)
	}
}

func (m *boss) read(r *bitstream.Reader) error {
	marker := r.Uint8()
	m.Time = r.Uint64()
	if id := r.Uint8(); marker != bitstream.IDTimestamp || id != idBoss {
		return errNotBoss
	}
	m.Moved = r.Bool()
	if m.Moved {
		m.X = r.Float32()
		m.Y = r.Float32()
		m.Z = r.Float32()
	}
	return r.Err()
}

func (m *boss) serialize(s *bitstream.Stream) error {
	marker, id := uint8(bitstream.IDTimestamp), uint8(idBoss)
	s.Uint8(&marker)
	s.Uint64(&m.Time)
	s.Uint8(&id)
	if marker != bitstream.IDTimestamp || id != idBoss {
		s.Fail(errNotBoss)
	}
	s.Bool(&m.Moved)
	if m.Moved {
		s.Float32(&m.X)
		s.Float32(&m.Y)
		s.Float32(&m.Z)
	}
	return s.Err()
}

func unhex(t testing.TB, text string) []byte {
	t.Helper()
	data, err := hex.DecodeString(text)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestBossGolden(t *testing.T) {
	for _, c := range []struct {
		msg  boss
		bits int
		hex  string
	}{
		{boss{Time: 123456}, 81, "1b000000000001e240fd00"},
		{boss{123456, true, 4, 5, 6}, 177, "1b000000000001e240fda0400000205000002060000000"},
	} {
		want := unhex(t, c.hex)
		var direct, described bitstream.Writer
		c.msg.write(&direct)
		if err := c.msg.serialize(described.Stream()); err != nil {
			t.Fatal(err)
		}
		for _, w := range []*bitstream.Writer{&direct, &described} {
			if w.Len() != c.bits || !bytes.Equal(w.Bytes(), want) {
				t.Errorf("wrote %x (%d bits), want %s (%d)", w.Bytes(), w.Len(), c.hex, c.bits)
			}
		}
		var first, second boss
		err := errors.Join(first.read(bitstream.NewReader(want)), second.serialize(bitstream.NewReader(want).Stream()))
		if err != nil || first != c.msg || second != c.msg {
			t.Errorf("read %v and %v (%v), want %v", first, second, err, c.msg)
		}
	}
}

// FuzzBoss checks that every way to read the message agrees on any input, and
// that what is accepted is written back as the same bits.
func FuzzBoss(f *testing.F) {
	f.Add(unhex(f, "1b000000000001e240fd00"))
	f.Add(unhex(f, "1b000000000001e240fda0400000205000002060000000"))
	f.Add(unhex(f, "1b000000000001e240fda04000002050000020600000"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var direct, described, other boss
		err := direct.read(bitstream.NewReader(data))
		describedErr := described.serialize(bitstream.NewReader(data).Stream())
		otherErr := other.readBitio(bitio.NewReader(bytes.NewReader(data)))
		if (err == nil) != (describedErr == nil) || (err == nil) != (otherErr == nil) {
			t.Fatalf("Reader: %v; Stream: %v; bitio: %v", err, describedErr, otherErr)
		}
		if err != nil {
			return
		}
		id, _ := bitstream.MessageID(data)
		if ms, _ := bitstream.Timestamp(data); id != idBoss || ms != direct.Time {
			t.Errorf("header says ID %d at %d, the message %v", id, ms, direct)
		}
		for _, m := range []boss{direct, described, other} {
			var w bitstream.Writer
			m.write(&w)
			if bitsOf(w.Bytes(), w.Len()) != bitsOf(data, w.Len()) {
				t.Errorf("%x was written back as %x", data, w.Bytes())
			}
		}
	})
}

func TestBossStaysOnTheStack(t *testing.T) {
	exactFit := make([]byte, 23)
	allocs := testing.AllocsPerRun(100, func() {
		sent, got := boss{1, true, 4, 5, 6}, boss{}
		var w bitstream.Writer
		w.Reset(exactFit)
		if err := sent.serialize(w.Stream()); err != nil {
			t.Fatal(err)
		}
		var r bitstream.Reader
		r.Reset(w.Bytes())
		if err := got.serialize(r.Stream()); err != nil || got != sent {
			t.Fatal("the message did not survive:", err)
		}
	})
	if allocs != 0 {
		t.Errorf("%v allocations, want 0", allocs)
	}
}
