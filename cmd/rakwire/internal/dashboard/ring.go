package dashboard

import "sync"

// A ring keeps the newest of its values. Its lock is held only to copy them.
type ring[T any] struct {
	mu     sync.Mutex
	values []T
}

func (r *ring[T]) add(kept int, v T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.values = append(r.values[max(0, len(r.values)+1-kept):], v)
}

// list returns the oldest first, and never nil.
func (r *ring[T]) list() []T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return append([]T{}, r.values...)
}
