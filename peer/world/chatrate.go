package world

import (
	"slices"
	"time"
)

// A rate is in bytes, counted as a send queue counts them.
type rate struct{ perSecond, burst int }

func (r rate) timeFor(bytes int) time.Duration {
	return time.Duration(bytes) * time.Second / time.Duration(r.perSecond)
}

const queuedMessageCost = 128

// A broadcast cannot wait for one client, so chat keeps to rates that the clients' queues
// can follow.
var (
	ownChatRate    = rate{perSecond: 4 << 20, burst: 4 << 20}
	clientChatRate = rate{perSecond: 512 << 10, burst: 2 << 20}
)

// An allowance keeps one speaker to a rate.
type allowance struct{ paidAt time.Time }

// spend returns how long the speaker must wait after a message of this size, if that is above zero.
func (a *allowance) spend(r rate, size int) time.Duration {
	now := time.Now()
	owed := max(0, a.paidAt.Sub(now)) + r.timeFor(size+queuedMessageCost)
	a.paidAt = now.Add(owed)
	return owed - r.timeFor(r.burst)
}

// holdBack stops taking a connection's messages for a while. They wait at the client, so no line is lost.
func (w *World) holdBack(m *member, wait time.Duration) {
	if m.resumeAt.IsZero() {
		m.conn.PauseReceiving(true)
		w.paused = append(w.paused, m)
	}
	m.resumeAt = time.Now().Add(wait)
}

func (w *World) resumeChatters() {
	w.paused = slices.DeleteFunc(w.paused, func(m *member) bool {
		if time.Now().Before(m.resumeAt) {
			return false
		}
		m.resumeAt = time.Time{}
		m.conn.PauseReceiving(false)
		return true
	})
}
