package peer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rakwire/rakwire/peer/simnet"
)

const fixedPort = clientHost + ":5000"

// tap records what clients send from now on.
func (r *rig) tap() func() [][]byte {
	var mu sync.Mutex
	var seen [][]byte
	r.network.Filter(func(from, _ netip.AddrPort, data []byte) bool {
		mu.Lock()
		defer mu.Unlock()
		if from.String() != serverAddress {
			seen = append(seen, bytes.Clone(data))
		}
		return true
	})
	return func() [][]byte {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(seen)
	}
}

func (r *rig) inject(from net.PacketConn, datagram []byte) {
	r.Helper()
	r.must(from.SetWriteDeadline(time.Time{}))
	_, err := from.WriteTo(datagram, r.socket.LocalAddr())
	r.must(err)
}

func TestRefusalsAreDistinctAndPrompt(t *testing.T) {
	key := NewKey()
	for name, c := range map[string]struct {
		server, client Config
		want           error
	}{
		"wrong key":            {Config{Key: key}, Config{ServerKey: NewKey().Public()}, ErrServerKey},
		"wrong key, plaintext": {Config{Plaintext: true}, Config{Plaintext: true, ServerKey: key.Public()}, ErrServerKey},
		"plaintext client":     {Config{}, Config{Plaintext: true}, ErrEncryption},
		"plaintext server":     {Config{Plaintext: true}, Config{}, ErrEncryption},
	} {
		simulate(t, clean, c.server, func(r *rig) {
			start := time.Now()
			if _, err := r.dial(fixedPort, c.client); !errors.Is(err, c.want) || time.Since(start) > 4*clean.Delay {
				r.Errorf("%s: %v after %v, want %v", name, err, time.Since(start), c.want)
			}
			if n := r.server.admitted.Load(); n != 0 {
				r.Errorf("%s: %d slots are taken", name, n)
			}
			p := r.joinFrom(fixedPort, Config{Plaintext: c.server.Plaintext, ServerKey: r.server.PublicKey()})
			if p.ServerKey() != r.server.PublicKey() {
				r.Errorf("%s: the client reports the key %v", name, p.ServerKey())
			}
		})
	}
}

func TestAFullServerRefusesUntilSomeoneLeaves(t *testing.T) {
	onEachWire(t, clean, Config{MaxClients: 2}, func(r *rig) {
		first, _ := r.join(), r.join()
		start := time.Now()
		if _, err := r.dial(fixedPort, r.clientConfig); !errors.Is(err, ErrServerFull) || time.Since(start) > 4*clean.Delay {
			r.Fatalf("%v after %v, want ErrServerFull", err, time.Since(start))
		}
		r.must(first.Close())
		r.join()
	})
}

func TestSilenceAndCancellationEndADial(t *testing.T) {
	onEachWire(t, simnet.Config{Loss: 1}, Config{DialTimeout: 5 * time.Second}, func(r *rig) {
		start := time.Now()
		if _, err := r.dial(fixedPort, r.clientConfig); !errors.Is(err, ErrNoAnswer) || time.Since(start) != 5*time.Second {
			r.Errorf("%v after %v, want ErrNoAnswer", err, time.Since(start))
		}
		ctx, cancel := context.WithCancel(r.Context())
		time.AfterFunc(time.Second, cancel)
		if _, err := DialOn(ctx, r.listen(fixedPort), r.socket.LocalAddr(), r.clientConfig); !errors.Is(err, context.Canceled) {
			r.Errorf("%v, want the context's error", err)
		}
	})
}

func TestAJoinSurvivesAnyOneDatagramsFate(t *testing.T) {
	for nth := range int32(9) {
		for _, fate := range []string{"dropped", "doubled", "delayed"} {
			t.Run(fmt.Sprint(nth, fate), func(t *testing.T) {
				onEachWire(t, clean, Config{}, func(r *rig) { r.joinWithFate(nth, fate) })
			})
		}
	}
}

func (r *rig) joinWithFate(nth int32, fate string) {
	socket := r.listen(fixedPort)
	var seen atomic.Int32
	r.network.Filter(func(from, to netip.AddrPort, data []byte) bool {
		if seen.Add(1) != nth+1 {
			return true
		}
		sender, copied := map[string]*simnet.Conn{fixedPort: socket, serverAddress: r.socket}[from.String()], bytes.Clone(data)
		if delay, again := map[string]time.Duration{"doubled": 0, "delayed": 700 * time.Millisecond}[fate]; again {
			time.AfterFunc(delay, func() { _, _ = sender.WriteTo(copied, net.UDPAddrFromAddrPort(to)) })
		}
		return fate == "doubled"
	})
	go func() {
		for n := range 180 {
			_ = r.server.Broadcast(numbered(n, 10), Options{})
			time.Sleep(time.Second / 60)
		}
	}()
	client, err := DialOn(r.Context(), socket, r.socket.LocalAddr(), r.clientConfig)
	r.must(err)
	defer halt(client.Endpoint)
	heard := record(client.Endpoint)
	pass(4 * time.Second)
	got := heard.numbers()
	if len(got) < 90 || !slices.Equal(got, upTo(180)[180-len(got):]) || heard.of(0)[0].Kind != Connected {
		r.Errorf("the client received %v", got)
	}
	if r.heard.count(Connected) != 1 || r.heard.count(Disconnected) != 0 {
		r.Errorf("the server has %d connects and %d disconnects", r.heard.count(Connected), r.heard.count(Disconnected))
	}
}

func TestACrashedClientGetsBackInFromTheSamePort(t *testing.T) {
	onEachWire(t, clean, Config{MaxClients: 1}, func(r *rig) {
		for n := range 20 {
			start := time.Now()
			p := r.joinFrom(fixedPort, r.clientConfig)
			took := time.Since(start)
			r.must(r.server.Broadcast(numbered(n, 10), Options{}))
			pass(100 * time.Millisecond)
			if got := p.heard.numbers(); took > time.Second || !slices.Equal(got, []int{n}) {
				r.Fatalf("join %d took %v and received %v", n, took, got)
			}
			r.must(r.server.Broadcast(numbered(1000, 10), Options{})) // for the old connection only
			p.socket.Close()
			<-p.Done()
		}
		if ends := r.heard.of(Disconnected); len(ends) != 19 || ends[0].Ending.Cause != Replaced || r.server.Len() != 1 {
			r.Errorf("%d connections ended, and %d are left", len(ends), r.server.Len())
		}
	})
}

func TestReplaysAndForgeriesDoNothing(t *testing.T) {
	for _, plaintext := range []bool{false, true} {
		simulate(t, clean, Config{Plaintext: plaintext}, func(r *rig) {
			recording := r.tap()
			old := r.joinFrom(fixedPort, r.clientConfig)
			r.must(old.Send(numbered(0, 10), Options{}))
			r.must(old.Close())
			pass(time.Second)
			live := r.joinFrom(fixedPort, r.clientConfig)
			r.must(live.Send(numbered(1, 10), Options{Mode: Unreliable}))
			pass(time.Second)

			for _, datagram := range recording() {
				r.inject(live.socket, datagram)
				for i := range datagram {
					changed := bytes.Clone(datagram)
					changed[i] ^= 0x01
					r.inject(live.socket, changed)
					r.inject(live.socket, datagram[:i])
				}
				pass(50 * time.Millisecond)
			}
			r.must(live.Send(numbered(2, 10), Options{}))
			pass(time.Minute)
			if got := r.heard.numbers(); !slices.Equal(got, upTo(3)) || r.heard.count(Connected) != 2 || r.heard.count(Disconnected) != 1 {
				r.Errorf("the server saw %v, %d connects and %d disconnects", got, r.heard.count(Connected), r.heard.count(Disconnected))
			}
			if live.atServer.Stats().DatagramsRejected == 0 {
				r.Error("no datagram was counted as rejected")
			}
		})
	}
}

func TestNothingIsStoredForAnUnprovenAddress(t *testing.T) {
	simulate(t, clean, Config{}, func(r *rig) {
		recording := r.tap()
		r.must(r.join().Close())
		pass(time.Second)
		stranger := r.listen("10.0.0.9:1")
		for _, datagram := range recording() {
			r.inject(stranger, datagram)
		}
		pass(time.Second)
		if n := r.server.admitted.Load(); n != 0 {
			r.Errorf("%d slots are taken", n)
		}
		pass(time.Minute)
		if hello, got := len(recording()[0]), stranger.Stats(); got.Received != 1 || got.ReceivedBytes > 3*int64(hello) {
			r.Errorf("a hello of %d bytes drew %+v", hello, got)
		}
	})
}

func TestMessagesAreReadableOnlyInPlaintext(t *testing.T) {
	for _, plaintext := range []bool{false, true} {
		simulate(t, clean, Config{Plaintext: plaintext}, func(r *rig) {
			recording, secret := r.tap(), []byte("the password is swordfish")
			r.must(r.join().Send(secret, Options{}))
			r.awaitMessages(r.heard, 1, time.Second)
			if readable := bytes.Contains(bytes.Join(recording(), nil), secret); readable != plaintext {
				r.Errorf("with Plaintext %v, readable is %v", plaintext, readable)
			}
		})
	}
}

func TestTheSmallerDatagramLimitServesBothEnds(t *testing.T) {
	simulate(t, simnet.Config{Delay: time.Millisecond, MTU: 512}, Config{}, func(r *rig) {
		p := r.joinFrom(fixedPort, Config{MaxDatagram: 512})
		r.transfer(p, 100_000, 5*time.Second)
	})
}

func TestBadSettingsNameTheField(t *testing.T) {
	for want, config := range map[string]Config{
		"MaxDatagram":   {MaxDatagram: 1500},
		"MaxClients":    {MaxClients: -1},
		"Repair":        {Repair: 5},
		"PingInterval":  {PingInterval: -time.Second, Timeout: time.Second},
		"ping interval": {PingInterval: time.Second, Timeout: time.Second},
	} {
		if _, err := Listen(t.Context(), "127.0.0.1:0", config); err == nil || !bytes.Contains([]byte(err.Error()), []byte(want)) {
			t.Errorf("%v, want an error about %s", err, want)
		}
	}
}
