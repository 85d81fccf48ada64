package peer

import (
	"encoding/binary"
	"fmt"
	"sync"
	"testing"
	"time"
)

const (
	beatID      = 201
	beatChannel = Channels - 1
	beatGap     = 100 * time.Millisecond
	// realPatience bounds a wait that may be in real time, on a busy machine.
	realPatience = time.Minute
)

// A bystander is a healthy client. It and the server send each other a beat ten times a second,
// and every beat must arrive once, in order and in time, on the connection that it began with.
type bystander struct {
	*player // whose recorder gets all but the beats
	t       *testing.T
	stop    func()
	checked bool

	mu       sync.Mutex
	sentAt   []time.Time
	up, down beats
	faults   []string
}

type beats struct {
	arrived int
	// slowest is the longest that one took, and may not exceed limit.
	slowest, limit time.Duration
}

// standBy makes a bystander of client. The caller must offer it the server's events.
func standBy(t *testing.T, server *Server, client *Client, limit time.Duration) *bystander {
	t.Helper()
	t.Cleanup(func() { halt(client.Endpoint) })
	b := &bystander{t: t, player: &player{Client: client, heard: newRecorder()}, up: beats{limit: limit}, down: beats{limit: limit}}
	b.atServer = awaitConn(t, server, client)
	go handleAll(client.Endpoint, func(e Event) {
		if !b.note(e, &b.down) {
			b.heard.add(e)
		}
	})
	b.stop = repeat(beatGap, b.beat)
	t.Cleanup(b.stop)
	return b
}

// repeat calls act on a goroutine of its own, now and after each gap, until stop.
func repeat(gap time.Duration, act func()) (stop func()) {
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			act()
			select {
			case <-time.After(gap):
			case <-stopping:
				return
			}
		}
	}()
	return sync.OnceFunc(func() {
		close(stopping)
		<-stopped
	})
}

// eventually works in real time too, unlike rig.await.
func eventually(done func() bool) bool {
	for start := time.Now(); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > realPatience {
			return false
		}
	}
	return true
}

// awaitConn returns the server's end of client's connection.
func awaitConn(t *testing.T, server *Server, client *Client) (found *Conn) {
	t.Helper()
	if !eventually(func() bool {
		for _, c := range server.Conns() {
			if c.RemoteAddr().String() == client.LocalAddr().String() {
				found = c
			}
		}
		return found != nil
	}) {
		t.Fatal("the server has no connection from", client.LocalAddr())
	}
	return found
}

func (b *bystander) beat() {
	b.mu.Lock()
	data := binary.BigEndian.AppendUint32([]byte{beatID}, uint32(len(b.sentAt)))
	b.sentAt = append(b.sentAt, time.Now())
	b.mu.Unlock()
	for _, c := range []*Conn{b.Conn(), b.atServer} {
		_ = c.Send(data, Options{Channel: beatChannel, Priority: High}) // check misses one that is refused
	}
}

// takes reports whether an event of the server's is the bystander's.
func (b *bystander) takes(e Event) bool {
	if e.Conn == b.atServer {
		b.note(e, &b.up)
	}
	return e.Conn == b.atServer
}

// note reports whether e is a beat.
func (b *bystander) note(e Event, way *beats) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	isBeat := e.Kind == Message && len(e.Data) == 5 && e.Data[0] == beatID
	switch {
	case isBeat && int(binary.BigEndian.Uint32(e.Data[1:])) == way.arrived:
		way.slowest = max(way.slowest, time.Since(b.sentAt[way.arrived]))
		way.arrived++
	case isBeat, e.Kind == Disconnected:
		b.faults = append(b.faults, fmt.Sprintf("%v %x %+v", e.Kind, e.Data, e.Ending))
	}
	return isBeat
}

// allow lets beats take longer, in a story where the server itself is held up.
func (b *bystander) allow(up, down time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.up.limit += up
	b.down.limit += down
}

// check ends the bystander's part, after one more beat. Later calls do nothing.
func (b *bystander) check() {
	b.t.Helper()
	if b.checked {
		return
	}
	b.checked = true
	b.stop()
	b.beat()
	complete := eventually(func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		return b.up.arrived == len(b.sentAt) && b.down.arrived == len(b.sentAt)
	})
	b.mu.Lock()
	defer b.mu.Unlock()
	if !complete || len(b.faults) > 0 {
		b.t.Errorf("the bystander suffered: of %d beats, %d went up and %d down; out of turn came %+v", len(b.sentAt), b.up.arrived, b.down.arrived, b.faults[:min(len(b.faults), 2)])
	} else if b.up.slowest > b.up.limit || b.down.slowest > b.down.limit {
		b.t.Errorf("the bystander suffered: beats took up to %v up and %v down, want %v and %v", b.up.slowest, b.down.slowest, b.up.limit, b.down.limit)
	}
}
