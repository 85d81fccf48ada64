package udpio

import "time"

// A signal remembers that it was raised, however often, until it is received.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// lower reports whether the signal was up.
func (s signal) lower() bool {
	select {
	case <-s:
		return true
	default:
		return false
	}
}

// A sleeper is an interruptible sleep that reuses one timer.
type sleeper struct {
	wake  signal
	timer *time.Timer
}

// sleep returns on wake, on also (which may be nil) or after d.
func (s *sleeper) sleep(d time.Duration, also signal) {
	if s.wake.lower() || d <= 0 {
		return
	}
	if s.timer == nil {
		s.timer = time.NewTimer(d)
	} else {
		s.timer.Reset(d)
	}
	select {
	case <-s.wake:
	case <-also:
	case <-s.timer.C:
	}
	s.timer.Stop()
}
