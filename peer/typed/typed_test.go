package typed_test

import (
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rakwire/rakwire/bitstream"
	"github.com/rakwire/rakwire/bitstream/sproto"
	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/peer/simnet"
	"github.com/rakwire/rakwire/peer/typed"
)

type name struct{ Text sproto.Optional[string] }

func (m *name) SerializeSproto(s *sproto.Stream) { s.String(0, &m.Text) }

var rename = typed.Message[name]{ID: 141, Codec: typed.Sproto[name]()}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func TestBytes(t *testing.T) {
	msg := must(rename.Append(must(turn.Append(nil, &Turn{Heading: 270})), &name{sproto.Some("hi")}))
	if got := hex.EncodeToString(msg); got != "8c0e80"+"8d110102036869" {
		t.Fatalf("got %s", got)
	}
}

func TestConnectionOutlivesMessagesThatDoNotDecode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := simnet.New(simnet.Config{Seed: 1, Delay: 10 * time.Millisecond, Loss: 0.1})
		server := must(peer.ListenOn(must(network.Listen("10.0.0.1:8011")), peer.Config{}))
		defer server.Close()
		client := must(peer.DialOn(t.Context(), must(network.Listen("10.0.0.2:0")), server.LocalAddr(), peer.Config{}))
		defer client.Close()
		time.Sleep(time.Second)

		var got []any
		var failures []error
		router := typed.Router{OnUndecoded: func(_ peer.Event, err error) { failures = append(failures, err) }}
		check(turn.Handle(&router, func(_ peer.Event, m *Turn) { got = append(got, *m) }))
		check(rename.Handle(&router, func(_ peer.Event, m *name) { got = append(got, m.Text.Value) }))

		check(turn.Send(server.Broadcast, &Turn{Heading: 1}, peer.Options{}))
		for _, raw := range []string{"8c", "8cffff", "8d11", "1b00000000000003e8" + "8c0e80"} {
			check(server.Broadcast(must(hex.DecodeString(raw)), peer.Options{}))
		}
		long := strings.Repeat("n", 100_000)
		check(rename.Send(server.Conns()[0].Send, &name{sproto.Some(long)}, peer.Options{}))
		time.Sleep(10 * time.Second)
		router.Dispatch(client.Poll())

		if !slices.Equal(got, []any{Turn{1}, Turn{270}, long}) || router.Undecoded() != 3 || len(failures) != 3 {
			t.Fatalf("got %.20v, with %d undecoded: %v", got, router.Undecoded(), failures)
		}
		for i, want := range []error{bitstream.ErrTruncated, bitstream.ErrRange, sproto.ErrMalformed} {
			if !errors.Is(failures[i], want) || !strings.Contains(failures[i].Error(), "message ID 14") {
				t.Errorf("the report is %q, want %q", failures[i], want)
			}
		}
	})
}

func TestMistakesAreErrors(t *testing.T) {
	var router typed.Router
	ignore := func(peer.Event, *Turn) {}
	check(turn.Handle(&router, ignore))
	unsent := func([]byte, peer.Options) error { return errors.New("it was sent") }
	for want, err := range map[string]error{
		"already has": turn.Handle(&router, ignore),
		"timestamp":   typed.Message[Turn]{ID: 27, Codec: turn.Codec}.Handle(&router, ignore),
		"no codec":    typed.Message[Turn]{ID: 150}.Send(unsent, &Turn{}, peer.Options{}),
		"is nil":      rename.Handle(&router, nil),
		"encoding":    turn.Send(unsent, &Turn{Heading: 360}, peer.Options{}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzDispatch(f *testing.F) {
	f.Add(must(turn.Append([]byte{27, 0, 0, 0, 0, 0, 0, 0, 0}, &Turn{Heading: 359})))
	f.Add(must(rename.Append(nil, &name{sproto.Some("hi")})))
	f.Fuzz(func(t *testing.T, msg []byte) {
		var router typed.Router
		var calls uint64
		router.OnMessage = func(peer.Event) { calls++ }
		check(turn.Handle(&router, func(peer.Event, *Turn) { calls++ }))
		check(rename.Handle(&router, func(peer.Event, *name) { calls++ }))
		router.Dispatch([]peer.Event{{Kind: peer.Message, Data: msg}})
		if calls+router.Undecoded() != 1 {
			t.Fatalf("%x was handled %d times and counted %d times", msg, calls, router.Undecoded())
		}
	})
}
