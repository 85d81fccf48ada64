package peer

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rakwire/rakwire/reliability"
)

// An Alarm is a sign of a bad connection. Later versions may add more.
type Alarm uint8

// The alarms.
const (
	// SlowRoundTrip clears when the round trip is back under four fifths of its threshold.
	SlowRoundTrip Alarm = iota + 1
	// HighLoss is about incoming datagrams, and clears under half its threshold.
	HighLoss
	// Flapping is a client that has had to reconnect often in the last hour. It outlasts a connection.
	Flapping
)

var alarmNames = [...]string{SlowRoundTrip: "slow round trip", HighLoss: "high loss", Flapping: "flapping"}

func (a Alarm) String() string {
	if a == 0 || int(a) >= len(alarmNames) {
		return fmt.Sprintf("Alarm(%d)", uint8(a))
	}
	return alarmNames[a]
}

// AlarmConfig holds the thresholds of the alarms. Zero is the default, and a negative value turns one off.
type AlarmConfig struct {
	// RTT is 500 ms by default.
	RTT time.Duration
	// Loss is 0.01 by default.
	Loss float64
	// Reconnects is the number in an hour; 3 by default.
	Reconnects int
}

func (a *AlarmConfig) complete() {
	a.RTT, a.Loss, a.Reconnects = cmp.Or(a.RTT, 500*time.Millisecond), cmp.Or(a.Loss, 0.01), cmp.Or(a.Reconnects, 3)
}

const (
	healthCheckGap = time.Second
	// fewestLosses keeps one or two among a young connection's first datagrams from raising an alarm.
	fewestLosses = 2.5
)

// health is a connection's alarms.
type health struct {
	checkAt     time.Duration
	slow, lossy bool
}

// checkHealth runs as datagrams arrive, since only they change the estimates.
func (c *Conn) checkHealth(now time.Duration) {
	if !c.opened || c.link.State() != reliability.Open {
		return
	}
	h, limits, s := &c.health, &c.loop.endpoint.config.Alarms, c.link.Stats()
	h.checkAt = now + healthCheckGap
	c.setAlarm(SlowRoundTrip, &h.slow, limits.RTT > 0 && s.RTT > limits.RTT, s.RTT < limits.RTT/5*4)
	losses := s.Loss * float64(s.DatagramsReceived)
	c.setAlarm(HighLoss, &h.lossy, limits.Loss > 0 && s.Loss > limits.Loss && losses >= fewestLosses, s.Loss < limits.Loss/2)
	c.loop.role.checked(now, c, s.Loss)
}

// checkFlapping is called with the loop's lock held.
func (c *Client) checkFlapping(now time.Duration, conn *Conn) {
	c.reconnects = slices.DeleteFunc(c.reconnects, func(at time.Duration) bool { return now-at >= time.Hour })
	limit := c.config.Alarms.Reconnects
	conn.setAlarm(Flapping, &c.flapping, limit > 0 && len(c.reconnects) >= limit, len(c.reconnects) < limit)
}

func (c *Conn) setAlarm(alarm Alarm, raised *bool, bad, good bool) {
	switch {
	case bad && !*raised:
		*raised = true
		c.loop.emit(Event{Kind: AlarmRaised, Conn: c, Alarm: alarm})
	case good && *raised:
		*raised = false
		c.loop.emit(Event{Kind: AlarmCleared, Conn: c, Alarm: alarm})
	}
}
