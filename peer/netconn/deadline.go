package netconn

import (
	"sync"
	"time"
)

// A deadline wakes a condition's waiters when it passes. The condition's lock guards it.
type deadline struct {
	at    time.Time
	timer *time.Timer
}

func (d *deadline) set(at time.Time, changed *sync.Cond) {
	if d.timer != nil {
		d.timer.Stop()
	}
	d.at, d.timer = at, nil
	if at.IsZero() {
		return
	}
	// A time without a monotonic reading would disagree with the timer after a step of the wall clock.
	wait := time.Until(at)
	d.at = time.Now().Add(wait)
	d.timer = time.AfterFunc(wait, func() {
		changed.L.Lock()
		defer changed.L.Unlock()
		changed.Broadcast()
	})
}

func (d *deadline) passed() bool { return !d.at.IsZero() && !time.Now().Before(d.at) }
