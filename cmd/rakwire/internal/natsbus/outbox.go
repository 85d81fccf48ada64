package natsbus

import "sync"

const (
	// subjectBudget is for each subject by itself, so that a flood of chat cannot crowd out the ticks.
	subjectBudget = 16 << 20
	letterCost    = 64
)

type letter struct {
	subject string
	msg     []byte
}

// An outbox holds messages for the one goroutine that may wait for NATS.
type outbox struct {
	mu      sync.Mutex
	changed sync.Cond
	letters []letter
	bytes   map[string]int
	closed  bool
}

func newOutbox() *outbox {
	o := &outbox{bytes: map[string]int{}}
	o.changed.L = &o.mu
	return o
}

func (o *outbox) put(l letter) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	held := o.bytes[l.subject] + len(l.msg) + letterCost
	if o.closed || held > subjectBudget {
		return false
	}
	o.letters, o.bytes[l.subject] = append(o.letters, l), held
	o.changed.Signal()
	return true
}

func (o *outbox) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.changed.Signal()
}

// batches yields what is put, until the outbox is closed and empty.
func (o *outbox) batches(yield func([]letter) bool) {
	for {
		if letters := o.take(); len(letters) == 0 || !yield(letters) {
			return
		}
	}
}

func (o *outbox) take() (letters []letter) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.letters) == 0 && !o.closed {
		o.changed.Wait()
	}
	letters, o.letters = o.letters, nil
	clear(o.bytes)
	return letters
}
