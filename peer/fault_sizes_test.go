package peer

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rakwire/rakwire/peer/simnet"
)

func TestFaultSizeEdges(t *testing.T) {
	for _, limit := range []int{600, 1200, 1452} {
		t.Run(fmt.Sprint("around an MTU of ", limit), func(t *testing.T) {
			path := simnet.Config{Delay: time.Millisecond, MTU: limit}
			onWires(t, everyWire, path, Config{MaxDatagram: limit, Repair: MaxRepair}, func(f *faultRig) { f.sendEverySize(limit) })
		})
	}
	t.Run("the least and the most", func(t *testing.T) {
		skipIfShort(t)
		onWires(t, everyWire, simnet.Config{Delay: time.Millisecond}, pipelined, func(f *faultRig) {
			p, largest := f.join(), numbered(0, MaxMessageSize+1)
			var accepted [][]byte
			for _, size := range []int{0, 1, MaxMessageSize, MaxMessageSize + 1, 1, 0, 2} {
				var want error
				if size > MaxMessageSize {
					want = ErrTooLarge
				} else if size == 0 && f.wire == RakNet {
					want = ErrInvalid
				}
				if err := p.Send(largest[:size], Options{}); !errors.Is(err, want) {
					f.Errorf("%d bytes: %v, want %v", size, err, want)
				} else if err == nil {
					accepted = append(accepted, largest[:size])
				}
			}
			f.awaitMessages(f.heard, len(accepted), time.Minute)
			pass(time.Second)
			if !slices.EqualFunc(f.heard.of(Message), accepted, func(e recorded, want []byte) bool { return bytes.Equal(e.Data, want) }) {
				f.Errorf("%d messages arrived, which are not the %d accepted", f.heard.count(Message), len(accepted))
			}
		})
	})
	t.Run("a full queue", func(t *testing.T) {
		eachDirection(t, func(t *testing.T, fromServer bool) {
			onWires(t, everyWire, clean, Config{MaxQueueBytes: 50_000}, func(f *faultRig) {
				from, to := f.sides(f.join(), fromServer)
				pass(time.Second)
				from.conn.loop.endpoint.Batch(func() {
					for n, c := range []struct {
						size int
						want error
					}{{40_000, nil}, {20_000, ErrQueueFull}, {100, nil}, {20_000, ErrQueueFull}, {60_000, ErrTooLarge}} {
						if err := from.conn.Send(numbered(n, c.size), Options{}); !errors.Is(err, c.want) {
							f.Errorf("send %d: %v, want %v", n, err, c.want)
						}
					}
				})
				pass(10 * time.Second)
				f.must(from.conn.Send(numbered(5, 40_000), Options{}))
				pass(10 * time.Second)
				if f.expectNumbers(to.heard, []int{0, 2, 5}); from.conn.Stats().QueuedBytes != 0 {
					f.Errorf("%d bytes are still queued", from.conn.Stats().QueuedBytes)
				}
			})
		})
	})
}

func (f *faultRig) sendEverySize(limit int) {
	p, sizes := f.join(), []int{5, 127, 128, 3 * limit, 100_000}
	for size := 300; size < 400; size += 7 {
		sizes = append(sizes, size)
	}
	for size := limit - 70; size <= limit+2; size++ {
		sizes = append(sizes, size)
	}
	for _, mode := range []Mode{ReliableOrdered, UnreliableSequenced} {
		for _, size := range sizes {
			count := f.heard.count(Message)
			f.must(p.Send(numbered(size, size), Options{Mode: mode}))
			f.must(p.atServer.Send(numbered(size, size), Options{Mode: mode}))
			f.awaitMessages(f.heard, count+1, 5*time.Second)
			f.awaitMessages(p.heard, count+1, 5*time.Second)
		}
	}
	f.expectNumbers(f.heard, slices.Repeat(sizes, 2))
	f.expectNumbers(p.heard, slices.Repeat(sizes, 2))
	if dropped := f.socket.Stats().Dropped + p.socket.Stats().Dropped; dropped != 0 {
		f.Errorf("%d datagrams were over %d bytes", dropped, limit)
	}
}

// TCP neither shuffles nor doubles, so this row is for UDP.
func TestFaultMixedFragments(t *testing.T) {
	const passing = 300
	config := Config{Plaintext: true, RakNet: pipelined.RakNet}
	t.Run("shuffled and doubled", func(t *testing.T) {
		onWires(t, udpWires, simnet.Config{Seed: 1, Delay: 10 * time.Millisecond, Reorder: 0.5, Duplicate: 0.5}, config, func(f *faultRig) {
			p, random := f.join(), rand.New(rand.NewPCG(1, 2))
			for n := range 100 {
				// An unreliable message becomes a reliable one when it is split.
				o := Options{Mode: []Mode{ReliableOrdered, Reliable, Unreliable}[n%3], Channel: uint8(n % 5)}
				f.must(p.Send(numbered(n, 1500+random.IntN(8000)), o))
			}
			f.awaitMessages(f.heard, 100, time.Minute)
			pass(time.Second)
			if got := slices.Sorted(slices.Values(f.heard.numbers())); !slices.Equal(got, upTo(100)) {
				f.Errorf("delivered %v", got)
			}
		})
	})
	for name, channel := range map[string]uint8{"one held back on another channel": 1, "one held back on the same channel": 0} {
		t.Run(name, func(t *testing.T) {
			onWires(t, udpWires, simnet.Config{Seed: 1, Delay: 10 * time.Millisecond, Duplicate: 0.1}, config, func(f *faultRig) {
				p, first := f.join(), numbered(0, 6000)
				release := f.holdBack(first[1500:1532])
				f.must(p.Send(first, Options{Channel: channel}))
				pass(100 * time.Millisecond)
				for n := 1; n <= passing; n++ {
					f.must(p.Send(numbered(n, 2000), Options{}))
				}
				f.await(time.Minute, "the others to leave", func() bool { return p.Conn().Stats().QueuedBytes == 0 })
				pass(time.Second)
				want, ahead := upTo(passing+1), 0
				if channel != 0 {
					want, ahead = append(want[1:], 0), passing
				}
				f.expectNumbers(f.heard, want[:ahead])
				for _, datagram := range release() {
					f.inject(p.socket, datagram)
				}
				pass(3 * time.Second)
				f.expectNumbers(f.heard, want)
			})
		})
	}
}

// holdBack keeps every datagram that holds marker, resends too, until release returns them.
func (f *faultRig) holdBack(marker []byte) (release func() [][]byte) {
	var mu sync.Mutex
	var held [][]byte
	f.network.Filter(func(_, _ netip.AddrPort, data []byte) bool {
		mu.Lock()
		defer mu.Unlock()
		marked := bytes.Contains(data, marker)
		if marked {
			held = append(held, bytes.Clone(data))
		}
		return !marked
	})
	return func() [][]byte {
		f.network.Filter(nil)
		mu.Lock()
		defer mu.Unlock()
		return held
	}
}
