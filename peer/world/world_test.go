package world_test

import (
	"math"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/peer/simnet"
	"github.com/rakwire/rakwire/peer/world"
)

func TestOnlyTheFirstMessageAndAJumpCarryAPosition(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, 0, world.Config{Boss: world.Stand})
		early := s.join()
		time.Sleep(time.Second)
		s.place(4, 5, 6)
		time.Sleep(time.Second)
		s.place(4, 5, 6)
		late := s.join()

		got := early.after(time.Second)
		if !got.bosses[0].Moved || got.moved() != 2 || at(got.lastBoss()) != [3]float32{4, 5, 6} {
			t.Errorf("the early client saw %d positions, from %+v to %+v", got.moved(), got.bosses[0], got.lastBoss())
		}
		got = late.after(0)
		if first := got.bosses[0]; !first.Moved || at(first) != [3]float32{4, 5, 6} || got.moved() != 1 {
			t.Errorf("the newcomer saw %d positions, and first %+v", got.moved(), first)
		}
		if age := got.ages[len(got.ages)-1]; (age - delay).Abs() > 2*time.Millisecond {
			t.Errorf("a message is %v old after %v on its way", age, delay)
		}
		if got.snapshots+len(got.other) > 0 {
			t.Errorf("a world without bots sent %d snapshots and %x", got.snapshots, got.other)
		}
	})
}

func TestSlowClientSkipsStalePositionsButNotTheLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, 0.1, world.Config{Boss: world.Move, Tick: 500})
		p := s.join()
		time.Sleep(time.Second)
		s.network.DropAllFor(8 * time.Second)
		time.Sleep(5 * time.Second)
		s.place(7, 8, 9)

		got := p.after(10 * time.Second)
		if last := got.lastBoss(); last.Moved || at(last) != [3]float32{7, 8, 9} {
			t.Errorf("the client ends at %+v", last)
		}
		if s.server.Conns()[0].Stats().MessagesReplaced == 0 {
			t.Error("no message was skipped, so the client was not slow")
		}
		for i, b := range got.bosses[1:] {
			if b.Time <= got.bosses[i].Time {
				t.Fatalf("%+v came after %+v", b, got.bosses[i])
			}
		}
	})
}

// With the queue blocked, a position, a rest and a new position all wait in it.
func TestSlowClientIsNeverToldOfARestAtAPositionItMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, 0, world.Config{Boss: world.Stand, Tick: 500})
		p := s.join()
		time.Sleep(time.Second)
		s.network.DropAllFor(8 * time.Second)
		time.Sleep(5 * time.Second)
		jumped := s.server.Now()
		s.place(7, 8, 9)
		time.Sleep(100 * time.Millisecond)
		s.Steer(world.Move)

		got := p.after(10 * time.Second)
		for _, b := range got.bosses {
			if b.Time > jumped && !b.Moved && at(b) != [3]float32{7, 8, 9} {
				t.Fatalf("%d ms after its jump the boss is shown at rest in %v", b.Time-jumped, at(b))
			}
		}
		if !got.lastBoss().Moved || s.server.Conns()[0].Stats().MessagesReplaced == 0 {
			t.Errorf("the client was not slow, or ends at %+v", got.lastBoss())
		}
	})
}

func TestTicksKeepTheirSchedule(t *testing.T) {
	for _, rate := range []int{1, 30, 120} {
		synctest.Test(t, func(t *testing.T) {
			s := newStage(t, 0, world.Config{Boss: world.Move, Tick: rate})
			start := s.server.Now()
			got := s.join().after(5 * time.Second)
			if got.moved() != len(got.bosses) || len(got.bosses) < 4*rate {
				t.Errorf("at %d Hz, %d of %d messages moved", rate, got.moved(), len(got.bosses))
			}
			for _, b := range got.bosses {
				ticks := float64(b.Time-start) * float64(rate) / 1000
				if math.Abs(ticks-math.Round(ticks)) > float64(rate)/1000 {
					t.Fatalf("at %d Hz, a tick came %d ms after the start", rate, b.Time-start)
				}
			}
		})
	}
}

func TestTicksDoNotDrift(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, 0, world.Config{Tick: 7})
		time.Sleep(time.Hour)
		synctest.Wait()
		if got := s.Stats(); got.Ticks != 7*3600 || got.Overruns != 0 || got.Skipped != 0 {
			t.Fatalf("after an hour at 7 Hz: %+v", got)
		}
	})
}

func TestOverrunIsCountedAndNotCaughtUpOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, 0, world.Config{Tick: 10, OnChat: func(net.Addr, string) { time.Sleep(time.Second) }})
		start := time.Now()
		p := s.join()
		time.Sleep(time.Until(start.Add(1050 * time.Millisecond))) // between two ticks
		if err := world.Say(t.Context(), p.Client, "hold on", 0); err != nil {
			t.Fatal(err)
		}
		p.after(time.Until(start.Add(3 * time.Second)))
		if got := s.Stats(); got.Ticks != 21 || got.Overruns != 1 || got.Skipped != 9 {
			t.Fatalf("a stall of 1 s in 3 s at 10 Hz gave %+v", got)
		}
	})
}

func TestPatrolWalksRestsAndObeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, 0, world.Config{})
		p := s.join()
		got := p.after(20 * time.Second)
		if share := float64(got.moved()) / float64(len(got.bosses)); math.Abs(share-0.6) > 0.02 {
			t.Errorf("the boss walks on %.2f of the ticks", share)
		}
		s.Steer(world.Stand)
		if before, later := p.after(time.Second).moved(), p.after(10*time.Second).moved(); later != before {
			t.Errorf("a standing boss moved %d times", later-before)
		}
		s.place(math.MaxFloat32, -math.MaxFloat32, 0)
		s.Steer(world.Patrol)
		got = p.after(4 * time.Second)
		if b := got.lastBoss(); b.X*b.X != 100 || b.Y != 0 || len(got.other) > 0 {
			t.Errorf("from far away the patrol came to %+v, with %d bad messages", b, len(got.other))
		}
		if s.Place(float32(math.NaN()), 0, 0) == nil {
			t.Error("NaN was taken for a position")
		}
	})
}

func TestBotsReachClientsThroughLoss(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, 0.1, world.Config{Bots: 300})
		first, second, third := s.join(), s.join(), s.join()
		time.Sleep(time.Second)
		first.Close()
		for _, p := range []*player{second, third} {
			before, bytes := p.after(time.Second), p.Conn().Stats().BytesReceived
			got := p.after(10 * time.Second)
			if walking := (got.moves - before.moves) / (got.snapshots - before.snapshots); got.inView != 100 || walking < 10 || walking > 35 {
				t.Errorf("%d bots are in view and %d walk", got.inView, walking)
			}
			// Without acks, each snapshot would repeat the whole view in about 700 bytes.
			if perTick := (p.Conn().Stats().BytesReceived - bytes) / 300; perTick > 450 {
				t.Errorf("a tick takes %d bytes", perTick)
			}
		}
	})
}

func TestATicksMessagesShareADatagram(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newStage(t, 0, world.Config{Bots: 50}).join()
		time.Sleep(time.Second)
		before := p.Conn().Stats()
		time.Sleep(10 * time.Second)
		got := p.Conn().Stats()
		if messages, datagrams := got.MessagesReceived-before.MessagesReceived, got.DatagramsReceived-before.DatagramsReceived; messages < 590 || datagrams > 330 {
			t.Fatalf("300 ticks gave %d messages in %d datagrams", messages, datagrams)
		}
	})
}

func TestShutdownIsACleanClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, 0, world.Config{Bots: 5})
		p := s.join()
		time.Sleep(time.Second)
		if err := s.server.Shutdown(t.Context(), "good night"); err != nil {
			t.Fatal(err)
		}
		if end := p.after(time.Second).end; end == nil || *end != (peer.Ending{Cause: peer.Closed, Remote: true, Shutdown: true, Reason: "good night"}) {
			t.Fatalf("the client's ending is %+v", end)
		}
	})
}

func TestViewSetsAsideWhatIsNotTheWorlds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := simnet.New(simnet.Config{})
		server := must(peer.ListenOn(must(network.Listen("10.0.0.1:8011")), peer.Config{}))
		defer server.Close()
		p := joinServer(t, network, server.LocalAddr())
		time.Sleep(time.Second)
		nan, _ := (&world.Boss{Moved: true, X: float32(math.NaN())}).Append(nil)
		strange := [][]byte{nan, nan[:12], {134}, {200, 1}, {}, []byte("\x1b[2J\x00"), []byte("no NUL")}
		for _, msg := range strange {
			if err := server.Conns()[0].Send(msg, peer.Options{}); err != nil {
				t.Fatal(err)
			}
		}
		if got := p.after(time.Second); len(got.other) != len(strange) || len(got.bosses)+len(got.chat)+got.snapshots > 0 {
			t.Fatalf("the view reported %+v", got)
		}
	})
}

func TestNewRefusesBadSettings(t *testing.T) {
	for _, c := range []world.Config{{Tick: -1}, {Tick: world.MaxTick + 1}, {Bots: -1}, {Bots: world.MaxBots + 1}, {Boss: 9}, {MaxClients: -1}} {
		if _, err := world.New(nil, c); err == nil {
			t.Errorf("%+v was accepted", c)
		}
	}
}
