package bitstream

import "math"

// Every product that feeds a sum, here and in the other lossy forms, is wrapped
// in a conversion. That stops the compiler from fusing the two into one
// rounding, which would make the bits depend on the processor.

// Float is either floating-point type.
type Float interface{ ~float32 | ~float64 }

func isNaN[T Float](v T) bool { return math.IsNaN(float64(v)) }

func isFinite[T Float](v T) bool { return math.Abs(float64(v)) <= math.MaxFloat64 }

// truncate writes the whole part of v, clamped to what n bits hold. It refuses
// NaN, whose conversion to an integer differs between processors.
func (w *Writer) truncate(v float64, n int) {
	if isNaN(v) {
		w.fail(ErrRange)
		return
	}
	w.Bits(uint64(min(max(v, 0), float64(uint64(1)<<n-1))), n)
}

// CompressedFloat carries a value clamped to [-1, 1] in half the bits of T. It
// rounds down, and a float32 zero comes back as -0.000015. NaN is [ErrRange].
func CompressedFloat[T Float](s *Stream, v *T) {
	single := widthOf[T]() == 32
	switch {
	case s.Reading() && single:
		store(s.r, v, T(s.r.unitFloat()))
	case s.Reading():
		store(s.r, v, T(float64(float64(s.r.Uint32())/(1<<31))-1))
	case single:
		s.w.unitFloat(float32(*v))
	default:
		s.w.truncate((float64(*v)+1)*(1<<31), 32)
	}
}

const unitFloatScale = math.MaxUint16 / 2.0

func (w *Writer) unitFloat(v float32) {
	w.truncate(float64(float32(float32(v+1)*unitFloatScale)), 16)
}

func (r *Reader) unitFloat() float32 { return float32(float32(r.Uint16())/unitFloatScale) - 1 }

// Float16 writes v, clamped to [lo, hi], in 16 bits, rounding down. This is
// RakNet's form, not IEEE half precision. lo must be below hi. NaN is [ErrRange].
func (w *Writer) Float16(v, lo, hi float32) {
	span := float32(hi - lo)
	if span <= 0 || !isFinite(span) {
		w.fail(ErrArgument)
		return
	}
	scaled := float32(math.MaxUint16 * float32(v-lo))
	w.truncate(float64(float32(scaled/span)), 16)
}

// Float16 undoes [Writer.Float16].
func (r *Reader) Float16(lo, hi float32) float32 {
	span := float32(hi - lo)
	if span <= 0 || !isFinite(span) {
		r.fail(ErrArgument)
	}
	fraction := float32(float32(r.Uint16()) / math.MaxUint16)
	if !r.ok() {
		return 0
	}
	if v := float32(lo + float32(fraction*span)); v <= hi {
		return v
	}
	return hi
}

// Float16 carries a value within bounds in 16 bits: see [Writer.Float16].
func (s *Stream) Float16(v *float32, lo, hi float32) {
	if s.Reading() {
		store(s.r, v, s.r.Float16(lo, hi))
	} else {
		s.w.Float16(*v, lo, hi)
	}
}
