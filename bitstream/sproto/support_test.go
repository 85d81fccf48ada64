package sproto_test

import (
	"bytes"
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"github.com/rakwire/rakwire/bitstream/sproto"
)

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func mustParse(t testing.TB, text string) *sproto.Schema {
	t.Helper()
	return must(sproto.Parse([]byte(text)))(t)
}

func mustAppend(t testing.TB, m sproto.Message) []byte {
	t.Helper()
	return must(sproto.Append(nil, m))(t)
}

func unhex(t testing.TB, spaced string) []byte {
	t.Helper()
	return must(hex.AppendDecode([]byte{}, []byte(strings.Join(strings.Fields(spaced), ""))))(t)
}

func wantBytes(t testing.TB, what string, got []byte, wantHex string) {
	t.Helper()
	if want := unhex(t, wantHex); !bytes.Equal(got, want) {
		t.Errorf("%s:\n got %x\nwant %x", what, got, want)
	}
}

func padded(raw []byte) []byte {
	return slices.Concat(raw, make([]byte, -len(raw)&7))
}
