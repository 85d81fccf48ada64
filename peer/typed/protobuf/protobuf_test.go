package protobuf_test

import (
	"encoding/hex"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/peer/typed"
	"github.com/rakwire/rakwire/peer/typed/protobuf"
)

func TestTimestampTravelsAndABrokenOneIsCounted(t *testing.T) {
	clock := typed.Message[timestamppb.Timestamp]{ID: 140, Codec: protobuf.Codec[timestamppb.Timestamp]()}
	sent := &timestamppb.Timestamp{Seconds: 150, Nanos: 1}
	msg, err := clock.Append(nil, sent)
	if err != nil || hex.EncodeToString(msg) != "8c0896011001" {
		t.Fatalf("got %x, %v", msg, err)
	}

	var router typed.Router
	var got []*timestamppb.Timestamp
	if err := clock.Handle(&router, func(_ peer.Event, v *timestamppb.Timestamp) { got = append(got, v) }); err != nil {
		t.Fatal(err)
	}
	router.Dispatch([]peer.Event{{Kind: peer.Message, Data: msg[:3]}, {Kind: peer.Message, Data: msg}, {Kind: peer.Message, Data: msg[:1]}})
	if len(got) != 2 || !proto.Equal(got[0], sent) || got[1].GetSeconds() != 0 || router.Undecoded() != 1 {
		t.Fatalf("got %v, and %d undecoded", got, router.Undecoded())
	}
}

func TestValueWithoutAnEncodingIsAnError(t *testing.T) {
	name := typed.Message[wrapperspb.StringValue]{ID: 141, Codec: protobuf.Codec[wrapperspb.StringValue]()}
	if msg, err := name.Append([]byte{1}, wrapperspb.String("caf\xe9")); err == nil || len(msg) != 1 {
		t.Fatalf("a string that is not UTF-8 gave %x, %v", msg, err)
	}
}

func FuzzDecode(f *testing.F) {
	codec := protobuf.Codec[structpb.Value]()
	seed, err := codec.Append(nil, structpb.NewListValue(&structpb.ListValue{Values: []*structpb.Value{structpb.NewStringValue("a")}}))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second structpb.Value
		if codec.Decode(data, &first) != nil {
			return
		}
		again, err := codec.Append(nil, &first)
		if err != nil || codec.Decode(again, &second) != nil || !proto.Equal(&first, &second) {
			t.Fatalf("%x became %x, %v", data, again, err)
		}
	})
}
