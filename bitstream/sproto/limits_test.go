package sproto_test

import (
	"encoding/binary"
	"errors"
	"strings"
	"testing"

	"github.com/rakwire/rakwire/bitstream/sproto"
)

func wantLimit(t *testing.T, what string, err error) {
	t.Helper()
	if !errors.Is(err, sproto.ErrLimit) {
		t.Errorf("%s: error %v, want ErrLimit", what, err)
	}
}

func TestDepthLimit(t *testing.T) {
	deepest := fields{}
	for range sproto.MaxDepth - 1 {
		deepest = fields{"inner": deepest}
	}
	data := mustAppend(t, chest(t, deepest))
	must(sproto.Decode(data, chest(t, nil)))(t)

	_, err := sproto.Append(nil, chest(t, fields{"inner": deepest}))
	wantLimit(t, "writing", err)
	wrapper := binary.LittleEndian.AppendUint32(unhex(t, "0200 1700 0000"), uint32(len(data)))
	_, err = sproto.Decode(append(wrapper, data...), chest(t, nil))
	wantLimit(t, "reading", err)
}

func TestSizeLimit(t *testing.T) {
	const overhead = 10
	largest := chest(t, fields{"label": strings.Repeat("x", sproto.MaxSize-overhead)})
	data := must(sproto.Unpack(nil, sproto.Pack(nil, mustAppend(t, largest))))(t)
	if n := must(sproto.Decode(data, chest(t, nil)))(t); n != sproto.MaxSize {
		t.Fatalf("the largest message has %d bytes", n)
	}

	_, err := sproto.Append(nil, chest(t, fields{"label": strings.Repeat("x", sproto.MaxSize-overhead+1)}))
	wantLimit(t, "writing", err)
	_, err = sproto.Decode(append(data, 0), chest(t, nil))
	wantLimit(t, "reading", err)
	_, err = sproto.AppendPacket(nil, &sproto.Header{Type: sproto.Some[int64](1)}, largest)
	wantLimit(t, "adding a header", err)
	_, err = sproto.Unpack(nil, make([]byte, sproto.MaxSize/8+1))
	wantLimit(t, "unpacking", err)
}

func TestSchemaLimits(t *testing.T) {
	nest := func(depth int) string { return strings.Repeat(".A {", depth) + strings.Repeat("}", depth) }
	mustParse(t, nest(sproto.MaxDepth))
	mustParse(t, "."+strings.Repeat("n", 255)+" {}")
	for text, want := range map[string]string{
		nest(sproto.MaxDepth + 1):                                 "nested more than 64",
		"." + strings.Repeat("n", 254) + " { .B {} }":             "longer than 255",
		".A { a 0 : " + strings.Repeat("n.", 1000) + "n }":        "longer than 255",
		".A {}" + strings.Repeat(" ", sproto.MaxSize):             "over 1048576 bytes",
		".A { a 18446744073709551617 : integer }":                 "from 0 to 32766",
		".A { a 0 : integer(" + strings.Repeat("9", 1000) + ") }": "from 0 to 9",
	} {
		if _, err := sproto.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: error %v, want %q", text, err, want)
		}
	}
}
