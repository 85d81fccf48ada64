package pace

import "time"

// assumedRTT stands in until the first sample.
const assumedRTT = 100 * time.Millisecond

// roundTrip smooths round-trip samples as RFC 6298 does.
type roundTrip struct {
	mean, deviation time.Duration
	sampled         bool
}

func (r *roundTrip) add(sample time.Duration) {
	if !r.sampled {
		r.mean, r.deviation, r.sampled = sample, sample/8, true
		return
	}
	r.deviation += ((sample - r.mean).Abs() - r.deviation) / 4
	r.mean += (sample - r.mean) / 8
}

const (
	// The least of several samples is free of jitter, and still shows a queue.
	blockSamples = 8
	blockAtMost  = time.Second
	// baseLifetime lets the base rise after a route change.
	baseLifetime = 10 * time.Second
)

// queueGauge tells the delay that a queue adds from the path's own.
type queueGauge struct {
	base, nextBase time.Duration
	baseSince      time.Duration
	recent         time.Duration // least sample of the last full block

	least      time.Duration
	samples    int
	blockStart time.Duration
}

// add takes a sample and reports whether it completes a block at least span long.
func (g *queueGauge) add(now, sample, span time.Duration) bool {
	if g.samples == 0 {
		g.least, g.blockStart = sample, now
	}
	g.least = min(g.least, sample)
	g.samples++
	if age := now - g.blockStart; age < blockAtMost && (g.samples < blockSamples || age < span) {
		return false
	}
	g.recent, g.samples = g.least, 0
	g.base, g.nextBase = min(g.base, g.recent), min(g.nextBase, g.recent)
	if now-g.baseSince > baseLifetime {
		g.base, g.nextBase, g.baseSince = g.nextBase, g.recent, now
	}
	return true
}

func (g *queueGauge) init(now, rtt time.Duration) {
	g.base, g.nextBase, g.recent, g.baseSince = rtt, rtt, rtt, now
}

func (g *queueGauge) queue() time.Duration { return g.recent - g.base }
