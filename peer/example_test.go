package peer_test

import (
	"context"
	"fmt"
	"log"

	"github.com/rakwire/rakwire/peer"
)

func Example() {
	ctx := context.Background()
	server, err := peer.Listen(ctx, "127.0.0.1:0", peer.Config{})
	if err != nil {
		panic(err)
	}
	defer server.Close()

	client, err := peer.Dial(ctx, server.LocalAddr().String(), peer.Config{ServerKey: server.PublicKey()})
	if err != nil {
		panic(err)
	}
	if err := client.Send([]byte("hello"), peer.Options{}); err != nil {
		panic(err)
	}
	client.Conn().Close("goodbye")

	for {
		events, err := server.Wait(ctx) // a game loop would Poll once a tick
		if err != nil {
			panic(err)
		}
		for _, e := range events {
			fmt.Printf("%v %q\n", e.Kind, string(e.Data)+e.Ending.Reason)
			if e.Kind == peer.Disconnected {
				return
			}
		}
	}
	// Output:
	// connected ""
	// message "hello"
	// disconnected "goodbye"
}

func ExampleConn_Request() {
	const greetID = 140
	ctx := context.Background()
	server, err := peer.Listen(ctx, "127.0.0.1:0", peer.Config{
		Login: func(_ context.Context, l peer.Login) peer.Verdict {
			return peer.Verdict{Accept: l.Token == "sesame", UserData: "Ali"}
		},
	})
	if err != nil {
		panic(err)
	}
	defer server.Close()

	var router peer.Router
	err = router.On(greetID, func(e peer.Event) {
		if err := e.Reply(fmt.Append(nil, "welcome, ", e.Conn.UserData), peer.Options{}); err != nil {
			log.Print(err)
		}
	})
	if err != nil {
		panic(err)
	}
	go func() {
		if err := router.Run(ctx, server); err != nil {
			log.Print(err)
		}
	}()

	client, err := peer.Dial(ctx, server.LocalAddr().String(), peer.Config{Token: "sesame"})
	if err != nil {
		panic(err)
	}
	defer client.Close()
	reply, err := client.Conn().Request(ctx, []byte{greetID}, peer.Options{})
	fmt.Println(string(reply), err)
	// Output: welcome, Ali <nil>
}
