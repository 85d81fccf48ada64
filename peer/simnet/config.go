package simnet

import (
	"fmt"
	"time"
)

// Config gives the conditions in one direction between two hosts. The zero value is a
// perfect network.
type Config struct {
	// Seed decides every random choice. Each direction draws from a stream of its own,
	// so traffic elsewhere does not disturb it.
	Seed uint64

	// Delay is the time that a datagram takes one way.
	Delay time.Duration
	// Jitter adds between nothing and this much to Delay. It keeps datagrams in order.
	Jitter time.Duration

	// Loss is the share of datagrams that are lost, from 0 to 1.
	Loss float64
	// Burst, if set, gathers the losses into outages of this mean length, which take up
	// the share Loss of the time (a Gilbert-Elliott model). Otherwise losses are independent.
	Burst time.Duration
	// Duplicate is the share of datagrams that arrive twice, from 0 to 1.
	Duplicate float64
	// Reorder is the share of datagrams, from 0 to 1, that are held back for a further
	// 10 to 70 ms while later ones pass.
	Reorder float64

	// Rate is the capacity in bits per second, counting 28 bytes of IP and UDP on each
	// datagram. Zero is unlimited.
	Rate int
	// Queue is the longest that a datagram may wait for its turn at Rate; one that would
	// wait longer is dropped. Zero means 100 ms. A negative value makes a policer, which
	// delays nothing and drops what exceeds Rate by more than a burst of 10 ms or 3,000
	// bytes, whichever is more.
	Queue time.Duration

	// MTU is the largest UDP payload that passes; longer ones vanish. Zero is unlimited.
	MTU int
}

// maxDuration is far beyond any network, and keeps sums of durations from overflowing.
const maxDuration = 24 * time.Hour

func (c Config) check() error {
	isShare := func(p float64) bool { return p >= 0 && p <= 1 }
	isSpan := func(d time.Duration) bool { return d >= 0 && d <= maxDuration }
	const share, span = "from 0 to 1", "from 0 to 24h"
	for _, field := range []struct {
		name  string
		value any
		valid bool
		want  string
	}{
		{"Delay", c.Delay, isSpan(c.Delay), span},
		{"Jitter", c.Jitter, isSpan(c.Jitter), span},
		{"Loss", c.Loss, isShare(c.Loss), share},
		{"Burst", c.Burst, isSpan(c.Burst), span},
		{"Duplicate", c.Duplicate, isShare(c.Duplicate), share},
		{"Reorder", c.Reorder, isShare(c.Reorder), share},
		{"Rate", c.Rate, c.Rate >= 0, "0 or more"},
		{"Queue", c.Queue, c.Queue <= maxDuration, "at most 24h"},
		{"MTU", c.MTU, c.MTU >= 0, "0 or more"},
	} {
		if !field.valid {
			return fmt.Errorf("simnet: Config.%s is %v, but must be %s", field.name, field.value, field.want)
		}
	}
	return nil
}

func (c Config) mustBeValid() {
	if err := c.check(); err != nil {
		panic(err)
	}
}
