// Package recent lets any number of readers share the cost of one sample.
package recent

import (
	"sync"
	"time"
)

// Func returns a function that gives sample's last result, and calls it anew once that is as
// old as maxAge. Calls of sample never overlap.
func Func[T any](maxAge time.Duration, sample func() T) func() T {
	var (
		mu      sync.Mutex
		last    T
		staleAt time.Time
	)
	return func() T {
		mu.Lock()
		defer mu.Unlock()
		if !time.Now().Before(staleAt) {
			last = sample()
			staleAt = time.Now().Add(maxAge)
		}
		return last
	}
}
