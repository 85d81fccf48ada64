package peer

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rakwire/rakwire/bitstream"
	"github.com/rakwire/rakwire/reliability"
)

func TestBroadcastToAllToAGroupAndToAllButOne(t *testing.T) {
	onEachWire(t, clean, Config{}, func(r *rig) {
		a, b, c := r.join(), r.join(), r.join()
		room := r.server.NewGroup()
		for _, p := range []*player{a, b, b, c} {
			room.Add(p.atServer)
		}
		room.Remove(a.atServer)
		room.Remove(a.atServer)

		large := numbered(0, 5000)
		r.must(r.server.Broadcast(large, Options{}))
		clear(large) // the caller's slice is its own again
		r.must(r.server.BroadcastExcept(b.atServer, numbered(1, 10), Options{}))
		r.must(room.Broadcast(numbered(2, 500), Options{}))
		r.must(room.BroadcastExcept(c.atServer, numbered(3, 10), Options{}))
		pass(time.Second)
		for p, want := range map[*player][]int{a: {0, 1}, b: {0, 2, 3}, c: {0, 1, 2}} {
			if got := p.heard.numbers(); !slices.Equal(got, want) {
				r.Errorf("received %v, want %v", got, want)
			}
		}

		r.must(b.Close())
		pass(time.Second)
		room.Add(b.atServer)
		if got := room.Conns(); !slices.Equal(got, []*Conn{c.atServer}) || r.server.Len() != 2 {
			r.Errorf("after one left, the room has %d members and the server %d", len(got), r.server.Len())
		}
	})
}

func TestAClientThatCannotKeepUpIsClosedAndOthersGoOn(t *testing.T) {
	onEachWire(t, clean, Config{MaxQueueBytes: 20_000}, func(r *rig) {
		healthy, stuck := r.join(), r.join()
		stuck.socket.Close()
		for n := range 200 {
			r.must(r.server.Broadcast(numbered(n, 500), Options{}))
			time.Sleep(20 * time.Millisecond)
		}
		if got := r.awaitEnd(r.heard, 0); got.Cause != Overflow || r.heard.of(Disconnected)[0].Conn != stuck.atServer {
			r.Errorf("the ending is %+v", got)
		}
		if !slices.Equal(healthy.heard.numbers(), upTo(200)) {
			r.Errorf("the bystander received %v", healthy.heard.numbers())
		}
	})
}

func TestRouterFindsTheIDAndListenersMayCallBack(t *testing.T) {
	eachWire(t, Config{}, func(t *testing.T, config Config) {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, clean, config)
			var calls []string
			note := func(name string) func(Event) { return func(Event) { calls = append(calls, name) } }
			router := Router{OnConnect: note("connect"), OnDisconnect: note("disconnect"), OnMessage: note("other")}
			r.must(router.On(140, note("140")))
			r.must(router.On(141, func(e Event) {
				r.must(e.Conn.Send(numbered(9, 5), Options{}))
				r.must(r.server.Close())
			}))
			if router.On(140, note("again")) == nil || router.On(142, nil) == nil || router.On(bitstream.IDTimestamp, note("time")) == nil {
				r.Error("a listener that would never be called was accepted")
			}
			p := r.join()
			for _, data := range [][]byte{{140}, {bitstream.IDTimestamp, 0, 0, 0, 0, 0, 0, 0, 1, 140}, {139}, {141}} {
				r.must(p.Send(data, Options{}))
			}
			r.must(router.Run(r.Context(), r.server))
			if want := []string{"connect", "140", "140", "other", "disconnect"}; !slices.Equal(calls, want) {
				r.Errorf("the calls were %v, want %v", calls, want)
			}
			if r.awaitEnd(p.heard, time.Second); !slices.Equal(p.heard.numbers(), []int{9}) {
				r.Errorf("the client received %v", p.heard.numbers())
			}
		})
	})
}

func TestPollDoesNotAllocate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, clean, Config{})
		conn, data := r.join().atServer, numbered(1, 100)
		pass(time.Second)
		r.server.Poll()
		polled := 0
		allocations := testing.AllocsPerRun(100, func() {
			conn.loop.do(func() {
				for range 50 {
					(*receiver)(conn).Deliver(reliability.Message{Data: data})
				}
			})
			polled = len(r.server.Poll())
		})
		if allocations != 0 || polled != 50 {
			t.Errorf("%v allocations for %d events", allocations, polled)
		}
	})
}
