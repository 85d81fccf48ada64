package world

import "time"

// A schedule numbers the ticks from one starting time, so that no error adds up.
type schedule struct {
	start time.Time
	rate  int64 // ticks a second
	last  int64
}

// offset is the time from the start to tick n, rounded up. Whole seconds are set apart
// so that the product cannot overflow.
func (s *schedule) offset(n int64) time.Duration {
	return time.Duration(n/s.rate)*time.Second + time.Duration((n%s.rate*int64(time.Second)+s.rate-1)/s.rate)
}

// due returns the time of the tick that is this many after the last one taken.
func (s *schedule) due(ticks int64) time.Time { return s.start.Add(s.offset(s.last + ticks)) }

// take moves to the latest tick that is due, so that missed ones are skipped and not
// caught up on. It returns by how many ticks and how much time it moved.
func (s *schedule) take(now time.Time) (ticks int64, elapsed time.Duration) {
	since := now.Sub(s.start)
	latest := int64(since/time.Second)*s.rate + int64(since%time.Second)*s.rate/int64(time.Second)
	ticks, elapsed = latest-s.last, s.offset(latest)-s.offset(s.last)
	s.last = latest
	return ticks, elapsed
}
