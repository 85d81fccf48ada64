package bitstream_test

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/rakwire/rakwire/bitstream"
)

// naive is the reference: the format one bit at a time, on a string of 0s and
// 1s. It shares nothing with the package but the Huffman codes.
type naive struct {
	bits   string
	pos    int
	failed bool
}

// bitsOf spells the first n bits of data.
func bitsOf(data []byte, n int) string {
	var text strings.Builder
	for _, b := range data {
		fmt.Fprintf(&text, "%08b", b)
	}
	return text.String()[:n]
}

func (m *naive) put(v uint64, n int) {
	for i := n - 1; i >= 0; i-- {
		m.bits += string('0' + rune(v>>i&1))
	}
}

func (m *naive) get(n int) (v uint64) {
	for range n {
		if m.pos == len(m.bits) {
			m.failed = true
			return 0
		}
		v = v<<1 | uint64(m.bits[m.pos]-'0')
		m.pos++
	}
	return v
}

func (m *naive) putAlign() {
	for len(m.bits)%8 != 0 {
		m.put(0, 1)
	}
}

func (m *naive) getAlign() {
	for m.pos%8 != 0 && m.pos < len(m.bits) {
		m.pos++
	}
}

func (m *naive) putBytes(v string) { m.bits += bitsOf([]byte(v), len(v)*8) }

func (m *naive) getBytes(size uint64) string {
	var v []byte
	for ; size > 0 && !m.failed; size-- {
		v = append(v, byte(m.get(8)))
	}
	return string(v)
}

func (m *naive) putCompressed(v uint64, size int) {
	left := binary.BigEndian.AppendUint64(nil, v)[8-size:]
	for len(left) > 1 && left[len(left)-1] == 0 {
		m.put(1, 1)
		left = left[:len(left)-1]
	}
	if len(left) == 1 && left[0] < 16 {
		m.put(1, 1)
		m.put(uint64(left[0]), 4)
		return
	}
	m.put(0, 1)
	m.putBytes(string(left))
}

func (m *naive) getCompressed(size int) uint64 {
	for left := size; left > 0; left-- {
		if m.get(1) == 0 {
			return m.get(8*left) << (8 * (size - left))
		}
	}
	return m.get(4) << (8 * (size - 1))
}

func (m *naive) putOffset(v, span uint64) {
	for done, n := 0, bits.Len64(span); done < n; done += 8 {
		m.put(v>>done, min(8, n-done))
	}
}

func (m *naive) getOffset(span uint64) (v uint64) {
	for done, n := 0, bits.Len64(span); done < n; done += 8 {
		v |= m.get(min(8, n-done)) << done
	}
	m.failed = m.failed || v > span
	return v
}

func (m *naive) putUvarint(v uint64) { m.putBytes(string(binary.AppendUvarint(nil, v))) }

func (m *naive) getUvarint() uint64 {
	groups := []byte{byte(m.get(8))}
	for groups[len(groups)-1] >= 0x80 {
		groups = append(groups, byte(m.get(8)))
	}
	v, _ := binary.Uvarint(groups)
	m.failed = m.failed || !slices.Equal(groups, binary.AppendUvarint(nil, v))
	return v
}

func (m *naive) putHuffman(v string) {
	var codes string
	for _, b := range []byte(v) {
		codes += bitstream.HuffmanCodeOf(b)
	}
	codes += bitstream.HuffmanCodeOf(0)[:(8-len(codes)%8)%8]
	m.putCompressed(uint64(len(codes)), 4)
	m.bits += codes
}

var byteOfCode = func() map[string]byte {
	table := map[string]byte{}
	for b := range 256 {
		table[bitstream.HuffmanCodeOf(byte(b))] = byte(b)
	}
	return table
}()

func (m *naive) getHuffman() string {
	var v []byte
	code := ""
	for left := m.getCompressed(4); left > 0 && !m.failed; left-- {
		code += string('0' + rune(m.get(1)))
		if b, whole := byteOfCode[code]; whole {
			v, code = append(v, b), ""
		}
	}
	return string(v)
}
