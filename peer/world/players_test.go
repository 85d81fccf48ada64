package world_test

import (
	"encoding/hex"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/peer/snapshot"
	"github.com/rakwire/rakwire/peer/world"
)

func (p *player) move(x, y, z int32) {
	if err := world.SendMove(p.Client, world.Point{X: x, Y: y, Z: z}); err != nil {
		panic(err)
	}
}

func (s seen) only(x, y, z float32) bool {
	for id, e := range s.players {
		return len(s.players) == 1 && e == snapshot.Entity{ID: id, X: x, Y: y, Z: z}
	}
	return false
}

func TestPlayersSeeEachOtherThroughLoss(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, 0.2, world.Config{})
		walker, stander, onlooker := s.join(), s.join(), s.join()
		stander.move(7_999_999, -1, -8_000_000)
		for i := range int32(201) {
			walker.move(i*499, 1, 0) // just under the top speed
			time.Sleep(50 * time.Millisecond)
		}
		if got := stander.after(5 * time.Second); !got.only(99.8, 0.001, 0) {
			t.Errorf("the stander sees %v", got.players)
		}
		if got := walker.after(0); !got.only(7999.999, -0.001, -8000) || len(got.corrected) > 0 {
			t.Errorf("the walker sees %v, and was corrected to %v", got.players, got.corrected)
		}
		walker.Close()
		if got := onlooker.after(5 * time.Second); !got.only(7999.999, -0.001, -8000) {
			t.Errorf("after the walker left, the onlooker sees %v", got.players)
		}
		stander.Close()
		if got := onlooker.after(5 * time.Second); got.inView != 0 {
			t.Errorf("in an empty world the onlooker sees %v", got.players)
		}
	})
}

func TestRefusedMovesAreCorrectedAndNotPassedOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, 0, world.Config{})
		cheat, onlooker := s.join(), s.join()
		cheat.move(0, 8_000_001, 0)
		if got := onlooker.after(time.Second); got.inView != 0 {
			t.Errorf("a first move out of bounds made a player: %v", got.players)
		}
		for _, x := range []int32{100_000, 120_001, -1 << 31, 119_000} {
			cheat.move(x, 0, 0)
			time.Sleep(time.Minute) // saves up no more than 20 units
		}
		want := []world.Point{{}, {X: 100_000}, {X: 100_000}}
		if got := cheat.after(0).corrected; !slices.Equal(got, want) || !onlooker.after(0).only(119, 0, 0) {
			t.Errorf("the corrections are %v, and the onlooker sees %v", got, onlooker.after(0).players)
		}

		// Many small steps gain nothing over one large one.
		for i := range int32(1000) {
			cheat.move(119_000+i*100, 0, 0)
			time.Sleep(time.Millisecond)
		}
		for _, e := range onlooker.after(time.Second).players {
			if e.X < 139 || e.X > 150 {
				t.Errorf("a second at 100 units a second led from 119 to %v", e.X)
			}
		}
	})
}

func TestAPlayerSeesTheNearestHundred(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, 0, world.Config{Bots: 150})
		far, neighbour, onlooker := s.join(), s.join(), s.join()
		far.move(500_000, 0, 0)
		neighbour.move(501_000, 0, 0)
		if got := far.after(2 * time.Second); got.inView != 100 || !got.only(501, 0, 0) {
			t.Errorf("the far player sees %d entities, with the players %v", got.inView, got.players)
		}
		if got := onlooker.after(0); got.inView != 100 || len(got.players) > 0 {
			t.Errorf("from the origin %d entities are seen, with the players %v", got.inView, got.players)
		}
	})
}

// bare returns a client that acknowledges no snapshot, and a function that takes its messages with an ID.
func (s *stage) bare() (*peer.Client, func(id byte) []string) {
	client := must(peer.DialOn(s.t.Context(), must(s.network.Listen("10.0.0.3:0")), s.server.LocalAddr(), peer.Config{}))
	s.t.Cleanup(func() { client.Close() })
	return client, func(id byte) (messages []string) {
		for _, e := range client.Poll() {
			if e.Kind == peer.Message && e.Data[0] == id {
				messages = append(messages, hex.EncodeToString(e.Data))
			}
		}
		return messages
	}
}

func TestMoveAndCorrectionBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, 0, world.Config{})
		client, take := s.bare()
		onlooker := s.join()
		for _, move := range []string{"88000005dc00000000fffff736", "8800", "887fffffff0000000000000000"} {
			if err := client.Send(must(hex.DecodeString(move)), peer.Options{}); err != nil {
				t.Fatal(err)
			}
		}
		if got := onlooker.after(time.Second); !got.only(1.5, 0, -2.25) {
			t.Errorf("the onlooker sees %v", got.players)
		}
		if got := take(137); !slices.Equal(got, []string{"89000005dc00000000fffff736"}) {
			t.Errorf("the corrections are %v", got)
		}
	})
}

func TestClientThatNeverAcknowledgesIsSpared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, 0, world.Config{})
		_, take := s.bare()
		p := s.join()
		p.move(1, 2, 3)
		time.Sleep(10 * time.Second)
		if got := len(take(134)); got < 10 || got > 16 {
			t.Errorf("300 ticks brought %d snapshots", got)
		}
		p.Close()
		time.Sleep(5 * time.Second)
		take(134)
		time.Sleep(10 * time.Second)
		if got := take(134); len(got) > 0 {
			t.Errorf("an empty world still sends %v", got)
		}
	})
}
