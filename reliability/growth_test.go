package reliability_test

import (
	"net/netip"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/rakwire/rakwire/reliability"
)

// An end counts the bytes that its link delivers.
type end struct {
	reliability.Link
	received int
}

func (*end) Opened()                         {}
func (e *end) Deliver(m reliability.Message) { e.received += len(m.Data) }
func (*end) Receipt(uint64, bool)            {}
func (*end) Full() bool                      { return false }

var wires = map[string]func(c reliability.Config, client bool) reliability.Link{
	"kcp": func(c reliability.Config, client bool) reliability.Link {
		return reliability.NewKCP(c, reliability.KCPOptions{Client: client})
	},
	"raknet": func(c reliability.Config, client bool) reliability.Link {
		return reliability.NewRakNet(c, reliability.RakNetOptions{Client: client, Version: 10, Remote: netip.MustParseAddrPort("192.0.2.1:1")})
	},
}

// A load is count messages of one size, all queued before any leaves.
type load struct {
	count, size int
	dress       func(i int, m *reliability.Message)
	reversed    bool // each burst of datagrams arrives backwards
}

type cost struct {
	time      time.Duration
	allocated uint64
	held      int
}

func (l load) run(b *testing.B, newLink func(reliability.Config, bool) reliability.Link) (c cost) {
	var client, server end
	var meter reliability.Meter
	client.Link = newLink(reliability.Config{Receiver: &client, Meter: &meter}, true)
	server.Link = newLink(reliability.Config{Receiver: &server, Meter: &meter}, false)
	now := time.Duration(0)
	var burst [][]byte
	carry := func(from, to *end) {
		now, burst = now+time.Millisecond, burst[:0]
		for d := from.AppendDatagram(nil, now); len(d) > 0; d = from.AppendDatagram(nil, now) {
			burst = append(burst, d)
		}
		if l.reversed {
			slices.Reverse(burst)
		}
		for _, d := range burst {
			_ = to.Receive(now, d)
		}
		if c.held = max(c.held, meter.Bytes()); from.State() == reliability.Ended {
			b.Fatalf("the link ended: %+v", from.Ending())
		}
	}
	for range 10 {
		carry(&client, &server)
		carry(&server, &client)
	}

	data := slices.Repeat([]byte{200}, l.size)
	var before, after runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools, which would spare the smaller load its allocations
	runtime.ReadMemStats(&before)
	start := time.Now()
	for i := range l.count {
		m := reliability.Message{Data: data}
		if l.dress != nil {
			l.dress(i, &m)
		}
		if err := client.Send(now, m); err != nil {
			b.Fatal(err)
		}
	}
	for server.received < l.count*l.size {
		carry(&client, &server)
		carry(&server, &client)
	}
	c.time = time.Since(start)
	runtime.ReadMemStats(&after)
	c.allocated = after.TotalAlloc - before.TotalAlloc
	return c
}

// BenchmarkGrowth reports what ten times a load costs, as a multiple of the load's own cost:
// 10 is linear, and 100 quadratic. The larger loads are close to the default limits.
func BenchmarkGrowth(b *testing.B) {
	for _, c := range []struct {
		name string
		load
	}{
		{"one-message", load{count: 1, size: reliability.MaxMessageSize / 10}},
		{"small-messages", load{count: 20_000, size: 20}},
		{"keys", load{count: 20_000, size: 20, dress: func(i int, m *reliability.Message) { m.Key = uint32(i + 1) }}},
		{"receipts", load{count: 20_000, size: 20, dress: func(i int, m *reliability.Message) { m.Receipt = uint64(i + 1) }}},
		{"reordered-splits", load{count: 500, size: 5000, reversed: true, dress: func(i int, m *reliability.Message) { m.Channel = uint8(i % reliability.Channels) }}},
	} {
		usual, large := c.load, c.load
		if large.count == 1 {
			large.size *= 10
		} else {
			large.count *= 10
		}
		for _, wire := range []string{"kcp", "raknet"} {
			b.Run(c.name+"/"+wire, func(b *testing.B) {
				var once, tenfold cost
				onceTime, tenfoldTime := reliability.Never, reliability.Never
				for b.Loop() {
					once, tenfold = usual.run(b, wires[wire]), large.run(b, wires[wire])
					onceTime, tenfoldTime = min(onceTime, once.time), min(tenfoldTime, tenfold.time)
				}
				b.ReportMetric(float64(tenfoldTime)/float64(onceTime), "x-time")
				b.ReportMetric(float64(tenfold.allocated)/float64(once.allocated), "x-allocated")
				b.ReportMetric(float64(tenfold.held)/float64(once.held), "x-held")
			})
		}
	}
}
