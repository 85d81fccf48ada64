package snapshot_test

import (
	"fmt"
	"log"

	"github.com/rakwire/rakwire/peer/snapshot"
)

func Example() {
	const snapshotID, ackID = 134, 135
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}

	world, err := snapshot.NewWorld(snapshotID, ackID, snapshot.Config{Nearest: 2})
	check(err)
	sender := world.NewSender()                         // on the server, one for each client
	receiver := snapshot.NewReceiver(snapshotID, ackID) // on the client

	for _, entities := range [][]snapshot.Entity{
		{{ID: 1, X: 1}, {ID: 2, X: 2}, {ID: 3, X: 30}},
		{{ID: 1, X: 1.234}, {ID: 2, X: 2}, {ID: 3, X: 30}},
		{{ID: 1, X: 1.234}, {ID: 2, X: 2}, {ID: 3, X: 29}},
		{{ID: 1, X: 1.234}, {ID: 3, X: 29}},
	} {
		check(world.Update(entities))
		msg, err := sender.Append(nil, 0, 0, 0) // the client stands at the origin
		check(err)
		if len(msg) == 0 {
			fmt.Println("nothing to send")
			continue
		}

		changes, err := receiver.Apply(msg)
		check(err)
		fmt.Printf("%+v\n", changes)
		check(sender.Ack(receiver.AppendAck(nil)))
	}
	// Output:
	// {Joined:[{ID:1 X:1 Y:0 Z:0} {ID:2 X:2 Y:0 Z:0}] Moved:[] Left:[]}
	// {Joined:[] Moved:[{ID:1 X:1.23 Y:0 Z:0}] Left:[]}
	// nothing to send
	// {Joined:[{ID:3 X:29 Y:0 Z:0}] Moved:[] Left:[2]}
}
