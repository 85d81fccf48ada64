package sproto_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/rakwire/rakwire/bitstream/sproto"
)

func TestPacking(t *testing.T) {
	const full, six, five = "0102030405060708", "0102030405060000", "0102030405000000"
	for raw, packed := range map[string]string{
		"":                              "",
		"0000000000000000 000900":       "00 0209",
		six:                             "3f 010203040506",
		full + six + five:               "ff01" + full + six + "1f 0102030405",
		full + "010203040506":           "ff01" + full + six,
		strings.Repeat(full, 257):       "ffff" + strings.Repeat(full, 256) + "ff00" + full,
		strings.Repeat(full, 256) + six: "ffff" + strings.Repeat(full, 256) + "3f 010203040506",
	} {
		wantBytes(t, "packed", sproto.Pack([]byte{0xaa}, unhex(t, raw)), "aa"+packed)
		if got := must(sproto.Unpack(nil, unhex(t, packed)))(t); !bytes.Equal(got, padded(unhex(t, raw))) {
			t.Errorf("%s unpacked to %x", packed, got)
		}
	}
	for _, cut := range []string{"03 01", "ff", "ff01" + full} {
		if _, err := sproto.Unpack(nil, unhex(t, cut)); !errors.Is(err, sproto.ErrMalformed) {
			t.Errorf("%s: error %v", cut, err)
		}
	}
}

func TestPacketRoundTrip(t *testing.T) {
	header := sproto.Header{Type: sproto.Some[int64](3), Session: sproto.Some[int64](0)}
	packet := must(sproto.AppendPacket([]byte{0xaa}, &header, &move{Y: sproto.Some[int64](1)}))(t)
	wantBytes(t, "packet", packet, "aa 55 02080202 05 0104")

	var gotHeader sproto.Header
	got := move{X: sproto.Some[int64](99)}
	must(sproto.Decode(must(sproto.OpenPacket(nil, packet[1:], &gotHeader))(t), &got))(t)
	if gotHeader != header || got != (move{Y: sproto.Some[int64](1)}) {
		t.Errorf("got %+v and %+v", gotHeader, got)
	}
}

func TestHeaderAloneHasABodyWithNoFields(t *testing.T) {
	// With ud the header fills its group, and no padding stands in for the body.
	packet := sproto.Pack(nil, unhex(t, "0300 0800 0400 0400"))
	got := move{X: sproto.Some[int64](99)}
	must(sproto.Decode(must(sproto.OpenPacket(nil, packet, new(sproto.Header)))(t), &got))(t)
	if got != (move{}) {
		t.Errorf("got %+v", got)
	}
}

func TestPacketWithoutAUsableHeader(t *testing.T) {
	for _, packet := range []string{"", "00", "07"} {
		if _, err := sproto.OpenPacket(nil, unhex(t, packet), new(sproto.Header)); !errors.Is(err, sproto.ErrMalformed) {
			t.Errorf("%q: error %v", packet, err)
		}
	}
}

func TestSessions(t *testing.T) {
	var sessions sproto.Sessions
	for i := range int64(4096) {
		if h := must(sessions.Open(i % 7))(t); h != (sproto.Header{Type: sproto.Some(i % 7), Session: sproto.Some(i + 1)}) {
			t.Fatalf("request %d has header %+v", i, h)
		}
	}
	_, err := sessions.Open(1)
	wantLimit(t, "one session too many", err)
	if protocol := must(sessions.Close(4))(t); protocol != 3 {
		t.Errorf("session 4 was for protocol %d", protocol)
	}
	if _, err := sessions.Close(4); !errors.Is(err, sproto.ErrMalformed) {
		t.Errorf("a second reply: error %v", err)
	}
	if h := must(sessions.Open(1))(t); h.Session.Value != 4097 {
		t.Errorf("session %d came next", h.Session.Value)
	}
}

func TestFramesSurviveCutsAndJoins(t *testing.T) {
	packets := [][]byte{{1, 2, 3}, {}, bytes.Repeat([]byte{7}, 65535), {4}}
	var stream []byte
	for _, packet := range packets {
		stream = must(sproto.AppendFrame(stream, packet))(t)
	}
	wantBytes(t, "start", stream[:10], "0003 010203 0000 ffff 07")
	for _, r := range []io.Reader{iotest.DataErrReader(bytes.NewReader(stream)), iotest.OneByteReader(bytes.NewReader(stream))} {
		var got []byte
		for _, want := range packets {
			if got = must(sproto.ReadFrame(r, got))(t); !bytes.Equal(got, want) {
				t.Fatalf("read %d bytes, want %d", len(got), len(want))
			}
		}
		if _, err := sproto.ReadFrame(r, got); !errors.Is(err, io.EOF) {
			t.Errorf("at the end: error %v", err)
		}
	}
	for cut := 1; cut < 5; cut++ {
		if _, err := sproto.ReadFrame(bytes.NewReader(stream[:cut]), nil); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("cut at %d: error %v", cut, err)
		}
	}
	_, err := sproto.AppendFrame(nil, make([]byte, 65536))
	wantLimit(t, "framing", err)
}

func BenchmarkMovePacket(b *testing.B) {
	header, m := sproto.Header{Type: sproto.Some[int64](3)}, move{Y: sproto.Some[int64](-2250)}
	packet, buf := make([]byte, 0, 128), make([]byte, 128)
	b.ReportAllocs()
	for i := int64(0); b.Loop(); i++ {
		m.X = sproto.Some(i % 60000)
		packet, appendErr := sproto.AppendPacket(packet, &header, &m)
		body, openErr := sproto.OpenPacket(buf, packet, &header)
		_, decodeErr := sproto.Decode(body, &m)
		if err := errors.Join(appendErr, openErr, decodeErr); err != nil {
			b.Fatal(err)
		}
	}
}
