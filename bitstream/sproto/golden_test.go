package sproto_test

import (
	"bytes"
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/rakwire/rakwire/bitstream/sproto"
)

const chestSchema = `
.Chest {
    .Gem { colour 0 : string  carats 1 : integer }
    gold 0 : integer
    locked 1 : boolean
    label 2 : string
    seal 3 : binary
    weight 4 : double
    price 5 : integer(2)
    rolls 6 : *integer
    traps 7 : *boolean
    notes 8 : *string
    keys 9 : *binary
    odds 10 : *double
    bids 11 : *integer(1)
    inner 12 : Chest
    loose 13 : *Gem
    by_carats 14 : *Gem(carats)
    by_colour 15 : *Gem()
    last 32766 : integer
}`

type fields = map[string]any

// The bytes are worked out from the format's rules, not taken from the encoder.
var golden = []struct {
	fields fields
	hex    string
}{
	{fields{}, "0000"},
	{fields{"gold": int64(0), "locked": false}, "0200 0200 0200"},
	{fields{"gold": int64(32766), "locked": true}, "0200 feff 0400"},
	{fields{"gold": int64(32767)}, "0100 0000 04000000 ff7f0000"},
	{fields{"gold": int64(-2)}, "0100 0000 04000000 feffffff"},
	{fields{"gold": int64(1 << 31)}, "0100 0000 08000000 0000008000000000"},
	{fields{"label": "oak", "seal": []byte{}}, "0300 0300 0000 0000 03000000 6f616b 00000000"},
	{fields{"weight": 1.5, "price": 0.07}, "0300 0700 0000 1000 08000000 000000000000f83f"},
	{fields{"rolls": []int64{6, -1}}, "0200 0b00 0000 09000000 04 06000000 ffffffff"},
	{fields{"rolls": []int64{-1, 1 << 32}}, "0200 0b00 0000 11000000 08 ffffffffffffffff 0000000001000000"},
	{fields{"rolls": []int64{}, "traps": []bool{true, false}}, "0300 0b00 0000 0000 00000000 02000000 0100"},
	{fields{"notes": []string{"a", ""}, "keys": [][]byte{{9}}}, "0300 0f00 0000 0000 09000000 0100000061 00000000 05000000 0100000009"},
	{fields{"odds": []float64{0}, "bids": []float64{2.5}}, "0300 1300 0000 0000 09000000 08 0000000000000000 05000000 04 19000000"},
	{fields{"inner": fields{"gold": int64(1)}, "loose": []fields{{}}}, "0300 1700 0000 0000 04000000 01000400 06000000 02000000 0000"},
	{fields{"by_carats": []fields{{"carats": int64(1)}, {"carats": int64(2)}}}, "0200 1b00 0000 14000000 06000000 020001000400 06000000 020001000600"},
	{fields{"by_colour": []fields{{"colour": "r", "carats": int64(3)}}}, "0200 1d00 0000 0f000000 0b000000 0200 0000 0800 0100000072"},
	{fields{"last": int64(1)}, "0200 fbff 0400"},
}

func chest(t testing.TB, f fields) *sproto.Value {
	return &sproto.Value{Type: mustParse(t, chestSchema).Type("Chest"), Fields: f}
}

func TestGoldenBytes(t *testing.T) {
	reused := chest(t, nil)
	for _, g := range golden {
		wantBytes(t, "encoded", must(sproto.Append([]byte{0xaa}, chest(t, g.fields)))(t), "aa"+g.hex)
		data := unhex(t, g.hex+"5555")
		n := must(sproto.Decode(data, reused))(t)
		clear(data)
		if n != len(data)-2 || !reflect.DeepEqual(reused.Fields, g.fields) {
			t.Errorf("%s decoded as %v in %d bytes", g.hex, reused.Fields, n)
		}
	}
}

func TestEveryCutIsRefusedEvenInUnknownFields(t *testing.T) {
	older := &sproto.Value{Type: mustParse(t, ".Chest { locked 1 : boolean }").Type("Chest")}
	for _, m := range []sproto.Message{chest(t, nil), older} {
		for _, g := range golden {
			data := unhex(t, g.hex)
			if n := must(sproto.Decode(data, m))(t); n != len(data) {
				t.Errorf("%x: consumed %d", data, n)
			}
			for cut := range data {
				if _, err := sproto.Decode(data[:cut], m); !errors.Is(err, sproto.ErrMalformed) {
					t.Errorf("%x: error %v", data[:cut], err)
				}
			}
		}
	}
}

func TestMalformedInput(t *testing.T) {
	for name, data := range map[string]string{
		"integer of 3 bytes":       "0100 0000 03000000 010203",
		"length beyond int32":      "0100 0000 fcffffff 01020304",
		"boolean in a block":       "0200 0100 0000 00000000",
		"inline string":            "0200 0300 0400",
		"double of 4 bytes":        "0200 0700 0000 04000000 0000803f",
		"array width 0":            "0200 0b00 0000 01000000 00",
		"ragged array":             "0200 0b00 0000 04000000 04010203",
		"doubles of 4 bytes":       "0200 1300 0000 05000000 040000803f",
		"element beyond its array": "0200 0f00 0000 04000000 01000000 61",
		"spare nested byte":        "0200 1700 0000 03000000 000000",
		"entry without key":        "0200 1b00 0000 06000000 02000000 0000",
		"entry without value":      "0200 1d00 0000 0c000000 08000000 0100 0000 00000000",
	} {
		if _, err := sproto.Decode(unhex(t, data), chest(t, nil)); !errors.Is(err, sproto.ErrMalformed) {
			t.Errorf("%s: error %v", name, err)
		}
	}
}

func TestMapsAreSortedAndKeepTheLastOfAKey(t *testing.T) {
	a, b, newA := fields{"colour": "a", "carats": int64(1)}, fields{"colour": "b", "carats": int64(2)}, fields{"colour": "a", "carats": int64(3)}
	given := []fields{b, a, newA}
	got := mustAppend(t, chest(t, fields{"by_colour": given}))
	if want := mustAppend(t, chest(t, fields{"by_colour": []fields{newA, b}})); !bytes.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
	if !reflect.DeepEqual(given, []fields{b, a, newA}) {
		t.Errorf("the caller's entries became %v", given)
	}
}

func TestFixedPointRoundsHalvesAwayFromZero(t *testing.T) {
	wantBytes(t, "bids", mustAppend(t, chest(t, fields{"bids": []float64{0.75, -0.75}})), "0200 1500 0000 09000000 04 08000000 f8ffffff")
}

type messageFunc func(*sproto.Stream)

func (f messageFunc) SerializeSproto(s *sproto.Stream) { f(s) }

func TestValuesWithoutAnEncoding(t *testing.T) {
	var whole sproto.Optional[int64]
	var fixed sproto.Optional[float64]
	for want, m := range map[string]sproto.Message{
		"NaN does not fit":     chest(t, fields{"price": math.NaN()}),
		"1e+18 does not fit":   chest(t, fields{"bids": []float64{1e18}}),
		"takes int64, not int": chest(t, fields{"gold": 1}),
		`no field "silver"`:    chest(t, fields{"silver": int64(1)}),
		"lacks its key":        chest(t, fields{"by_carats": []fields{{}}}),
		"no Type":              &sproto.Value{},
		"without a session":    &sproto.Header{},
		"but 1 comes next":     messageFunc(func(s *sproto.Stream) { s.Integer(1, &whole); s.Integer(1, &whole) }),
		"but 32767 comes next": messageFunc(func(s *sproto.Stream) { s.Integer(32767, &whole) }),
		"10 decimals":          messageFunc(func(s *sproto.Stream) { s.Fixed(0, &fixed, 10) }),
	} {
		out, err := sproto.Append([]byte("kept"), m)
		if !errors.Is(err, sproto.ErrValue) || !strings.Contains(err.Error(), want) || string(out) != "kept" {
			t.Errorf("got %q with error %v, want %q", out, err, want)
		}
	}
}
