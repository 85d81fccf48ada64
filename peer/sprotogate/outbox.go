package sprotogate

import (
	"context"
	"sync"

	"github.com/rakwire/rakwire/bitstream/sproto"
)

// mostUnsent bounds what waits for a client that has stopped reading. It holds the largest
// burst of chat that the world allows itself.
const mostUnsent = 8 << 20

// An outbox is the frames that wait for a connection's writer. Adding to it never blocks.
type outbox struct {
	filled  chan struct{}
	emptied chan struct{}

	mu      sync.Mutex
	waiting []byte
	unsent  int // waiting, and taken but not yet written
	packet  []byte
}

func newOutbox() *outbox {
	return &outbox{filled: make(chan struct{}, 1), emptied: make(chan struct{}, 1)}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// add returns the size of the frame, or errOverflow.
func (o *outbox) add(header sproto.Header, body sproto.Message) (size int, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.packet, err = sproto.AppendPacket(emptied(o.packet), &header, body); err != nil {
		return 0, err
	}
	if o.unsent+len(o.packet) > mostUnsent {
		return 0, errOverflow
	}
	before := len(o.waiting)
	o.waiting, err = sproto.AppendFrame(o.waiting, o.packet)
	size = len(o.waiting) - before
	o.unsent += size
	signal(o.filled)
	return size, err
}

// take exchanges what waits for a buffer that is no longer needed.
func (o *outbox) take(spare []byte) (frames []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	frames, o.waiting = o.waiting, emptied(spare)
	return frames
}

func (o *outbox) written(n int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.unsent -= n; o.unsent == 0 {
		signal(o.emptied)
	}
}

// drain waits until everything is written, or ctx ends.
func (o *outbox) drain(ctx context.Context) {
	for ctx.Err() == nil && !o.empty() {
		select {
		case <-o.emptied:
		case <-ctx.Done():
		}
	}
}

func (o *outbox) empty() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.unsent == 0
}

// keptBuffer keeps one burst from holding its memory for as long as the connection lasts.
const keptBuffer = 4 << 10

func emptied(buf []byte) []byte {
	if cap(buf) > keptBuffer {
		return nil
	}
	return buf[:0]
}
