package pace

import "time"

// DistrustRTT says that the round trip given to Init is only an upper bound. Timers
// assume no more than longest, and the first sample replaces it outright.
func (c *Controller) DistrustRTT(longest time.Duration) {
	c.rtt = roundTrip{mean: min(c.rtt.mean, longest), deviation: min(c.rtt.deviation, longest/2)}
}
