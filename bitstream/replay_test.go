package bitstream_test

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"testing"

	"github.com/rakwire/rakwire/bitstream"
)

// A vectorOp is one call in a recorded stream. Integers are spelled in decimal;
// floats, strings and raw data in hex. Read, if set, is what comes back.
type vectorOp struct {
	Op, Type   string
	Args, Read []string
	Ops        []vectorOp
}

// A replay applies operations in one direction, and checks what it reads.
type replay struct {
	t *testing.T
	s *bitstream.Stream
	r *bitstream.Reader
	w *bitstream.Writer
}

func (p replay) all(ops []vectorOp) {
	for _, op := range ops {
		if op.Type == "" {
			p.untyped(op)
		} else {
			p.typed(op)
		}
	}
}

func (p replay) untyped(op vectorOp) {
	s := p.s
	switch op.Op {
	case "align":
		s.Align()
	case "bytes":
		p.raw(op, s.Raw)
	case "aligned_bytes":
		s.Align()
		p.raw(op, s.Raw)
	case "bits_left":
		p.raw(op, func(b []byte) { s.RawBits(b, parse[int](p.t, op.Args[1])) })
	case "bits_right":
		p.raw(op, func(b []byte) { s.RawBitsRight(b, parse[int](p.t, op.Args[1])) })
	case "sized_bytes":
		carry(p, op, 1, func(v [][]byte) { s.Blob(&v[0]) })
	case "float16":
		lo, hi := parse[float32](p.t, op.Args[1]), parse[float32](p.t, op.Args[2])
		carry(p, op, 1, func(v []float32) { s.Float16(&v[0], lo, hi) })
	case "stream":
		p.embedded(op.Ops)
	default:
		p.t.Fatalf("unknown operation %q", op.Op)
	}
}

func (p replay) typed(op vectorOp) {
	s := p.s
	switch op.Type {
	case "bool":
		scalar(p, op, s.Bool, s.Bool)
	case "u24":
		scalar(p, op, s.Uint24, s.Uint24)
	case "guid":
		scalar(p, op, s.Uint64, s.Uint64)
	case "addr":
		scalar(p, op, s.Addr, s.Addr)
	case "string":
		scalar(p, op, s.Text, s.HuffmanText)
	case "u8":
		integer(p, op, s.Uint8)
	case "u16":
		integer(p, op, s.Uint16)
	case "u32":
		integer(p, op, s.Uint32)
	case "u64":
		integer(p, op, s.Uint64)
	case "i8":
		integer(p, op, s.Int8)
	case "i16":
		integer(p, op, s.Int16)
	case "i32":
		integer(p, op, s.Int32)
	case "i64":
		integer(p, op, s.Int64)
	case "f32":
		float(p, op, s.Float32)
	case "f64":
		float(p, op, s.Float64)
	default:
		p.t.Fatalf("unknown type %q", op.Type)
	}
}

func (p replay) raw(op vectorOp, field func([]byte)) {
	carry(p, op, 1, func(v [][]byte) {
		if p.s.Reading() {
			v[0] = make([]byte, len(op.Args[0])/2)
		}
		field(v[0])
	})
}

func (p replay) embedded(ops []vectorOp) {
	// Nothing on the wire gives the length, so reading too starts by writing.
	var inner bitstream.Writer
	replay{t: p.t, s: inner.Stream(), w: &inner}.all(ops)
	r := new(bitstream.Reader)
	if p.s.Reading() {
		r = p.r.Embedded(inner.Len())
		replay{t: p.t, s: r.Stream(), r: r}.all(ops)
	} else {
		r.ResetBits(inner.Bytes(), inner.Len())
		p.w.Embed(r)
	}
	if r.Err() != nil || r.Len() != 0 {
		p.t.Errorf("embedded stream has %d bits left, error %v", r.Len(), r.Err())
	}
}

func integer[T bitstream.Integer](p replay, op vectorOp, plain func(*T)) {
	if op.Op != "range" {
		scalar(p, op, plain, func(v *T) { bitstream.Compressed(p.s, v) })
		return
	}
	field := bitstream.Range[T]
	if parse[bool](p.t, op.Args[3]) {
		field = bitstream.RangeOrPlain[T]
	}
	carry(p, op, 1, func(v []T) { field(p.s, &v[0], parse[T](p.t, op.Args[1]), parse[T](p.t, op.Args[2])) })
}

func float[T bitstream.Float](p replay, op vectorOp, plain func(*T)) {
	switch op.Op {
	case "norm_vector":
		carry(p, op, 3, func(v []T) { bitstream.UnitVector(p.s, (*[3]T)(v)) })
	case "vector":
		carry(p, op, 3, func(v []T) { bitstream.Vector(p.s, (*[3]T)(v)) })
	case "norm_quat":
		carry(p, op, 4, func(v []T) { bitstream.Quaternion(p.s, (*[4]T)(v)) })
	case "orth_matrix":
		carry(p, op, 9, func(v []T) { flatMatrix(p.s, (*[9]T)(v)) })
	default:
		scalar(p, op, plain, func(v *T) { bitstream.CompressedFloat(p.s, v) })
	}
}

func flatMatrix[T bitstream.Float](s *bitstream.Stream, v *[9]T) {
	m := [3][3]T{[3]T(v[:]), [3]T(v[3:]), [3]T(v[6:])}
	bitstream.RotationMatrix(s, &m)
	copy(v[:], slices.Concat(m[0][:], m[1][:], m[2][:]))
}

func scalar[T comparable](p replay, op vectorOp, plain, compressed func(*T)) {
	field, known := map[string]func(*T){
		"write": plain, "delta": plain, "compressed": compressed, "compressed_delta": compressed,
	}[op.Op]
	if !known {
		p.t.Fatalf("unknown operation %q on %s", op.Op, op.Type)
	}
	carry(p, op, 1, func(v []T) {
		follows := true
		if len(op.Args) == 2 {
			follows = bitstream.Delta(p.s, &v[0], parse[T](p.t, op.Args[1]))
		} else if (op.Op == "delta" || op.Op == "compressed_delta") && op.Type != "bool" {
			p.s.Bool(&follows)
		}
		if follows {
			field(&v[0])
		}
	})
}

// carry passes op's first n arguments to field when writing. When reading it
// passes zeros, and compares what they become.
func carry[T any](p replay, op vectorOp, n int, field func([]T)) {
	values := make([]T, n)
	if !p.s.Reading() {
		for i := range values {
			values[i] = parse[T](p.t, op.Args[i])
		}
		field(values)
		return
	}
	field(values)
	want := op.Read
	if want == nil {
		want = op.Args
	}
	for i, v := range values {
		if got := spell(v); got != want[i] {
			p.t.Errorf("%s %s %v: value %d read as %s, want %s", op.Op, op.Type, op.Args, i, got, want[i])
		}
	}
}

func parse[T any](t *testing.T, text string) (v T) {
	var err error
	switch v := any(&v).(type) {
	case *bool:
		*v, err = strconv.ParseBool(text)
	case *float32:
		*v = math.Float32frombits(binary.BigEndian.Uint32(unhex(t, text)))
	case *float64:
		*v = math.Float64frombits(binary.BigEndian.Uint64(unhex(t, text)))
	case *string:
		*v = string(unhex(t, text))
	case *[]byte:
		*v = unhex(t, text)
	case *netip.AddrPort:
		*v, err = netip.ParseAddrPort(text)
	default:
		_, err = fmt.Sscanf(text, "%d", v)
	}
	if err != nil {
		t.Fatalf("argument %q: %v", text, err)
	}
	return v
}

func spell(v any) string {
	switch v := v.(type) {
	case bool:
		return map[bool]string{false: "0", true: "1"}[v]
	case float32:
		return fmt.Sprintf("%08x", math.Float32bits(v))
	case float64:
		return fmt.Sprintf("%016x", math.Float64bits(v))
	case string:
		return hex.EncodeToString([]byte(v))
	case []byte:
		return hex.EncodeToString(v)
	}
	return fmt.Sprint(v)
}
