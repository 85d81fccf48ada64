package snapshot

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"testing"
)

// A client is both ends of a lossless connection that does not allocate.
type client struct {
	sender   *Sender
	receiver *Receiver
	msg      []byte
	acks     [][]byte // a ring of those on their way
	ticks    int
}

func newClient(w *World, roundTrip int) *client {
	return &client{sender: w.NewSender(), receiver: NewReceiver(testSnapshotID, testAckID), acks: make([][]byte, roundTrip+1)}
}

// serve does the server's part of a tick.
func (c *client) serve(at Entity) (err error) {
	if ack := c.acks[c.ticks%len(c.acks)]; len(ack) > 0 {
		if err := c.sender.Ack(ack); err != nil {
			return err
		}
	}
	c.msg, err = c.sender.Append(c.msg[:0], at.X, at.Y, at.Z)
	return err
}

// receive does the client's part.
func (c *client) receive() (err error) {
	if len(c.msg) > 0 {
		_, err = c.receiver.Apply(c.msg)
	}
	ack := &c.acks[c.ticks%len(c.acks)]
	*ack = c.receiver.AppendAck((*ack)[:0])
	c.ticks++
	return err
}

// newTown returns a crowd at 30 Hz with one walker to 100 square metres.
func newTown(n int) *crowd {
	return newCrowd(rand.New(rand.NewPCG(1, 0)), n, float32(10*math.Sqrt(float64(n))), 30, 1.5, 5)
}

func TestSteadyStateDoesNotAllocate(t *testing.T) {
	w, town := newWorld(t, Config{}), newTown(300)
	c := newClient(w, 3)
	ticks := func() {
		for range 200 {
			town.walk(true)
			if err := w.Update(town.entities); err != nil {
				t.Fatal(err)
			}
			must(t, c.serve(town.entities[0]))
			must(t, c.receive())
		}
	}
	ticks()
	if allocations := testing.AllocsPerRun(3, ticks); allocations != 0 {
		t.Errorf("200 ticks made %v allocations", allocations)
	}
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestServerMemoryIsBoundedWhenClientsWithholdAcks(t *testing.T) {
	w, town := newWorld(t, Config{}), newTown(200)
	senders := make([]*Sender, 20)
	for i := range senders {
		senders[i] = w.NewSender()
	}
	for range 3 * window {
		town.walk(true)
		must(t, w.Update(town.entities))
		for _, s := range senders {
			_, err := s.Append(nil, 0, 0, 0)
			must(t, err)
		}
	}
	with := liveHeap()
	clear(senders)
	each := (with - liveHeap()) / len(senders)
	runtime.KeepAlive(w)
	runtime.KeepAlive(town)
	t.Logf("%d bytes a client", each)
	if each < 1<<10 || each > 6<<10 {
		t.Errorf("a client takes %d bytes, want 1 to 6 KiB", each)
	}
}

func TestClientMemoryIsBoundedWhenAcksAreLost(t *testing.T) {
	s := settled(t, Config{}, 10)
	s.up.loss = 1
	for range 5 * window {
		s.nudgeAll()
		s.tick()
	}
	if got, limit := len(s.receiver.log), 10*window; got > limit {
		t.Errorf("the client keeps %d old positions, want at most %d", got, limit)
	}
}

var townSizes = []int{100, 1000, 10000, 100000}

func BenchmarkUpdate(b *testing.B) {
	for _, n := range townSizes {
		b.Run(fmt.Sprint(n, "entities"), func(b *testing.B) {
			w, town := newWorld(b, Config{}), newTown(n)
			for range window {
				must(b, w.Update(town.entities))
			}
			b.ReportAllocs()
			for b.Loop() {
				b.StopTimer()
				town.walk(true)
				b.StartTimer()
				must(b, w.Update(town.entities))
			}
		})
	}
}

// benchmarkClients times one side's work for one client on one tick.
func benchmarkClients(b *testing.B, entities int, timeServer bool) {
	w, town := newWorld(b, Config{}), newTown(entities)
	clients := make([]*client, 1000)
	for i := range clients {
		clients[i] = newClient(w, 3)
	}
	// The other side's work is done for all clients at once, off the clock.
	serve := func(i int) { must(b, clients[i].serve(town.entities[i%entities])) }
	receive := func(i int) { must(b, clients[i].receive()) }
	all := func(step func(int)) {
		for i := range clients {
			step(i)
		}
	}
	update := func() {
		town.walk(true)
		must(b, w.Update(town.entities))
	}
	for range 20 {
		update()
		all(serve)
		all(receive)
	}
	timed, between := receive, func() { update(); all(serve) }
	if timeServer {
		update()
		all(serve)
		timed, between = serve, func() { all(receive); update() }
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i = (i + 1) % len(clients) {
		if i == 0 {
			b.StopTimer()
			between()
			b.StartTimer()
		}
		timed(i)
	}
}

func BenchmarkAckAndAppend(b *testing.B) {
	for _, n := range townSizes {
		b.Run(fmt.Sprint(n, "entities"), func(b *testing.B) { benchmarkClients(b, n, true) })
	}
}

func BenchmarkApply(b *testing.B) { benchmarkClients(b, 1000, false) }
