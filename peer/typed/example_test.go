package typed_test

import (
	"context"
	"fmt"
	"log"

	"github.com/rakwire/rakwire/bitstream"
	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/peer/typed"
)

type Turn struct{ Heading int }

func (m *Turn) Serialize(s *bitstream.Stream) error {
	s.Range(&m.Heading, 0, 359)
	return s.Err()
}

var turn = typed.Message[Turn]{ID: 140, Codec: typed.BitStream[Turn]()}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func Example() {
	ctx := context.Background()
	server, err := peer.Listen(ctx, "127.0.0.1:0", peer.Config{})
	check(err)
	var router typed.Router
	check(turn.Handle(&router, func(_ peer.Event, m *Turn) {
		fmt.Println("heading", m.Heading)
		check(server.Close())
	}))

	client, err := peer.Dial(ctx, server.LocalAddr().String(), peer.Config{})
	check(err)
	check(turn.Send(client.Send, &Turn{Heading: 270}, peer.Options{}))
	check(router.Run(ctx, server))
	// Output: heading 270
}
