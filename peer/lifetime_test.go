package peer

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestClientCloseWaitsForItsMessages(t *testing.T) {
	onEachWire(t, narrow, pipelined, func(r *rig) {
		p := r.join()
		r.must(p.Send(numbered(1, mebibyte), Options{}))
		r.must(p.Close())
		r.must(p.Close())
		if got := r.awaitEnd(r.heard, time.Second); got.Cause != Closed || !slices.Equal(r.heard.numbers(), []int{1}) {
			r.Errorf("the server saw %v and %+v", r.heard.numbers(), got)
		}
		if _, err := p.Wait(r.Context()); !errors.Is(err, ErrClosed) {
			r.Errorf("Wait after Close returned %v", err)
		}
	})
}

func TestShutdown(t *testing.T) {
	onEachWire(t, narrow, Config{}, func(r *rig) {
		quick, slow := r.join(), r.joinFrom("10.0.0.3:0", r.clientConfig)
		r.must(slow.atServer.Send(numbered(1, 4*mebibyte), Options{}))
		ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
		defer cancel()
		if err := r.server.Shutdown(ctx, "maintenance"); !errors.Is(err, context.DeadlineExceeded) {
			r.Errorf("Shutdown returned %v", err)
		}
		if got := r.awaitEnd(quick.heard, 0); got.Cause != Closed || !got.Remote {
			r.Errorf("the idle client's ending is %+v", got)
		}
		if got := r.awaitEnd(slow.heard, time.Minute); got != (Ending{Cause: Aborted, Remote: true, Shutdown: true, Reason: "maintenance"}) {
			r.Errorf("the busy client's ending is %+v", got)
		}
	})
}

func TestALongReasonIsCutBetweenCharacters(t *testing.T) {
	simulate(t, clean, Config{}, func(r *rig) {
		p := r.join()
		p.Conn().Close(strings.Repeat("龍", 100))
		if got := r.awaitEnd(r.heard, time.Second).Reason; got != strings.Repeat("龍", 66) {
			r.Errorf("the reason is %q", got)
		}
	})
}

func TestSilenceEndsAConnection(t *testing.T) {
	for name, c := range map[string]struct {
		config         Config
		client, server time.Duration
	}{
		"defaults":      {Config{}, 15 * time.Second, 20 * time.Second},
		"interval only": {Config{PingInterval: 500 * time.Millisecond}, 2 * time.Second, 2 * time.Second},
		"timeout only":  {Config{Timeout: 3 * time.Second}, 3 * time.Second, 3 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			onEachWire(t, clean, c.config, func(r *rig) {
				p := r.join()
				pass(time.Minute)
				r.must(p.Send(numbered(0, 5), Options{}))
				r.must(p.atServer.Send(numbered(0, 5), Options{}))
				pass(clean.Delay)
				r.network.DropAllFor(time.Hour)
				lastHeard := time.Now()
				for heard, want := range map[*recorder]time.Duration{p.heard: c.client, r.heard: c.server} {
					ending := r.awaitEnd(heard, time.Minute)
					if took := heard.of(Disconnected)[0].at.Sub(lastHeard); ending.Cause != Timeout || took < want || took > want+100*time.Millisecond {
						r.Errorf("%+v after %v, want a timeout after %v", ending, took, want)
					}
				}
			})
		})
	}
}

func TestAnIdleConnectionSurvivesHeavyLoss(t *testing.T) {
	onEachWire(t, rough(4, 0.3), Config{DialTimeout: 20 * time.Second}, func(r *rig) {
		p := r.join()
		if pass(time.Hour); p.heard.count(Disconnected)+r.heard.count(Disconnected) != 0 {
			r.Error("the connection ended")
		}
	})
}

func TestAnIdleConnectionOnlyPings(t *testing.T) {
	onEachWire(t, clean, Config{}, func(r *rig) {
		p := r.join()
		pass(time.Second)
		before := p.socket.Stats().Sent
		pass(70 * time.Second)
		// 14 pings and 10 pongs; on the RakNet wire an acknowledgement goes with each.
		if sent := p.socket.Stats().Sent - before; sent < 20 || sent > 50 {
			r.Errorf("the client sent %d datagrams in 70 s", sent)
		}
	})
}

func TestStatsMatchTheSocket(t *testing.T) {
	onEachWire(t, clean, Config{}, func(r *rig) {
		p := r.join()
		pass(time.Second)
		link, socket := p.Conn().Stats(), p.socket.Stats()
		for n := range 20 {
			r.must(p.Send(numbered(n, 2000), Options{}))
		}
		pass(3 * time.Second)
		after, socketAfter := p.Conn().Stats(), p.socket.Stats()
		if after.MessagesSent-link.MessagesSent != 20 ||
			int64(after.BytesSent-link.BytesSent) != socketAfter.SentBytes-socket.SentBytes ||
			int64(after.BytesReceived-link.BytesReceived) != socketAfter.ReceivedBytes-socket.ReceivedBytes ||
			int64(after.DatagramsSent-link.DatagramsSent) != socketAfter.Sent-socket.Sent {
			r.Errorf("the link went from %+v to %+v, the socket from %+v to %+v", link, after, socket, socketAfter)
		}
		r.must(p.Close())
		if last := p.Conn().Stats(); last.MessagesSent < after.MessagesSent {
			r.Errorf("after the close, the statistics are %+v", last)
		}
	})
}

func TestCloseReportsMessagesThatTheEndCutOff(t *testing.T) {
	onEachWire(t, narrow, Config{}, func(r *rig) {
		for _, cut := range []func(*player){func(p *player) { p.socket.Close() }, func(p *player) { p.atServer.Close("") }} {
			p := r.join()
			r.must(p.Send(numbered(0, mebibyte), Options{}))
			time.AfterFunc(time.Second, func() { cut(p) })
			if err := p.Close(); err == nil || !r.awaitEnd(p.heard, 0).Unconfirmed {
				r.Errorf("Close returned %v", err)
			}
		}
	})
}

func TestMessagesFlowSoonAfterALongPause(t *testing.T) {
	onEachWire(t, clean, Config{}, func(r *rig) {
		p := r.join()
		p.atServer.PauseReceiving(true)
		r.must(p.Send(numbered(0, 100), Options{}))
		pass(10 * time.Minute)
		p.atServer.PauseReceiving(false)
		r.awaitMessages(r.heard, 1, 1500*time.Millisecond)
	})
}
