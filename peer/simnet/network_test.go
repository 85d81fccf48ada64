package simnet

import (
	"encoding/binary"
	"errors"
	"math"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
)

const ms = time.Millisecond

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func listen(t testing.TB, n *Network, address string) *Conn {
	t.Helper()
	conn, err := n.Listen(address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

// simulate runs test in virtual time with a connection on each of two hosts.
func simulate(t *testing.T, c Config, test func(t *testing.T, n *Network, a, b *Conn)) {
	synctest.Test(t, func(t *testing.T) {
		n := New(c)
		test(t, n, listen(t, n, "10.0.0.1:1"), listen(t, n, "10.0.0.2:2"))
	})
}

func write(t testing.TB, from net.PacketConn, to net.Addr, data []byte) {
	if _, err := from.WriteTo(data, to); err != nil {
		t.Error(err)
	}
}

type arrival struct {
	number int
	at     time.Duration
}

// stream sends count numbered datagrams of a size, gap apart, and returns what arrives.
func stream(t *testing.T, from, to *Conn, count, size int, gap time.Duration) (got []arrival) {
	start := time.Now()
	go func() {
		data := make([]byte, size)
		for i := range count {
			binary.BigEndian.PutUint32(data, uint32(i))
			write(t, from, to.LocalAddr(), data)
			time.Sleep(gap)
		}
	}()
	_ = to.SetReadDeadline(start.Add(time.Duration(count)*gap + time.Second))
	for buffer := make([]byte, size); ; {
		if _, _, err := to.ReadFrom(buffer); err != nil {
			return got
		}
		got = append(got, arrival{int(binary.BigEndian.Uint32(buffer)), time.Since(start)})
	}
}

func expectArrivals(t *testing.T, got []arrival, want ...arrival) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("arrived %v, want %v", got, want)
	}
}

func TestConditionsChangeWhileRunning(t *testing.T) {
	simulate(t, Config{Delay: 40 * ms}, func(t *testing.T, n *Network, a, b *Conn) {
		expectArrivals(t, stream(t, a, b, 2, 4, ms), arrival{0, 40 * ms}, arrival{1, 41 * ms})
		n.SetDirection(b.local.Addr(), a.local.Addr(), Config{Delay: 7 * ms})
		n.Set(Config{})
		expectArrivals(t, stream(t, a, b, 1, 4, 0), arrival{0, 0})
		expectArrivals(t, stream(t, b, a, 1, 4, 0), arrival{0, 7 * ms})
	})
}

func TestDropAllForSparesWhatIsOnItsWay(t *testing.T) {
	simulate(t, Config{Delay: 40 * ms}, func(t *testing.T, n *Network, a, b *Conn) {
		time.AfterFunc(5*ms, func() { n.DropAllFor(20 * ms) })
		expectArrivals(t, stream(t, a, b, 4, 4, 10*ms), arrival{0, 40 * ms}, arrival{3, 70 * ms})
		n.DropAllFor(math.MaxInt64)
		expectArrivals(t, stream(t, a, b, 1, 4, 0))
	})
}

func TestFilterSeesAllAndMayUseTheNetwork(t *testing.T) {
	simulate(t, Config{}, func(t *testing.T, n *Network, a, b *Conn) {
		n.Filter(func(from, to netip.AddrPort, data []byte) bool {
			if from == a.local && to == b.local {
				write(t, b, a.LocalAddr(), data)
			}
			return from != a.local || data[3] != 1
		})
		expectArrivals(t, stream(t, a, b, 3, 4, 0), arrival{0, 0}, arrival{2, 0})
		n.Filter(nil)
		expectArrivals(t, stream(t, a, b, 2, 4, 0), arrival{0, 0}, arrival{1, 0})
		if got, want := a.Stats(), (Stats{Sent: 5, SentBytes: 20, Received: 3, ReceivedBytes: 12, Dropped: 1}); got != want {
			t.Errorf("stats are %+v, want %+v", got, want)
		}
	})
}

func TestAddresses(t *testing.T) {
	n := New(Config{})
	first, second := listen(t, n, "10.0.0.1:49152"), listen(t, n, "[::ffff:10.0.0.1]:0")
	if got := second.LocalAddr().String(); got != "10.0.0.1:49153" {
		t.Errorf("picked %s", got)
	}
	if _, err := n.Listen("10.0.0.1:49152"); !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("a taken address gave %v", err)
	}
	first.Close()
	listen(t, n, "10.0.0.1:49152")
	for _, bad := range []string{"", ":1", "0.0.0.0:1", "[::]:1", "localhost:1", "10.0.0.1"} {
		if _, err := n.Listen(bad); err == nil {
			t.Errorf("listened on %q", bad)
		}
	}
	for _, bad := range []net.Addr{nil, &net.UDPAddr{}, &net.UnixAddr{}} {
		if _, err := second.WriteTo(nil, bad); !errors.Is(err, errNotUDP) {
			t.Errorf("writing to %#v gave %v", bad, err)
		}
	}
	if _, err := second.WriteTo(make([]byte, maxPayload+1), first.LocalAddr()); !errors.Is(err, syscall.EMSGSIZE) {
		t.Errorf("an impossible size gave %v", err)
	}
}

func TestDatagramGoesToWhoeverListensOnArrival(t *testing.T) {
	simulate(t, Config{Delay: 40 * ms}, func(t *testing.T, n *Network, a, b *Conn) {
		write(t, a, b.LocalAddr(), []byte("early"))
		time.Sleep(30 * ms)
		data := []byte("late")
		write(t, a, b.LocalAddr(), data)
		clear(data)
		a.Close()
		b.Close()
		if n.medium.timerSet {
			t.Error("a timer outlives the connections")
		}
		time.Sleep(20 * ms)
		size, from, err := listen(t, n, "10.0.0.2:2").ReadFrom(data)
		if string(data[:size]) != "late" || err != nil || from.String() != "10.0.0.1:1" || a.Stats().Dropped != 1 {
			t.Errorf("read %q from %v (%v); sender has %+v", data[:size], from, err, a.Stats())
		}
	})
}

func TestDeadlinesAndCloseEndPendingReads(t *testing.T) {
	simulate(t, Config{}, func(t *testing.T, _ *Network, a, b *Conn) {
		fails := func(want error, after time.Duration) {
			t.Helper()
			start := time.Now()
			_, _, err := a.ReadFrom(nil)
			if took := time.Since(start); !errors.Is(err, want) || took != after {
				t.Errorf("read gave %v after %v, want %v after %v", err, took, want, after)
			}
			if _, err := a.WriteTo(nil, b.LocalAddr()); !errors.Is(err, want) {
				t.Errorf("write gave %v, want %v", err, want)
			}
		}
		_ = a.SetDeadline(time.Now().Add(10 * ms))
		time.AfterFunc(5*ms, func() { _ = a.SetDeadline(time.Now().Add(20 * ms)) })
		fails(os.ErrDeadlineExceeded, 25*ms)
		_ = a.SetDeadline(time.Time{})
		time.AfterFunc(time.Hour, func() { a.Close() })
		fails(net.ErrClosed, time.Hour)
	})
}

func TestUnreadDatagramsAreBounded(t *testing.T) {
	simulate(t, Config{}, func(t *testing.T, _ *Network, a, b *Conn) {
		data := make([]byte, maxPayload)
		for range 600 {
			write(t, a, b.LocalAddr(), data)
		}
		if got := b.Stats(); got.ReceivedBytes > receiveBufferBytes || got.Received+a.Stats().Dropped != 600 {
			t.Errorf("receiver has %+v, sender %+v", got, a.Stats())
		}
	})
}

func TestInvalidConfigNamesTheField(t *testing.T) {
	for field, c := range map[string]Config{
		"Delay": {Delay: -1}, "Jitter": {Jitter: math.MaxInt64}, "Loss": {Loss: 20}, "Burst": {Burst: -1},
		"Duplicate": {Duplicate: math.NaN()}, "Reorder": {Reorder: -0.1}, "Rate": {Rate: -1},
		"Queue": {Queue: math.MaxInt64}, "MTU": {MTU: -1},
	} {
		names := func(err error) {
			if err == nil || !strings.Contains(err.Error(), "Config."+field) {
				t.Errorf("a bad %s gave %v", field, err)
			}
		}
		_, err := NewRelay("127.0.0.1:0", "127.0.0.1:0", c)
		names(err)
		for _, use := range []func(Config){func(c Config) { New(c) }, New(Config{}).Set} {
			func() {
				defer func() {
					err, _ := recover().(error)
					names(err)
				}()
				use(c)
			}()
		}
	}
}

func BenchmarkDatagram(b *testing.B) {
	n := New(Config{})
	from, to := listen(b, n, "10.0.0.1:1"), listen(b, n, "10.0.0.2:2")
	data, address := make([]byte, 100), to.LocalAddr()
	for b.Loop() {
		write(b, from, address, data)
		if _, _, err := to.ReadFrom(data); err != nil {
			b.Fatal(err)
		}
	}
}
