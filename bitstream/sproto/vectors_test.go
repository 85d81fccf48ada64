package sproto_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/rakwire/rakwire/bitstream/sproto"
)

// vectorFile holds results recorded from cloudwu/sproto.
type vectorFile struct {
	Schemas                                   map[string]string
	Cases, Decode, RPC, Pack, Unpack, Grammar []vector
}

type vector struct {
	Name, Schema, Type, Kind, Protocol, Text string
	Encoded, Packed, Raw, Frame              string
	Header, Value, Decoded                   map[string]any
	Consumed                                 int
	Error, Accept, Optional                  bool
}

func loadVectors(t *testing.T) (file vectorFile) {
	t.Helper()
	named := os.Getenv("RAKWIRE_SPROTO_VECTORS")
	path := named
	if named == "" {
		path = filepath.Join("..", "..", "..", "shared", "sproto", "vectors.json")
	}
	data, err := os.ReadFile(path)
	if named == "" && errors.Is(err, fs.ErrNotExist) {
		t.Skipf("no %s, and RAKWIRE_SPROTO_VECTORS names no other file", path)
	}
	if err == nil {
		err = json.Unmarshal(data, &file)
	}
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestVectors(t *testing.T) {
	file := loadVectors(t)
	total := 0
	for _, list := range []struct {
		name    string
		vectors []vector
		check   func(*testing.T, vector)
	}{
		{"cases", file.Cases, checkCase},
		{"decode", file.Decode, checkDecode},
		{"rpc", file.RPC, checkRPC},
		{"pack", file.Pack, checkPack},
		{"unpack", file.Unpack, checkUnpack},
		{"grammar", file.Grammar, checkGrammar},
	} {
		total += len(list.vectors)
		for _, v := range list.vectors {
			if v.Schema != "" {
				v.Text = file.Schemas[v.Schema]
			}
			t.Run(list.name+"/"+v.Name, func(t *testing.T) { list.check(t, v) })
		}
	}
	if total == 0 {
		t.Fatal("the file holds no vectors")
	}
}

func checkCase(t *testing.T, v vector) {
	typ := mustParse(t, v.Text).Type(v.Type)
	wantBytes(t, "encoded", mustAppend(t, valueOf(t, typ, v.Value)), v.Encoded)
	checkPack(t, vector{Raw: v.Encoded, Packed: v.Packed})
	if v.Decoded != nil {
		v.Value = v.Decoded
	}
	v.Consumed = len(v.Encoded) / 2
	checkDecode(t, v)
}

func checkDecode(t *testing.T, v vector) {
	got := &sproto.Value{Type: mustParse(t, v.Text).Type(v.Type)}
	n, err := sproto.Decode(unhex(t, v.Encoded), got)
	if v.Error {
		if !errors.Is(err, sproto.ErrMalformed) && !errors.Is(err, sproto.ErrLimit) {
			t.Fatalf("decoded %v with error %v, want a refusal", got.Fields, err)
		}
		return
	}
	if err != nil || n != v.Consumed {
		t.Fatalf("consumed %d with error %v, want %d", n, err, v.Consumed)
	}
	wantValue(t, got, v.Value)
}

func wantValue(t *testing.T, got *sproto.Value, recorded map[string]any) {
	t.Helper()
	want := valueOf(t, got.Type, recorded)
	// The bytes tell 0 from -0, which DeepEqual does not.
	if !reflect.DeepEqual(got.Fields, want.Fields) || !bytes.Equal(mustAppend(t, got), mustAppend(t, want)) {
		t.Errorf("decoded %#v, want %#v", got.Fields, want.Fields)
	}
}

func checkRPC(t *testing.T, v vector) {
	schema := mustParse(t, v.Text)
	protocol := schema.Protocols[slices.IndexFunc(schema.Protocols, func(p *sproto.Protocol) bool { return p.Name == v.Protocol })]
	bodyType := protocol.Response
	if v.Kind == "request" {
		bodyType = protocol.Request
	}
	if (bodyType == nil) != (v.Value == nil) {
		t.Fatalf("body type %v for value %v", bodyType, v.Value)
	}
	header := valueOf(t, schema.Type("package"), v.Header)
	raw := mustAppend(t, header)
	var body sproto.Message
	if bodyType != nil {
		body = valueOf(t, bodyType, v.Value)
		raw = append(raw, mustAppend(t, body)...)
	}
	wantBytes(t, "encoded", raw, v.Encoded)
	packet := must(sproto.AppendPacket(nil, header, body))(t)
	wantBytes(t, "packet", packet, v.Packed)
	wantBytes(t, "frame", must(sproto.AppendFrame(nil, packet))(t), v.Frame)

	packet = must(sproto.ReadFrame(bytes.NewReader(unhex(t, v.Frame)), nil))(t)
	gotHeader := &sproto.Value{Type: header.Type}
	rest := must(sproto.OpenPacket(nil, packet, gotHeader))(t)
	wantValue(t, gotHeader, v.Header)
	if bodyType != nil {
		gotBody := &sproto.Value{Type: bodyType}
		must(sproto.Decode(rest, gotBody))(t)
		wantValue(t, gotBody, v.Value)
	}

	var usual, want sproto.Header
	must(sproto.OpenPacket(nil, packet, &usual))(t)
	want.Session.Value, want.Session.Present = header.Fields["session"].(int64)
	if v.Kind == "request" {
		want.Type = sproto.Some(int64(protocol.Number))
	}
	if usual != want {
		t.Errorf("header %+v, want %+v", usual, want)
	}
}

func checkPack(t *testing.T, v vector) {
	wantBytes(t, "packed", sproto.Pack(nil, unhex(t, v.Raw)), v.Packed)
	checkUnpack(t, vector{Packed: v.Packed, Raw: hex.EncodeToString(padded(unhex(t, v.Raw)))})
}

func checkUnpack(t *testing.T, v vector) {
	raw, err := sproto.Unpack(nil, unhex(t, v.Packed))
	if (err != nil) != v.Error {
		t.Fatalf("error %v, want one: %t", err, v.Error)
	}
	wantBytes(t, "unpacked", raw, v.Raw)
}

func checkGrammar(t *testing.T, v vector) {
	schema, err := sproto.Parse([]byte(v.Text))
	switch {
	case (schema == nil) == (err == nil):
		t.Fatalf("schema %v with error %v", schema, err)
	case v.Optional:
	case (err == nil) != v.Accept:
		t.Fatalf("error %v, want acceptance: %t", err, v.Accept)
	case v.Accept:
		wantBytes(t, "encoded", mustAppend(t, valueOf(t, schema.Type(v.Type), v.Value)), v.Encoded)
	}
}

// valueOf converts from the vectors' JSON, in which numbers and binaries are strings.
func valueOf(t *testing.T, typ *sproto.Type, recorded map[string]any) *sproto.Value {
	fields := map[string]any{}
	for _, f := range typ.Fields {
		if value, present := recorded[f.Name]; present {
			fields[f.Name] = fieldOf(t, f, value)
		}
	}
	if len(fields) != len(recorded) {
		t.Fatalf("%s lacks a field of %v", typ.Name, recorded)
	}
	return &sproto.Value{Type: typ, Fields: fields}
}

func fieldOf(t *testing.T, f *sproto.Field, value any) any {
	switch f.Kind {
	case sproto.KindInteger:
		return oneOrMany(value, func(v string) int64 { return must(strconv.ParseInt(v, 10, 64))(t) })
	case sproto.KindFixed, sproto.KindDouble:
		return oneOrMany(value, func(v string) float64 { return must(strconv.ParseFloat(v, 64))(t) })
	case sproto.KindBoolean:
		return oneOrMany(value, func(v bool) bool { return v })
	case sproto.KindString:
		return oneOrMany(value, func(v string) string { return v })
	case sproto.KindBinary:
		return oneOrMany(value, func(v string) []byte { return unhex(t, v) })
	}
	return oneOrMany(value, func(v map[string]any) map[string]any { return valueOf(t, f.Type, v).Fields })
}

func oneOrMany[From, To any](value any, convert func(From) To) any {
	list, isList := value.([]any)
	if !isList {
		return convert(value.(From))
	}
	converted := make([]To, len(list))
	for i, element := range list {
		converted[i] = convert(element.(From))
	}
	return converted
}
