package cluster

import "time"

// clockSamples cover about three seconds, in which two clocks drift apart by microseconds.
const clockSamples = 16

// A hubClock reads the hub's times on a gateway's clock. It goes by the shortest recent round
// trip, and is right to within half of that.
type hubClock struct {
	samples [clockSamples]clockSample
	count   uint64
}

type clockSample struct{ roundTrip, hubAhead time.Duration }

// add takes the gateway's times of a report and of its answer, and the hub's time in between.
func (c *hubClock) add(asked, hub, answered time.Duration) {
	if roundTrip := answered - asked; roundTrip >= 0 {
		c.samples[c.count%clockSamples] = clockSample{roundTrip, hub - asked - roundTrip/2}
		c.count++
	}
}

// local converts the time in a message that arrived at the gateway's time arrival. Without a
// sample, it takes the message to be new.
func (c *hubClock) local(hub, arrival time.Duration) time.Duration {
	if c.count == 0 {
		return arrival
	}
	best := c.samples[0]
	for _, s := range c.samples[:min(c.count, clockSamples)] {
		if s.roundTrip < best.roundTrip {
			best = s
		}
	}
	return min(hub-best.hubAhead, arrival)
}
