package peer

import (
	"sync"
	"sync/atomic"
)

// memoryStep is how far a loop's use may move before the shared total hears of it.
const memoryStep = 4096

// memoryBudget holds all of an Endpoint's loops to Config.MaxMemoryBytes.
type memoryBudget struct {
	used     atomic.Int64
	shedding sync.Mutex
}

// mostUnread is a loop's part of the quarter of the budget that may wait for Poll. Closing a
// connection would not free that, so the senders are held back instead.
func (l *loop) mostUnread() int { return l.endpoint.config.MaxMemoryBytes / 4 / len(l.endpoint.loops) }

func (l *loop) memory() int {
	if l.filling.bytes == 0 {
		return l.meter.Bytes()
	}
	return l.meter.Bytes() + min(l.filling.bytes, l.mostUnread())
}

// reportMemory passes a change of at least step on to the total, and reports whether that is then over the budget.
func (l *loop) reportMemory(step int) (over bool) {
	change := l.memory() - l.reported
	if -step < change && change < step {
		return false
	}
	l.reported += change
	return l.endpoint.memory.used.Add(int64(change)) > int64(l.endpoint.config.MaxMemoryBytes)
}

// shed closes the connections that hold most, until the budget is kept. No loop's lock may be held.
func (e *Endpoint) shed() {
	if !e.memory.shedding.TryLock() {
		return
	}
	defer e.memory.shedding.Unlock()
	for {
		c := e.largestHolder()
		if c == nil || e.memory.used.Load() <= int64(e.config.MaxMemoryBytes) {
			return
		}
		c.loop.do(func() {
			if c.link != nil {
				c.loop.meter.Hit(limitMemory)
				c.link.Abort(Overflow, "the memory budget is spent, and this connection held most")
				c.loop.touch(c)
			}
		})
	}
}

// largestHolder also brings the total up to date.
func (e *Endpoint) largestHolder() (holder *Conn) {
	most := 0
	for _, l := range e.loops {
		l.do(func() {
			l.reportMemory(1)
			for _, c := range l.conns {
				if c == nil {
					continue
				}
				if held := c.link.Stats().HeldBytes; held > most {
					holder, most = c, held
				}
			}
		})
	}
	return holder
}
