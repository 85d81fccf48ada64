package peer

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/rakwire/rakwire/peer/simnet"
)

const (
	oneWay      = 50 * time.Millisecond
	bossSize    = 23
	ipAndUDP    = 28
	bossChannel = 1
)

type streamResult struct {
	p99 time.Duration
	// bytes is per message, both ways, with IP and UDP.
	bytes float64
}

// stream sends p latest-value ticks, and measures the count that follow warmUp.
// One that never arrives counts as late.
func (r *rig) stream(p *player, hertz int, warmUp time.Duration, count int) streamResult {
	r.Helper()
	traffic := func() int64 {
		down, up := r.socket.Stats(), p.socket.Stats()
		return down.SentBytes + up.SentBytes + ipAndUDP*(down.Sent+up.Sent)
	}
	skipped := int(warmUp) * hertz / int(time.Second)
	sentAt := make([]time.Time, skipped+count)
	var before int64
	for n := range sentAt {
		if n == skipped {
			before = traffic()
		}
		sentAt[n] = time.Now()
		r.must(p.atServer.Send(numbered(n, bossSize), Options{Priority: High, Channel: bossChannel, Key: 1}))
		time.Sleep(time.Second / time.Duration(hertz))
	}
	spent := traffic() - before
	pass(3 * time.Second)
	delays := slices.Repeat([]time.Duration{time.Hour}, len(sentAt))
	for _, e := range p.heard.of(Message) {
		if e.Channel == bossChannel {
			n := numberOf(e.Data)
			delays[n] = e.at.Sub(sentAt[n])
		}
	}
	delays = delays[skipped:]
	slices.Sort(delays)
	return streamResult{delays[count*99/100], float64(spent) / float64(count)}
}

func TestLatencyAndBytesUnderLoss(t *testing.T) {
	skipIfShort(t)
	const ms = time.Millisecond
	for _, c := range []struct {
		hertz     int
		link      simnet.Config
		encrypted bool
		p99       time.Duration
		bytes     float64
	}{
		{hertz: 60, p99: 50 * ms, bytes: 84},
		{hertz: 60, p99: 50 * ms, bytes: 106, encrypted: true},
		{hertz: 60, link: simnet.Config{Loss: 0.02}, p99: 70 * ms},
		{hertz: 60, link: simnet.Config{Loss: 0.10}, p99: 90 * ms, bytes: 200},
		{hertz: 60, link: simnet.Config{Loss: 0.20}, p99: 120 * ms},
		{hertz: 30, link: simnet.Config{Loss: 0.05}, p99: 90 * ms},
		{hertz: 30, link: simnet.Config{Loss: 0.20}, p99: 190 * ms},
		{hertz: 20, link: simnet.Config{Loss: 0.05}, p99: 105 * ms},
		{hertz: 20, link: simnet.Config{Loss: 0.20}, p99: 160 * ms},
		{hertz: 60, link: simnet.Config{Loss: 0.05, Burst: 40 * ms}, p99: 200 * ms},
		{hertz: 30, link: simnet.Config{Loss: 0.05, Burst: 40 * ms}, p99: 185 * ms},
		{hertz: 60, link: simnet.Config{Loss: 0.20, Burst: 40 * ms}, p99: 410 * ms},
		{hertz: 60, link: simnet.Config{Loss: 0.10, Jitter: 20 * ms, Reorder: 0.05}, p99: 120 * ms},
	} {
		name := fmt.Sprintf("%dHz loss=%v burst=%v jitter=%v encrypted=%v", c.hertz, c.link.Loss, c.link.Burst, c.link.Jitter, c.encrypted)
		t.Run(name, func(t *testing.T) {
			c.link.Seed, c.link.Delay = 1, oneWay
			simulate(t, c.link, Config{Plaintext: !c.encrypted}, func(r *rig) {
				count := 8000
				if c.link.Burst > 0 && c.link.Loss > 0.1 { // a few long outages make the p99, and the order of goroutines decides whom they hit
					count *= 6
				}
				got := r.stream(r.join(), c.hertz, 10*time.Second, count)
				r.Logf("p99 %v, %.1f bytes a message", got.p99, got.bytes)
				if got.p99 > c.p99 || c.bytes > 0 && got.bytes > c.bytes {
					r.Errorf("want a p99 within %v and, if set, at most %v bytes", c.p99, c.bytes)
				}
			})
		})
	}
}

func (r *rig) parity(p *player) uint64 { return p.atServer.Stats().BytesParity }

func TestRepairFollowsTheLossInEachDirection(t *testing.T) {
	simulate(t, simnet.Config{Seed: 1, Delay: oneWay}, Config{}, func(r *rig) {
		p := r.join()
		both := func(d time.Duration) (down, up uint64) {
			down, up = r.parity(p), p.Conn().Stats().BytesParity
			for range d / (20 * time.Millisecond) {
				r.must(p.atServer.Send(numbered(0, bossSize), Options{}))
				r.must(p.Send(numbered(0, bossSize), Options{}))
				time.Sleep(20 * time.Millisecond)
			}
			return r.parity(p) - down, p.Conn().Stats().BytesParity - up
		}
		if down, up := both(5 * time.Second); down != 0 || up != 0 {
			r.Errorf("%d and %d bytes of parity on a clean link", down, up)
		}
		server, client := netip.MustParseAddrPort(serverAddress).Addr(), netip.MustParseAddr(clientHost)
		r.network.SetDirection(server, client, simnet.Config{Delay: oneWay, Loss: 0.1})
		if down, up := both(10 * time.Second); down == 0 || up != 0 {
			r.Errorf("with loss only towards the client: %d bytes of parity down, %d up", down, up)
		}
		if stats := p.Conn().Stats(); stats.DatagramsRepaired == 0 || stats.Loss < 0.04 || stats.Loss > 0.16 {
			r.Errorf("the client repaired %d datagrams and sees a loss of %v", stats.DatagramsRepaired, stats.Loss)
		}
		r.network.SetDirection(server, client, simnet.Config{Delay: oneWay})
		both(40 * time.Second)
		if down, _ := both(5 * time.Second); down != 0 {
			r.Errorf("%d bytes of parity long after the loss has gone", down)
		}
	})
}

func TestRepairCoversTheLastMessageBeforeAPause(t *testing.T) {
	for _, mode := range []Mode{ReliableOrdered, Unreliable} {
		simulate(t, simnet.Config{Delay: oneWay}, Config{Repair: 1}, func(r *rig) {
			p := r.join()
			pass(time.Second)
			r.network.DropAllFor(time.Millisecond)
			r.must(p.atServer.Send(numbered(1, bossSize), Options{Mode: mode}))
			if took := r.awaitMessages(p.heard, 1, time.Second); took > oneWay+35*time.Millisecond {
				r.Errorf("%v: the lost message took %v", mode, took)
			}
			pass(time.Second)
			if got := p.heard.numbers(); !slices.Equal(got, []int{1}) || p.atServer.Stats().BytesResent != 0 {
				r.Errorf("%v: received %v, with %d bytes resent", mode, got, p.atServer.Stats().BytesResent)
			}
		})
	}
}

func TestEndsWithDifferentRepairSettingsTalk(t *testing.T) {
	simulate(t, simnet.Config{Seed: 1, Delay: oneWay, Loss: 0.1}, Config{Repair: MaxRepair}, func(r *rig) {
		p := r.joinFrom(clientHost+":0", Config{Repair: RepairOff})
		for n := range 300 {
			r.must(p.atServer.Send(numbered(n, 5+n), Options{}))
			r.must(p.Send(numbered(n, 5+n), Options{}))
			time.Sleep(20 * time.Millisecond)
		}
		pass(5 * time.Second)
		if !slices.Equal(p.heard.numbers(), upTo(300)) || !slices.Equal(r.heard.numbers(), upTo(300)) {
			r.Error("messages were lost or damaged")
		}
		if down, up := p.Conn().Stats(), p.atServer.Stats(); down.DatagramsRepaired == 0 || up.DatagramsRepaired != 0 || down.BytesParity != 0 {
			r.Errorf("repaired %d down and %d up", down.DatagramsRepaired, up.DatagramsRepaired)
		}
	})
}

// The link carries the stream, but not the stream with all the parity that its loss calls for.
func TestRepairBacksOffWhenItCausesAQueue(t *testing.T) {
	thin := simnet.Config{Seed: 1, Delay: oneWay, Loss: 0.1, Rate: 70_000, Queue: time.Second}
	var parity [2]uint64
	for i, repair := range []Repair{3, RepairAuto} {
		simulate(t, thin, Config{Repair: repair}, func(r *rig) {
			p := r.join()
			r.stream(p, 60, 0, 1800)
			parity[i] = r.parity(p)
		})
	}
	if parity[1] > parity[0]*2/3 {
		t.Errorf("sent %d bytes of parity, against %d at a fixed level", parity[1], parity[0])
	}
}
