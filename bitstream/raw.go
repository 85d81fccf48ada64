package bitstream

import (
	"encoding/binary"
	"math"
)

// Raw writes the bytes of p at the current bit position, with no length. Call
// Align first for RakNet's aligned bytes, which are also faster.
func (w *Writer) Raw(p []byte) {
	if w.used%8 == 0 && len(p) >= 8 {
		w.flush()
		w.buf = append(w.buf, p...)
		return
	}
	for ; len(p) >= 8; p = p[8:] {
		w.Uint64(binary.BigEndian.Uint64(p))
	}
	for _, b := range p {
		w.Uint8(b)
	}
}

// flush moves the pending bits, which must be whole bytes, to buf.
func (w *Writer) flush() {
	for ; w.used > 0; w.used -= 8 {
		w.buf = append(w.buf, byte(w.pending>>56))
		w.pending <<= 8
	}
}

// Raw fills p from the current bit position. On failure p is unchanged.
func (r *Reader) Raw(p []byte) {
	if !r.has(int64(len(p)) * 8) {
		return
	}
	if r.pos%8 == 0 {
		copy(p, r.borrow(int64(len(p))))
		return
	}
	for ; len(p) >= 8; p = p[8:] {
		binary.BigEndian.PutUint64(p, r.Uint64())
	}
	for i := range p {
		p[i] = r.Uint8()
	}
}

// borrow aligns and returns the next size bytes of the input itself.
func (r *Reader) borrow(size int64) []byte {
	r.Align()
	if !r.has(size * 8) {
		return nil
	}
	start := r.pos / 8
	r.pos += size * 8
	return r.data[start : start+size : start+size]
}

// Raw carries exactly len(p) bytes: see [Writer.Raw].
func (s *Stream) Raw(p []byte) {
	if s.Reading() {
		s.r.Raw(p)
	} else {
		s.w.Raw(p)
	}
}

// RawBits writes the first n bits of p. If n is not a multiple of 8, the last
// byte gives its high bits, as in a Writer's own Bytes.
func (w *Writer) RawBits(p []byte, n int) {
	if last, rest := w.wholeBytes(p, n); rest > 0 {
		w.Bits(uint64(last>>(8-rest)), rest)
	}
}

// RawBitsRight is RawBits with a partial last byte giving its low bits.
func (w *Writer) RawBitsRight(p []byte, n int) {
	if last, rest := w.wholeBytes(p, n); rest > 0 {
		w.Bits(uint64(last&(1<<rest-1)), rest)
	}
}

// wholeBytes writes the whole bytes among p's first n bits, and returns the
// byte that holds the rest.
func (w *Writer) wholeBytes(p []byte, n int) (last byte, rest int) {
	if !holds(p, n) {
		w.fail(ErrArgument)
		return 0, 0
	}
	w.Raw(p[:n/8])
	if n%8 == 0 {
		return 0, 0
	}
	return p[n/8], n % 8
}

func holds(p []byte, n int) bool { return n >= 0 && int64(n) <= int64(len(p))*8 }

// RawBits reads n bits into p, and clears the low bits of a partial last byte.
// On failure p is unchanged.
func (r *Reader) RawBits(p []byte, n int) {
	r.RawBitsRight(p, n)
	if r.ok() && n%8 != 0 {
		p[n/8] <<= 8 - n%8
	}
}

// RawBitsRight reads n bits into p, and clears the high bits of a partial last
// byte. On failure p is unchanged.
func (r *Reader) RawBitsRight(p []byte, n int) {
	if !holds(p, n) {
		r.fail(ErrArgument)
	}
	if !r.has(int64(n)) {
		return
	}
	r.Raw(p[:n/8])
	if n%8 != 0 {
		p[n/8] = byte(r.Bits(n % 8))
	}
}

// RawBits carries n bits of p: see [Writer.RawBits].
func (s *Stream) RawBits(p []byte, n int) {
	if s.Reading() {
		s.r.RawBits(p, n)
	} else {
		s.w.RawBits(p, n)
	}
}

// RawBitsRight carries n bits of p: see [Writer.RawBitsRight].
func (s *Stream) RawBitsRight(p []byte, n int) {
	if s.Reading() {
		s.r.RawBitsRight(p, n)
	} else {
		s.w.RawBitsRight(p, n)
	}
}

// Blob writes p with its length: a [Compressed] uint32 and then, unless p is
// empty, the bytes, aligned.
func (w *Writer) Blob(p []byte) {
	if uint64(len(p)) > math.MaxUint32 {
		w.fail(ErrRange)
		return
	}
	w.compressed(uint64(len(p)), 32)
	if len(p) > 0 {
		w.Align()
		w.Raw(p)
	}
}

// Blob undoes [Writer.Blob]. The result is part of the input, not a copy.
func (r *Reader) Blob() []byte {
	size := r.compressed(32)
	if size == 0 {
		return nil
	}
	return r.borrow(int64(size))
}

// Blob carries bytes with their length: see [Writer.Blob]. Reading copies them,
// into the storage of *p if they fit.
func (s *Stream) Blob(p *[]byte) {
	if !s.Reading() {
		s.w.Blob(*p)
	} else if blob := s.r.Blob(); s.r.ok() {
		*p = append((*p)[:0], blob...)
	}
}

// Embed consumes the unread bits of r and writes them with no length or
// padding. If r has failed, w takes its error.
func (w *Writer) Embed(r *Reader) {
	if !r.ok() {
		w.fail(r.Err())
		return
	}
	for r.Len() >= 64 {
		w.Uint64(r.Uint64())
	}
	rest := r.Len()
	w.Bits(r.Bits(rest), rest)
}

// Embedded reads n bits and returns a Reader of a copy of them, in which
// alignment counts from their start, as it did when they were written. If r
// fails, the result has the same error.
func (r *Reader) Embedded(n int) *Reader {
	inner := new(Reader)
	if !r.has(int64(n)) {
		inner.fail(r.Err())
		return inner
	}
	data := make([]byte, (int64(n)+7)/8)
	r.RawBits(data, n)
	inner.ResetBits(data, n)
	return inner
}
