package peer

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"
)

func TestFaultLastWords(t *testing.T) {
	config := Config{DialTimeout: 20 * time.Second}
	eachDirection(t, func(t *testing.T, fromServer bool) {
		for seed, count := range []int{1, 1, 100, 100} {
			t.Run(fmt.Sprintf("%d messages, seed %d", count, seed), func(t *testing.T) {
				onWires(t, everyWire, rough(uint64(seed), 0.2), config, func(f *faultRig) { f.lastWords(fromServer, count, (*Conn).Close) })
			})
		}
		t.Run("to a dead peer", func(t *testing.T) {
			onWires(t, everyWire, clean, Config{CloseTimeout: 2 * time.Second}, func(f *faultRig) {
				from, _ := f.sides(f.join(), fromServer)
				f.setPath(darkness)
				f.must(from.conn.Send(numbered(0, 100_000), Options{}))
				from.conn.Close("kicked")
				if got := f.awaitEnd(from.heard, 2100*time.Millisecond); got != (Ending{Cause: Aborted, Unconfirmed: true, Reason: "kicked"}) {
					f.Errorf("the ending is %+v", got)
				}
			})
		})
	})
	t.Run("a kick", func(t *testing.T) {
		// Its one deadline covers the whole transfer, which at this loss comes near the default.
		config := Config{DialTimeout: 20 * time.Second, CloseTimeout: 10 * time.Second}
		onWires(t, everyWire, rough(5, 0.2), config, func(f *faultRig) { f.lastWords(true, 100, (*Conn).Kick) })
	})
	t.Run("a client's Close waits for a dead server only up to the limit", func(t *testing.T) {
		onWires(t, udpWires, clean, Config{CloseTimeout: 2 * time.Second}, func(f *faultRig) {
			p := f.join()
			f.setPath(darkness)
			f.must(p.Send(numbered(1, 10), Options{}))
			start := time.Now()
			if err := p.Close(); err == nil || time.Since(start) > 2100*time.Millisecond {
				f.Errorf("Close returned %v after %v, want an error after 2 s", err, time.Since(start))
			}
		})
	})
}

// lastWords sends 100 KB in count messages, and closes at once.
func (f *faultRig) lastWords(fromServer bool, count int, end func(*Conn, string)) {
	from, to := f.sides(f.join(), fromServer)
	for n := range count {
		f.must(from.conn.Send(numbered(n, 100_000/count), Options{Channel: uint8(n % 4)}))
	}
	end(from.conn, "kicked")
	if err := from.conn.Send(numbered(count, 5), Options{}); !errors.Is(err, ErrClosed) {
		f.Errorf("a send after Close returned %v", err)
	}
	if got := f.awaitEnd(to.heard, time.Minute); got != (Ending{Cause: Closed, Remote: true, Reason: "kicked"}) {
		f.Errorf("the other side's ending is %+v", got)
	}
	if got := slices.Sorted(slices.Values(to.heard.numbers())); !slices.Equal(got, upTo(count)) {
		f.Errorf("before the close came %v", got)
	}
	if got := f.awaitEnd(from.heard, 5*time.Second); got != (Ending{Cause: Closed, Reason: "kicked"}) || f.server.Len() != 1 {
		f.Errorf("the closer's ending is %+v, and the server holds %d connections", got, f.server.Len())
	}
	if events := to.heard.of(0); events[len(events)-1].Kind != Disconnected {
		f.Errorf("after the close came a %v", events[len(events)-1].Kind)
	}
}

func TestFaultQuickRejoin(t *testing.T) {
	const rounds, stale = 100, 1000
	for name, c := range map[string]struct {
		wires []Wire
		// plaintext lets the story pick a datagram by its content.
		plaintext bool
		leave     func(*faultRig, *player)
		want      Cause
	}{
		"dies": {everyWire, false, func(f *faultRig, p *player) {
			// These are on their way, or waiting to be resent, as the next connection begins.
			f.must(p.atServer.Send(numbered(stale, 10), Options{}))
			f.must(p.atServer.Send(numbered(stale, 30_000), Options{Mode: Reliable}))
			pass(0)
			f.setPath(darkness)
			f.must(p.Send(numbered(stale, 10), Options{}))
			halt(p.Endpoint)
		}, Replaced},
		"dies, and a datagram for it comes late": {udpWires, true, func(f *faultRig, p *player) {
			message := numbered(stale, 10)
			release := f.holdBack(message)
			f.must(p.atServer.Send(message, Options{}))
			pass(0)
			p.socket.Close()
			late, to := release()[0], p.socket.LocalAddr()
			time.AfterFunc(3*clean.Delay+time.Millisecond, func() { // right behind the next handshake's second reply
				_ = f.socket.SetWriteDeadline(time.Time{}) // the server's last write left one
				if _, err := f.socket.WriteTo(late, to); err != nil {
					f.Error(err)
				}
			})
		}, Replaced},
		"leaves, and the server's last ack is lost": {udpWires, false, func(f *faultRig, p *player) {
			f.network.SetDirection(serverIP, clientIP, darkness)
			f.must(p.Close())
		}, Closed},
		"is sent away, and its last ack is lost": {udpWires, false, func(f *faultRig, p *player) {
			f.network.SetDirection(clientIP, serverIP, darkness)
			p.atServer.Close("kicked")
			<-p.Done()
		}, Replaced},
	} {
		t.Run(name, func(t *testing.T) {
			onWires(t, c.wires, clean, Config{MaxClients: 2, Plaintext: c.plaintext}, func(f *faultRig) {
				if f.wire == TCP {
					f.streams.samePort = true
				}
				var conns []*Conn
				for n := range rounds + 1 {
					f.setPath(clean)
					start := time.Now()
					p := f.joinFrom(fixedPort, f.clientConfig)
					took := time.Since(start)
					conns = append(conns, p.atServer)
					f.must(p.atServer.Send(numbered(n, 10), Options{}))
					f.must(p.Send(numbered(n, 10), Options{}))
					pass(200 * time.Millisecond)
					if got := p.heard.numbers(); took > time.Second || !slices.Equal(got, []int{n}) {
						f.Fatalf("join %d took %v and received %v", n, took, got)
					}
					if f.expectConnected(p); n < rounds {
						c.leave(f, p)
					}
				}
				f.expectNumbers(f.heard, upTo(rounds+1))
				for n, e := range f.heard.of(Message) {
					if e.Conn != conns[n] {
						f.Fatalf("message %d came on another connection", n)
					}
				}
				ends := f.heard.of(Disconnected)
				if len(ends) != rounds || f.slots() != 1 || slices.ContainsFunc(ends, func(e recorded) bool { return e.Ending.Cause != c.want }) {
					f.Errorf("%d connections ended, the first with %+v, and %d slots are taken", len(ends), ends[0].Ending, f.slots())
				}
			})
		})
	}
}
