package peer

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rakwire/rakwire/peer/simnet"
)

var persistent = Config{Reconnect: ReconnectConfig{Enabled: true}, Timeout: 3 * time.Second}

// crash ends the server without a word to its clients.
func (r *rig) crash() {
	r.socket.Close()
	<-r.server.Done()
}

func (r *rig) restart() {
	r.startServer()
	r.heard = record(r.server.Endpoint)
}

func (r *rig) finalError(p *player) error {
	<-p.Done()
	pass(0)
	_, err := p.Wait(r.Context())
	return err
}

func TestARestartedServerGetsItsClientsBack(t *testing.T) {
	var logins atomic.Int32
	config := persistent
	config.Login = func(context.Context, Login) Verdict { return Verdict{Accept: true, Code: logins.Add(1)} }
	onEachWire(t, clean, config, func(r *rig) {
		p := r.join()
		for round, stop := range []func(){r.crash, func() { r.must(r.server.Close()) }} {
			old, before := p.Conn(), logins.Load()
			stop()
			_ = p.Send(numbered(0, 5), Options{Receipt: 7})
			pass(5 * time.Second)
			if err := p.Send(numbered(1, 5), Options{}); !errors.Is(err, ErrClosed) {
				r.Errorf("a send while reconnecting returned %v", err)
			}
			r.restart()
			r.await(time.Minute, "the client's return", func() bool { return r.server.Len() == 1 && p.Conn() != old })
			r.must(p.Send(numbered(2, 5), Options{}))
			pass(time.Second)
			if !slices.Equal(r.heard.numbers(), []int{2}) || logins.Load() != before+1 || p.Stats().Reconnects != round+1 {
				r.Errorf("the new server received %v; %d logins, %d reconnects", r.heard.numbers(), logins.Load()-before, p.Stats().Reconnects)
			}
		}
		var kinds []Kind
		for _, e := range p.heard.of(0) {
			kinds = append(kinds, e.Kind)
		}
		want := []Kind{Connected, Undelivered, Disconnected, Reconnecting, Connected, Disconnected, Reconnecting, Connected}
		if !slices.Equal(slices.Compact(kinds), want) || p.heard.of(Undelivered)[0].Receipt != 7 {
			r.Errorf("the events were %v", kinds)
		}
	})
}

func TestReconnectingBacksOffAndGivesUp(t *testing.T) {
	for attempts, want := range map[int][]time.Duration{0: {1, 2, 4, 8, 16}, 7: {1, 2, 4, 8, 16, 30, 30}} {
		config := persistent
		config.Reconnect.Attempts = attempts
		simulate(t, clean, config, func(r *rig) {
			p := r.join()
			r.crash()
			err := r.finalError(p)
			tries := p.heard.of(Reconnecting)
			if !errors.Is(err, ErrNoAnswer) || len(tries) != len(want) {
				r.Fatalf("%v after %d attempts", err, len(tries))
			}
			for i, e := range tries {
				if longest := want[i] * time.Second; e.Attempt != i+1 || e.Delay > longest || e.Delay < longest*3/4 {
					r.Errorf("attempt %d waits %v, want up to %v", e.Attempt, e.Delay, longest)
				}
				if i > 0 && e.at.Sub(tries[i-1].at) != tries[i-1].Delay+5*time.Second {
					r.Errorf("attempt %d took %v", i, e.at.Sub(tries[i-1].at))
				}
			}
		})
	}
}

func TestKicksRefusalsAndOurOwnCloseAreNotRetried(t *testing.T) {
	for name, c := range map[string]struct {
		end      func(*rig, *player)
		attempts int
		want     error
	}{
		"kick":      {func(_ *rig, p *player) { p.atServer.Close("go away") }, 0, ErrClosed},
		"own close": {func(_ *rig, p *player) { p.Conn().Close("") }, 0, ErrClosed},
		"close while waiting": {func(r *rig, p *player) {
			r.crash()
			pass(3100 * time.Millisecond)
			r.must(p.Close())
		}, 1, ErrClosed},
		"close while dialling": {func(r *rig, p *player) {
			r.crash()
			pass(5 * time.Second)
			r.must(p.Close())
		}, 1, ErrClosed},
		"refusal": {func(r *rig, _ *player) {
			r.crash()
			r.clientConfig.Plaintext = true
			r.restart()
		}, 1, ErrEncryption},
	} {
		simulate(t, clean, persistent, func(r *rig) {
			p := r.join()
			c.end(r, p)
			if err := r.finalError(p); !errors.Is(err, c.want) || p.heard.count(Reconnecting) != c.attempts {
				r.Errorf("%s: %v after %d attempts", name, err, p.heard.count(Reconnecting))
			}
		})
	}
}

func (r *rig) alarms(heard *recorder) (story []string) {
	for _, e := range heard.of(0) {
		if e.Kind == AlarmRaised || e.Kind == AlarmCleared {
			story = append(story, e.Alarm.String()+": "+e.Kind.String())
		}
	}
	return story
}

func TestAlarmsAreRaisedAndCleared(t *testing.T) {
	onEachWire(t, clean, Config{}, func(r *rig) {
		p, deaf := r.join(), r.clientConfig
		deaf.Alarms = AlarmConfig{RTT: -1, Loss: -1}
		q := r.joinFrom(fixedPort, deaf)
		for _, link := range []simnet.Config{clean, {Delay: 300 * time.Millisecond}, clean, {Delay: clean.Delay, Loss: 0.05}, clean} {
			r.network.Set(link)
			for range 1000 {
				r.must(r.server.Broadcast(numbered(0, 5), Options{}))
				r.must(p.Send(numbered(0, 5), Options{}))
				time.Sleep(time.Second / 30)
			}
		}
		want := []string{"slow round trip: alarm raised", "slow round trip: alarm cleared", "high loss: alarm raised", "high loss: alarm cleared"}
		if got := r.alarms(p.heard); !slices.Equal(got, want) || len(r.alarms(q.heard)) != 0 {
			r.Errorf("the alarms were %q, and %q with all turned off", got, r.alarms(q.heard))
		}
	})
}

func TestThreeReconnectsInAnHourAreFlapping(t *testing.T) {
	simulate(t, clean, persistent, func(r *rig) {
		p := r.join()
		for n := range 3 {
			if got := r.alarms(p.heard); len(got) != 0 {
				r.Fatalf("after %d reconnects: %q", n, got)
			}
			r.must(p.Send(numbered(n, 5), Options{}))
			pass(time.Second)
			r.network.DropAllFor(4 * time.Second)
			pass(time.Minute)
		}
		pass(time.Hour)
		if got := r.alarms(p.heard); !slices.Equal(got, []string{"flapping: alarm raised", "flapping: alarm cleared"}) {
			r.Errorf("the alarms were %q", got)
		}
		client, server := p.Stats(), r.server.Stats()
		if client.MessagesSent != 3 || server.MessagesReceived != 3 || server.Connections != 1 || client.RTT != p.Conn().Stats().RTT {
			r.Errorf("the totals are %+v and %+v", client, server)
		}
	})
}
