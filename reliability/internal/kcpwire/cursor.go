package kcpwire

import (
	"encoding/binary"
	"math"
)

// A cursor reads big-endian fields. Once one is missing, bad is set and all later ones are zero.
type cursor struct {
	rest []byte
	bad  bool
}

func (c *cursor) fail() { c.rest, c.bad = nil, true }

func (c *cursor) bytes(n int) []byte {
	if n > len(c.rest) {
		c.fail()
		return nil
	}
	taken := c.rest[:n:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) uint(size int) (v uint64) {
	for _, b := range c.bytes(size) {
		v = v<<8 | uint64(b)
	}
	return v
}

func (c *cursor) byte() byte { return byte(c.uint(1)) }

func (c *cursor) varint() int {
	v, n := binary.Uvarint(c.rest)
	if n <= 0 || v > math.MaxInt32 {
		c.fail()
		return 0
	}
	c.rest = c.rest[n:]
	return int(v)
}

func appendUint16(dst []byte, v uint64) []byte { return binary.BigEndian.AppendUint16(dst, uint16(v)) }

func appendUint24(dst []byte, v uint32) []byte { return append(dst, byte(v>>16), byte(v>>8), byte(v)) }

func appendVarint(dst []byte, v int) []byte { return binary.AppendUvarint(dst, uint64(v)) }
