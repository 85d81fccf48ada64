package bitstream_test

import (
	"testing"

	"github.com/rakwire/rakwire/bitstream"
)

func TestMessageHeader(t *testing.T) {
	for _, c := range []struct {
		hex            string
		id             byte
		ms             uint64
		hasID, hasTime bool
	}{
		{hex: ""},
		{hex: "86", id: 134, hasID: true},
		{hex: "86000000000001e240fd", id: 134, hasID: true},
		{hex: "1b000000000001e2"},
		{hex: "1b000000000001e240", ms: 123456, hasTime: true},
		{hex: "1b000000000001e240fd", id: 253, hasID: true, ms: 123456, hasTime: true},
	} {
		if id, ok := bitstream.MessageID(unhex(t, c.hex)); id != c.id || ok != c.hasID {
			t.Errorf("MessageID(%s) = %d, %v", c.hex, id, ok)
		}
		if ms, ok := bitstream.Timestamp(unhex(t, c.hex)); ms != c.ms || ok != c.hasTime {
			t.Errorf("Timestamp(%s) = %d, %v", c.hex, ms, ok)
		}
	}
}
