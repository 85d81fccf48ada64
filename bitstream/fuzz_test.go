package bitstream_test

import (
	"bytes"
	"errors"
	"flag"
	"log"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/rakwire/rakwire/bitstream"
)

// TestMain makes the property tests repeatable. -rapid.seed picks other cases.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "500")); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// reporter is what the fuzzer and rapid have in common.
type reporter interface{ Fatalf(string, ...any) }

// noise returns the same size bytes for the same seed.
func noise(seed uint64, size int) []byte {
	random := rand.New(rand.NewPCG(seed, 0))
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(random.Uint32())
	}
	return data
}

// seedScripts returns a script that opens with each kind of field.
func seedScripts() (scripts [][]byte) {
	for kind := range allKinds {
		scripts = append(scripts, append([]byte{byte(kind)}, noise(uint64(kind), 100)...))
	}
	return scripts
}

func encode(list []field) *bitstream.Writer {
	w := new(bitstream.Writer)
	for _, f := range list {
		f.write(w.Stream())
	}
	return w
}

// readerOf has no spare capacity to read into, and leaves out up to 15 bits.
func readerOf(data []byte, cut uint8) *bitstream.Reader {
	r := new(bitstream.Reader)
	r.ResetBits(slices.Clip(data), max(8*len(data)-int(cut%16), 0))
	return r
}

// checkReads holds for any input: reading moves forward, leaves the input
// alone, and after the first error changes neither the error nor a field.
func checkReads(t reporter, code, data []byte, cut uint8) {
	original := bytes.Clone(data)
	r := readerOf(data, cut)
	for _, f := range script(code).fields(allKinds) {
		before, earlier := r.Len(), r.Err()
		got := f.read(r.Stream())
		switch err := r.Err(); {
		case r.Len() > before:
			t.Fatalf("%s went back from %d unread bits to %d", f.name, before, r.Len())
		case earlier != nil && !errors.Is(err, earlier):
			t.Fatalf("%s turned %v into %v", f.name, earlier, err)
		case err != nil && (got != f.zero || r.Len() != 0):
			t.Fatalf("%s failed, yet gave %v and left %d bits", f.name, got, r.Len())
		}
	}
	if !bytes.Equal(data, original) {
		t.Fatalf("reading changed %x to %x", original, data)
	}
}

// checkRoundTrip also demands that the message, one bit short, is refused.
func checkRoundTrip(t reporter, code []byte) {
	// The last field is data, so that the missing bit is never padding.
	list := append(script(code).fields(allKinds), exactKinds[0](new(script)))
	w := encode(list)
	var whole, short bitstream.Reader
	whole.ResetBits(w.Bytes(), w.Len())
	short.ResetBits(w.Bytes(), w.Len()-1)
	for _, f := range list {
		if got := f.read(whole.Stream()); !f.accepts(got) {
			t.Fatalf("%s: wrote %v, read %v (errors %v, %v)", f.name, f.value, got, w.Err(), whole.Err())
		}
		f.read(short.Stream())
	}
	if whole.Err() != nil || whole.Len() != 0 || !errors.Is(short.Err(), bitstream.ErrTruncated) {
		t.Fatalf("%d bits left, error %v; one bit short, error %v", whole.Len(), whole.Err(), short.Err())
	}
}

func checkAgainstNaive(t reporter, code, data []byte, cut uint8) {
	list := script(code).fields(exactKinds)

	var w bitstream.Writer
	w.Reset(bytes.Clone(data)) // stale bytes must not show through
	var want naive
	for _, f := range list {
		f.write(w.Stream())
		f.naiveWrite(&want)
		padded := want
		padded.putAlign()
		if got := bitsOf(w.Bytes(), 8*len(w.Bytes())); got != padded.bits || w.Len() != len(want.bits) {
			t.Fatalf("after %s %v:\n got %s (%d bits)\nwant %s", f.name, f.value, got, w.Len(), want.bits)
		}
	}

	// The second input is valid until data's first byte corrupts it, which
	// takes reading further than noise does.
	mutated := bytes.Clone(w.Bytes())
	if len(mutated) > 0 && len(data) > 1 {
		mutated[int(data[1])%len(mutated)] ^= data[0]
	}
	for _, input := range [][]byte{data, mutated} {
		readAgainstNaive(t, list, input, cut)
	}
}

func readAgainstNaive(t reporter, list []field, data []byte, cut uint8) {
	r := readerOf(data, cut)
	m := naive{bits: bitsOf(data, r.Len())}
	for _, f := range list {
		got, want := f.read(r.Stream()), f.naiveRead(&m)
		if m.failed != (r.Err() != nil) {
			t.Fatalf("%s of %x: error %v, but the reference's failure is %v", f.name, data, r.Err(), m.failed)
		}
		if m.failed {
			return
		}
		if left := len(m.bits) - m.pos; got != want || r.Len() != left {
			t.Fatalf("%s of %x: read %v leaving %d bits, want %v leaving %d", f.name, data, got, r.Len(), want, left)
		}
	}
}

func FuzzReads(f *testing.F) {
	for _, code := range seedScripts() {
		f.Add(code, encode(script(code).fields(allKinds)).Bytes(), uint8(0))
		f.Add(code, bytes.Repeat([]byte{0x7f}, 12), uint8(3))
	}
	f.Fuzz(func(t *testing.T, code, data []byte, cut uint8) { checkReads(t, code, data, cut) })
}

func FuzzRoundTrip(f *testing.F) {
	for _, code := range seedScripts() {
		f.Add(code)
	}
	f.Fuzz(func(t *testing.T, code []byte) { checkRoundTrip(t, code) })
}

func FuzzAgainstNaive(f *testing.F) {
	for i, code := range seedScripts() {
		f.Add(code, noise(uint64(i), i), uint8(i))
	}
	f.Fuzz(func(t *testing.T, code, data []byte, cut uint8) { checkAgainstNaive(t, code, data, cut) })
}

// anyBytes mixes rapid's own slices, which favour edge values and shrink well,
// with uniform noise, which reaches every kind of field evenly.
var anyBytes = rapid.OneOf(
	rapid.SliceOf(rapid.Byte()),
	rapid.Custom(func(t *rapid.T) []byte {
		return noise(rapid.Uint64().Draw(t, "seed"), rapid.IntRange(0, 400).Draw(t, "size"))
	}),
)

func TestAnyInputIsSafeToRead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		checkReads(t, anyBytes.Draw(t, "script"), anyBytes.Draw(t, "input"), rapid.Uint8().Draw(t, "cut"))
	})
}

func TestAnyMessageRoundTrips(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { checkRoundTrip(t, anyBytes.Draw(t, "script")) })
}

func TestAgreesWithNaive(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		checkAgainstNaive(t, anyBytes.Draw(t, "script"), anyBytes.Draw(t, "input"), rapid.Uint8().Draw(t, "cut"))
	})
}

// The reader changes path near the end of its input and the writer at the end of
// a word, so this tries every width at every position around both.
func TestEveryWidthAtEveryPosition(t *testing.T) {
	for size := range 19 {
		data := noise(uint64(size), size)
		all := bitsOf(data, 8*size)
		for pos := range 8*size + 1 {
			for n := range 65 {
				r := bitstream.NewReader(data)
				var w bitstream.Writer
				w.Embed(r.Embedded(pos))
				got := r.Bits(n)
				m := naive{bits: all, pos: pos}
				if want := m.get(n); got != want || m.failed != (r.Err() != nil) {
					t.Fatalf("%d bits at %d of %x: read %x (%v), want %x", n, pos, data, got, r.Err(), want)
				}
				w.Bits(got, n)
				if w.Embed(r); !m.failed && !bytes.Equal(w.Bytes(), data) {
					t.Fatalf("%d bits at %d of %x: wrote back %x", n, pos, data, w.Bytes())
				}
			}
		}
	}
}
