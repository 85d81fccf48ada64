// Package pace is the congestion control and the pacing of both wires.
//
// A window, spread over the round trip, grows until the path pushes back. Delay
// is the first signal, since a queue hurts a game before it drops anything.
// Loss is the second, for policers and short queues, but radio links lose
// datagrams at any rate. So every slowdown is also an experiment: delay or loss
// that does not follow it belongs to the path, and is tolerated from then on.
package pace

import (
	"math"
	"time"
)

const (
	initialDatagrams = 10
	// queueTarget is the delay that a transfer may add to the messages beside it.
	queueTarget = 20 * time.Millisecond
	// shortestRound is as fine as timers can pace.
	shortestRound = 2 * time.Millisecond
	// leastRate, in bytes a second, keeps a tick stream alive on any path.
	leastRate = 8000
	// Delay that a cut does not remove is tolerated, by a step for each such cut.
	slackStep     = 20 * time.Millisecond
	mostSlack     = 200 * time.Millisecond
	largestWindow = 16 << 20
)

// Never is the time of something that no timer will bring about.
const Never = time.Duration(math.MaxInt64)

// A Controller decides when the next datagram may leave. Times are readings of
// one monotonic clock.
type Controller struct {
	rtt      roundTrip
	datagram float64
	window   float64
	inFlight int

	tokens   float64
	refilled time.Duration

	roundStart time.Duration
	roundBytes int
	heldBack   bool // in this round
	busy       bool // the last round used its window
	slowStart  bool
	calmRounds int

	cutAt    time.Duration // what left earlier says nothing about the present window
	draining bool          // the last cut was for delay, and its effect is not yet known
	slack    time.Duration // delay above the base that is not of our making

	gauge queueGauge
	loss  lossGauge
}

// Init readies the Controller for datagrams of up to size bytes. rtt is the
// handshake's round trip, or 0 if unknown.
func (c *Controller) Init(now time.Duration, size int, rtt time.Duration) {
	*c = Controller{datagram: float64(size), slowStart: true, refilled: now, roundStart: now, cutAt: now}
	c.window = initialDatagrams * c.datagram
	c.tokens = c.window
	c.rtt.mean, c.rtt.deviation = assumedRTT, assumedRTT/2
	if rtt > 0 {
		c.rtt.add(rtt)
	}
	c.gauge.init(now, c.rtt.mean)
}

// RTT is the smoothed round trip.
func (c *Controller) RTT() time.Duration { return c.rtt.mean }

// Jitter is the round trip's mean deviation.
func (c *Controller) Jitter() time.Duration { return c.rtt.deviation }

// Queueing reports a standing queue on the path, well clear of its jitter and
// of what the Controller aims for itself.
func (c *Controller) Queueing() bool {
	return c.gauge.queue() > 2*queueTarget+2*c.rtt.deviation
}

// Ready reports whether a data datagram may leave now. Ask only when one is waiting.
func (c *Controller) Ready(now time.Duration) bool {
	if now > c.refilled {
		rate := c.rate()
		burst := max(c.datagram/2, rate*shortestRound.Seconds())
		if !c.busy { // a tick's messages leave together; a transfer's would overrun a policer
			burst = max(burst, min(initialDatagrams*c.datagram, c.window))
		}
		c.tokens = min(burst, c.tokens+rate*(now-c.refilled).Seconds())
		c.refilled = now
	}
	if c.tokens > 0 && !c.windowFull() {
		return true
	}
	c.heldBack = true
	return false
}

// Spare reports, after Ready has refused, whether a small datagram may still leave
// on credit. A tick beside a transfer then does not wait for the transfer's window.
func (c *Controller) Spare() bool {
	return c.tokens > -2*c.datagram && float64(c.inFlight) < 4*c.limit()
}

// ReadyAt is when Ready turns true, or Never if that takes an acknowledgement or a loss.
func (c *Controller) ReadyAt() time.Duration {
	switch {
	case c.windowFull():
		return Never
	case c.tokens > 0:
		return c.refilled
	}
	return c.refilled + time.Duration((1-c.tokens)/c.rate()*float64(time.Second))
}

// limit allows for two datagrams whose acknowledgement is being delayed.
func (c *Controller) limit() float64 { return max(c.window, 2*c.datagram) + 2*c.datagram }

func (c *Controller) windowFull() bool { return float64(c.inFlight) >= c.limit() }

func (c *Controller) round() time.Duration { return max(c.rtt.mean, shortestRound) }

// gain paces a little faster than the window, so that acknowledgements set the pace.
func (c *Controller) gain() float64 {
	if c.slowStart {
		return 2
	}
	return 1.2
}

func (c *Controller) rate() float64 {
	return max(leastRate, min(c.gain()*c.window/c.round().Seconds(), c.loss.ceiling()))
}

// Sent records a datagram that will be either Acked or Lost.
func (c *Controller) Sent(size int) {
	c.inFlight += size
	c.roundBytes += size
	c.tokens -= float64(size)
}

// Acked records the arrival of a datagram.
func (c *Controller) Acked(now, sentAt time.Duration, size int) {
	c.inFlight -= size
	if c.loss.endsOutage(sentAt) { // the cuts made meanwhile say nothing of the path that is back
		c.loss, c.slowStart = lossGauge{ambient: c.loss.ambient}, true
		c.cut(now, initialDatagrams*c.datagram)
	}
	if c.slowStart && (c.busy || c.heldBack) && !c.loss.testing {
		c.setWindow(min(c.window+float64(size), c.slowStartCap(size)))
	}
	c.judgeLoss(now, sentAt, size)
	if sentAt >= c.roundStart && now-c.roundStart >= shortestRound {
		c.endRound(now)
	}
}

// slowStartCap keeps a window that the sender does not fill from growing untested.
func (c *Controller) slowStartCap(acked int) float64 {
	return max(c.window, 3*float64(max(c.inFlight+acked, c.roundBytes)))
}

// Lost records that a datagram is given up. inRow says that the one before it was too.
func (c *Controller) Lost(now, sentAt time.Duration, size int, inRow bool) {
	c.inFlight -= size
	if !c.loss.briefOutage(sentAt, inRow) {
		c.judgeLoss(now, sentAt, 0)
	}
}

// Sample takes the round trip of a datagram that left at sentAt.
func (c *Controller) Sample(now, sentAt, rtt time.Duration) {
	c.rtt.add(rtt)
	if sentAt < c.cutAt || !c.gauge.add(now, rtt, c.rtt.mean/8) {
		return
	}
	queue := c.gauge.queue()
	if c.draining {
		c.draining = false
		if queue < queueTarget/4 {
			c.slack /= 2
		} else if queue > c.slack+queueTarget/4 {
			c.slack = min(c.slack+min(queue-c.slack, slackStep), mostSlack)
		}
	}
	if !c.busy || queue <= queueTarget+c.slack {
		return
	}
	// Cut deep enough to empty the queue, so that other flows see the path's own delay too.
	factor := max(0.5, 0.9*float64(c.gauge.base+c.slack)/float64(c.gauge.recent))
	if c.slowStart {
		factor *= 0.6 // the window has nearly doubled since these samples left
	}
	c.slowStart, c.draining = false, true
	c.cut(now, c.window*factor)
}

func (c *Controller) endRound(now time.Duration) {
	c.busy = c.heldBack && float64(c.roundBytes) >= c.window/2
	c.roundStart, c.roundBytes, c.heldBack = now, 0, false
	if c.slowStart || c.loss.testing || c.draining || !c.busy && c.window >= initialDatagrams*c.datagram {
		return
	}
	// Equal steps bring flows to equal shares; growing ones find a path that has widened.
	c.calmRounds++
	step := float64(c.calmRounds)
	c.setWindow(c.window + min(step*c.datagram/2, c.window*min(step/32, 0.5)))
}

func (c *Controller) cut(now time.Duration, window float64) {
	c.setWindow(window)
	c.cutAt, c.calmRounds, c.gauge.samples = now, 0, 0
}

// setWindow keeps to the ceiling, since a sender with a window that it cannot fill would pass for idle.
func (c *Controller) setWindow(bytes float64) {
	round := c.round().Seconds()
	c.window = min(max(bytes, leastRate*round), c.loss.ceiling()*round, largestWindow)
}
