package simnet

import (
	"math"
	"slices"
	"testing"
	"time"
)

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if math.Abs(got-want) > tolerance*want {
		t.Errorf("%s is %.4g, want about %.4g", what, got, want)
	}
}

func TestLossKeepsItsShareAndBurstsTheirLength(t *testing.T) {
	for _, c := range []struct {
		burst, gap time.Duration
		meanRun    float64
	}{
		{0, ms, 1.25},
		{50 * ms, ms, 50},
		{50 * ms, time.Second, 1.25}, // so far apart that outages do not join them
	} {
		var l link
		l.configure(Config{Seed: 1, Loss: 0.2, Burst: c.burst})
		const count = 400000
		var lost, runs float64
		for i, previous := 0, 1; i < count; i++ {
			_, copies := l.carry(time.Duration(i)*c.gap, 10)
			if copies == 0 {
				lost++
				runs += float64(previous)
			}
			previous = copies
		}
		near(t, "loss", lost/count, 0.2, 0.1)
		near(t, "mean run of losses", lost/runs, c.meanRun, 0.1)
	}
}

func TestTotalLoss(t *testing.T) {
	simulate(t, Config{Loss: 1, Burst: ms}, func(t *testing.T, _ *Network, a, b *Conn) {
		expectArrivals(t, stream(t, a, b, 100, 4, ms))
	})
}

func TestJitterKeepsOrder(t *testing.T) {
	simulate(t, Config{Delay: 40 * ms, Jitter: 20 * ms}, func(t *testing.T, _ *Network, a, b *Conn) {
		var delays []time.Duration
		for i, got := range stream(t, a, b, 1000, 4, 5*ms) {
			if got.number != i {
				t.Fatalf("%d arrived in place of %d", got.number, i)
			}
			delays = append(delays, got.at-time.Duration(i)*5*ms)
		}
		if low, high := slices.Min(delays), slices.Max(delays); len(delays) != 1000 || low < 40*ms || high > 60*ms || high-low < 15*ms {
			t.Errorf("%d delays from %v to %v", len(delays), low, high)
		}
	})
}

func TestReorderAndDuplicate(t *testing.T) {
	simulate(t, Config{Reorder: 0.1, Duplicate: 0.2}, func(t *testing.T, _ *Network, a, b *Conn) {
		const count = 5000
		all := stream(t, a, b, count, 4, 5*ms)
		near(t, "share doubled", float64(len(all)-count)/count, 0.2, 0.1)
		distinct := slices.Compact(all)
		passed, highest := 0.0, 0
		for _, got := range distinct {
			if highest = max(highest, got.number); got.number < highest {
				passed++
			}
		}
		near(t, "share passed", passed/count, 0.1, 0.15)
		if len(distinct) != count {
			t.Errorf("%d distinct datagrams arrived", len(distinct))
		}
	})
}

func TestMTU(t *testing.T) {
	simulate(t, Config{MTU: 600}, func(t *testing.T, _ *Network, a, b *Conn) {
		expectArrivals(t, stream(t, a, b, 1, 600, 0), arrival{0, 0})
		expectArrivals(t, stream(t, a, b, 1, 601, 0))
	})
}

// At this rate, a datagram of this size takes 1 ms.
const megabyteRate, kilobyteSize = 8_000_000, 1000 - headerBytes

func TestQueueDelaysThenDrops(t *testing.T) {
	simulate(t, Config{Rate: megabyteRate, Queue: 2 * ms}, func(t *testing.T, n *Network, a, b *Conn) {
		expectArrivals(t, stream(t, a, b, 9, kilobyteSize, 0), arrival{0, ms}, arrival{1, 2 * ms}, arrival{2, 3 * ms})
		n.Set(Config{Rate: megabyteRate})
		if got := len(stream(t, a, b, 200, kilobyteSize, 0)); got != 101 {
			t.Errorf("the default queue passed %d, want 101", got)
		}
	})
}

func TestRateIsSharedWithinADirectionOnly(t *testing.T) {
	simulate(t, Config{Rate: megabyteRate}, func(t *testing.T, n *Network, a, b *Conn) {
		sibling, stranger := listen(t, n, "10.0.0.1:0"), listen(t, n, "10.0.0.3:0")
		nobody := listen(t, n, "10.0.0.2:0").LocalAddr()
		data := make([]byte, kilobyteSize)
		write(t, sibling, nobody, data)
		write(t, stranger, nobody, data)
		write(t, b, sibling.LocalAddr(), data)
		expectArrivals(t, stream(t, a, b, 1, kilobyteSize, 0), arrival{0, 2 * ms})
	})
}

func TestPolicerDropsWithoutDelaying(t *testing.T) {
	simulate(t, Config{Rate: megabyteRate, Queue: -1}, func(t *testing.T, _ *Network, a, b *Conn) {
		all := stream(t, a, b, 2000, kilobyteSize, ms/2)
		near(t, "datagrams passed in a second", float64(len(all)), 1010, 0.002)
		for _, got := range all {
			if got.at != time.Duration(got.number)*ms/2 {
				t.Fatalf("%v was delayed", got)
			}
		}
	})
}

func TestSeedAloneDecidesADirection(t *testing.T) {
	run := func(seed uint64, noisy bool) (got []arrival) {
		c := Config{Jitter: 9 * ms, Loss: 0.3, Burst: 4 * ms, Duplicate: 0.1, Reorder: 0.1}
		simulate(t, Config{Seed: seed}, func(t *testing.T, n *Network, a, b *Conn) {
			n.Set(c)
			if noisy {
				stranger := listen(t, n, "10.0.0.3:0")
				go stream(t, stranger, a, 300, 4, ms)
				go stream(t, b, stranger, 300, 4, ms)
			}
			got = stream(t, a, b, 500, 4, ms)
		})
		return got
	}
	first := run(1, false)
	if !slices.Equal(first, run(1, true)) {
		t.Error("traffic elsewhere changed the outcome")
	}
	if slices.Equal(first, run(2, false)) {
		t.Error("another seed gave the same outcome")
	}
}
