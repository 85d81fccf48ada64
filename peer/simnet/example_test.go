package simnet_test

import (
	"fmt"
	"log"
	"time"

	"github.com/rakwire/rakwire/peer/simnet"
)

func Example() {
	network := simnet.New(simnet.Config{Seed: 7, Delay: 5 * time.Millisecond, Loss: 0.2})
	server, err := network.Listen("10.0.0.1:8011")
	if err != nil {
		log.Fatal(err)
	}
	client, err := network.Listen("10.0.0.2:0")
	if err != nil {
		log.Fatal(err)
	}

	for range 100 {
		if _, err := client.WriteTo([]byte("hello"), server.LocalAddr()); err != nil {
			log.Fatal(err)
		}
	}
	buffer := make([]byte, 1500)
	n, from, err := server.ReadFrom(buffer)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s from %v\n", buffer[:n], from)
	fmt.Println(client.Stats().Dropped, "of 100 lost")

	client.Close()
	server.Close()
	// Output:
	// hello from 10.0.0.2:49152
	// 19 of 100 lost
}
