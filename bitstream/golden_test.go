package bitstream_test

import (
	"crypto/sha256"
	"fmt"
	"math"
	"net/netip"
	"testing"

	"github.com/rakwire/rakwire/bitstream"
)

type goldenCase struct {
	name, hex string
	bits      int
	write     func(*stream)
	reread    func(*stream) (got, want string)
}

// golden pins the bits of v, and the value they read back as.
func golden[T any](name string, v T, carry func(*stream, *T), bits int, hex string, back T) goldenCase {
	return goldenCase{name, hex, bits, func(s *stream) { carry(s, &v) }, func(s *stream) (got, want string) {
		var in T
		carry(s, &in)
		return fmt.Sprint(in), fmt.Sprint(back)
	}}
}

// afterOneBit shows whether an encoding aligns.
func afterOneBit[T any](carry func(*stream, *T)) func(*stream, *T) {
	return func(s *stream, v *T) {
		s.Bool(new(true))
		carry(s, v)
	}
}

func checkGolden(t *testing.T, cases ...goldenCase) {
	for _, c := range cases {
		var w bitstream.Writer
		c.write(w.Stream())
		if got := fmt.Sprintf("%x", w.Bytes()); got != c.hex || w.Len() != c.bits || w.Err() != nil {
			t.Errorf("%s: wrote %s (%d bits, error %v), want %s (%d bits)", c.name, got, w.Len(), w.Err(), c.hex, c.bits)
			continue
		}
		var r bitstream.Reader
		r.ResetBits(unhex(t, c.hex), c.bits)
		if got, want := c.reread(r.Stream()); got != want || r.Len() != 0 || r.Err() != nil {
			t.Errorf("%s: read %s (%d bits left, error %v), want %s", c.name, got, r.Len(), r.Err(), want)
		}
	}
}

func TestGoldenIntegers(t *testing.T) {
	escaped := func(s *stream, v *int16) { bitstream.RangeOrPlain(s, v, -4, 3) }
	changed := func(s *stream, v *uint8) {
		if bitstream.Delta(s, v, 7) {
			s.Uint8(v)
		}
	}
	changedBool := func(s *stream, v *bool) {
		if bitstream.Delta(s, v, true) {
			s.Bool(v)
		}
	}
	checkGolden(t,
		golden("Int16", -2, afterOneBit((*stream).Int16), 17, "ffff00", -2),
		golden("Uint24", 0x010203, afterOneBit((*stream).Uint24), 32, "80030201", 0x010203),
		golden("Float64", 1.5, (*stream).Float64, 64, "3ff8000000000000", 1.5),
		golden("Compressed 0", 0, bitstream.Compressed[uint32], 8, "f0", 0),
		golden("Compressed 2^24", 1<<24, bitstream.Compressed[uint32], 8, "f1", 1<<24),
		golden("Compressed 1", 1, bitstream.Compressed[uint32], 33, "0000000080", 1),
		golden("Compressed -256", -256, bitstream.Compressed[int16], 10, "bfc0", -256),
		golden("Range", 0x123, func(s *stream, v *int) { s.Range(v, 0, 4095) }, 12, "2310", 0x123),
		golden("inside RangeOrPlain", 1, escaped, 4, "50", 1),
		golden("outside RangeOrPlain", -5, escaped, 17, "fffd80", -5),
		golden("Delta, same", 7, changed, 1, "00", 7),
		golden("Delta, changed", 2, changed, 9, "8100", 2),
		golden("Delta of a bool", true, changedBool, 1, "80", true),
		golden("Uvarint 127", 127, (*stream).Uvarint, 8, "7f", 127),
		golden("Uvarint 300", 300, afterOneBit((*stream).Uvarint), 17, "d60100", 300),
		golden("Varint -64", -64, (*stream).Varint, 8, "7f", -64),
		golden("least Varint", math.MinInt64, (*stream).Varint, 80, "ffffffffffffffffff01", math.MinInt64),
	)
}

func TestGoldenTextAndAddresses(t *testing.T) {
	addr := netip.MustParseAddrPort
	checkGolden(t,
		golden("Text", "hi", afterOneBit((*stream).Text), 40, "8001006869", "hi"),
		golden("empty Text", "", afterOneBit((*stream).Text), 24, "800000", ""),
		golden("WideText", "é🐉", (*stream).WideText, 64, "000300e9d83ddc09", "é🐉"),
		golden("HuffmanText", "tea", (*stream).HuffmanText, 49, "00000008586500", "tea"),
		golden("Blob", []byte{0xab}, (*stream).Blob, 48, "0000000080ab", []byte{0xab}),
		golden("empty Blob", nil, afterOneBit((*stream).Blob), 9, "f800", nil),
		golden("IPv4", addr("192.0.2.1:8011"), (*stream).Addr, 56, "043ffffdfe1f4b", addr("192.0.2.1:8011")),
		golden("mapped IPv4", addr("[::ffff:192.0.2.1]:8011"), (*stream).Addr, 56, "043ffffdfe1f4b", addr("192.0.2.1:8011")),
		golden("IPv6", addr("[fe80::1%eth0]:8011"), (*stream).Addr, 232,
			"060a001f4b00000000fe80000000000000000000000000000100000000", addr("[fe80::1]:8011")),
	)
}

func TestGoldenFloats(t *testing.T) {
	float16 := func(s *stream, v *float32) { s.Float16(v, 0, 5) }
	centimetres := func(s *stream, v *float32) { s.Quantized(v, -100, 100, 0.01) }
	checkGolden(t,
		golden("Float16", 1, float16, 16, "3333", 1),
		golden("clamped Float16", inf, float16, 16, "ffff", 5),
		golden("Float16 never passes its bound", inf, func(s *stream, v *float32) { s.Float16(v, -1<<24, 1.5) }, 16, "ffff", 1.5),
		golden("Quantized zero", 0, centimetres, 15, "4e20", 0),
		golden("Quantized rounds", 12.3461, centimetres, 15, "57c6", 12.35),
		golden("Quantized below", -inf, centimetres, 15, "0000", -100),
		golden("Quantized above", 101, centimetres, 15, "9c40", 100),
		golden("uneven steps", 0.7, func(s *stream, v *float32) { s.Quantized(v, 0, 1, 0.3) }, 3, "60", 0.75),
		golden("CompressedFloat 32", 0, bitstream.CompressedFloat[float32], 16, "7fff", -1.0/(1<<16)),
		golden("CompressedFloat 64", 0.5, bitstream.CompressedFloat[float64], 32, "c0000000", 0.5),
		golden("UnitVector", [3]float32{-1, 1, 2}, bitstream.UnitVector, 48, "0000ffffffff", [3]float32{-1, 1, 1}),
		golden("Vector", [3]float32{2}, bitstream.Vector, 80, "40000000ffff7fff7fff", [3]float32{2, -1.0 / (1 << 15), -1.0 / (1 << 15)}),
		golden("tiny Vector", [3]float32{1.0 / (1 << 20)}, bitstream.Vector, 32, "35800000", [3]float32{}),
		golden("Vector rounded to the threshold", [3]float64{0.00001}, bitstream.Vector, 32, "3727c5ac", [3]float64{}),
		golden("Quaternion", [4]float32{-0.8, 0, -0.6, 0}, bitstream.Quaternion, 52, "a0000999900000", [4]float32{-0.8, 0, -0.6, 0}),
		golden("RotationMatrix", [3][3]float32{{0, 0, 1}, {1, 0, 0}, {0, 1, 0}}, bitstream.RotationMatrix, 52, "07fff7fff7fff0",
			[3][3]float32{{3.0518044e-05, -3.0517112e-05, 1}, {1, 3.0518044e-05, -3.0517112e-05}, {-3.0517112e-05, 1, 3.0518044e-05}}),
	)
}

// RakNet has a defect in each of these three.
func TestQuirksAreCorrected(t *testing.T) {
	checkGolden(t,
		golden("+1 does not wrap to -1", 1, bitstream.CompressedFloat[float64], 32, "ffffffff", 1-1.0/(1<<31)),
		golden("a range of one value can be read", 5, func(s *stream, v *int) { s.Range(v, 5, 5) }, 0, "", 5),
		golden("unused bits do not leak", [2]byte{0xff, 0}, func(s *stream, v *[2]byte) {
			s.RawBits(v[:1], 3)
			s.Uint8(&v[1])
		}, 11, "e000", [2]byte{0xe0, 0}),
	)
}

func TestHuffmanCodesArePinned(t *testing.T) {
	digest := sha256.New()
	for b := range 256 {
		fmt.Fprintln(digest, bitstream.HuffmanCodeOf(byte(b)))
	}
	if got := fmt.Sprintf("%x", digest.Sum(nil)); got != "e8b3ba4f0dc8a8fdbf14d1c2d15dea5d338b8165f246e851a007da0b7d1425a0" {
		t.Errorf("the codes' digest is %s", got)
	}
}
