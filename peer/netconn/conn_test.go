package netconn

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/peer/simnet"
)

const testID = 200

var wires = []peer.Wire{peer.KCP, peer.RakNet}

func configFor(wire peer.Wire) peer.Config {
	return peer.Config{Wire: wire, Wires: wires, RakNet: peer.RakNetConfig{PipelineFragments: true, ShiftTimestamps: true}}
}

type rig struct {
	*testing.T
	network  *simnet.Network
	config   peer.Config
	listener *Listener
}

func onEachWire(t *testing.T, story func(*rig)) {
	for _, wire := range wires {
		t.Run(wire.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := &rig{T: t, network: simnet.New(simnet.Config{Delay: 5 * time.Millisecond}), config: configFor(wire)}
				socket, err := r.network.Listen("10.0.0.1:8011")
				r.must(err)
				r.listener, err = ListenOn(socket, r.config)
				r.must(err)
				t.Cleanup(func() { r.listener.Close() })
				story(r)
			})
		})
	}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) dial() (*Conn, error) {
	socket, err := r.network.Listen("10.0.0.2:0")
	r.must(err)
	c, err := DialOn(r.Context(), socket, r.listener.Addr(), r.config)
	if err == nil {
		r.Cleanup(func() { c.Close() })
	}
	return c, err
}

func (r *rig) pair() (dialled, accepted *Conn) {
	r.Helper()
	dialled, err := r.dial()
	r.must(err)
	c, err := r.listener.Accept()
	r.must(err)
	r.Cleanup(func() { c.Close() })
	return dialled, c.(*Conn)
}

func (r *rig) write(c *Conn, message []byte) {
	r.Helper()
	_, err := c.Write(message)
	r.must(err)
}

func (r *rig) expect(c *Conn, want []byte) {
	r.Helper()
	if got, err := c.ReadMessage(); err != nil || !bytes.Equal(got, want) {
		r.Fatalf("read %.20q of %d bytes and %v, want %.20q of %d", got, len(got), err, want, len(want))
	}
}

func TestMessagesKeepTheirBoundsAndBytes(t *testing.T) {
	onEachWire(t, func(r *rig) {
		dialled, accepted := r.pair()
		stamped, large := []byte("\x1b\x00\x00\x00\x00\x00\x00\x00\x01\xfd"), bytes.Repeat([]byte("large"), 2000)
		for _, message := range [][]byte{stamped, large, []byte("in two reads")} {
			r.write(dialled, message)
		}
		r.must(dialled.Close())
		r.expect(accepted, stamped)
		r.expect(accepted, large)
		var start [7]byte
		if n, err := accepted.Read(start[:]); err != nil || string(start[:n]) != "in two " {
			r.Fatalf("read %q, %v", start[:n], err)
		}
		r.expect(accepted, []byte("reads"))
		if _, err := accepted.Read(start[:]); err != io.EOF { //nolint:errorlint // io.Reader promises the bare value
			r.Errorf("after the close, Read gives %v", err)
		}
		if _, err := accepted.Write(large); !errors.Is(err, peer.ErrClosed) {
			r.Errorf("after the close, Write gives %v", err)
		}
	})
}

func TestUnreadConnectionHoldsBackOnlyItsSender(t *testing.T) {
	onEachWire(t, func(r *rig) {
		flooder, unread := r.pair()
		bystander, read := r.pair()
		message := func(n int) []byte { return append(bytes.Repeat([]byte{testID}, 32<<10), byte(n)) }
		r.must(flooder.SetWriteDeadline(time.Now().Add(time.Minute)))
		written := 0
		for ; ; written++ {
			if _, err := flooder.Write(message(written)); errors.Is(err, os.ErrDeadlineExceeded) {
				break
			} else if err != nil || written<<15 > 2*(unreadLimit+unackedLimit) {
				r.Fatalf("after %d writes that nobody reads: %v", written, err)
			}
		}
		r.write(bystander, []byte("still here"))
		r.expect(read, []byte("still here"))
		for n := range written {
			r.expect(unread, message(n))
		}
	})
}

func TestSilenceIsAnErrorAndNotEOF(t *testing.T) {
	onEachWire(t, func(r *rig) {
		dialled, _ := r.pair()
		r.network.DropAllFor(time.Hour)
		if _, err := dialled.ReadMessage(); !errors.Is(err, peer.ErrClosed) {
			r.Errorf("got %v", err)
		}
	})
}

func TestAcceptedConnectionsOutliveTheListener(t *testing.T) {
	onEachWire(t, func(r *rig) {
		dialled, accepted := r.pair()
		unaccepted, err := r.dial()
		r.must(err)
		time.Sleep(time.Second)
		r.must(r.listener.Close())
		if _, err := r.listener.Accept(); !errors.Is(err, net.ErrClosed) {
			r.Errorf("Accept gives %v", err)
		}
		if _, err := unaccepted.ReadMessage(); !errors.Is(err, io.EOF) {
			r.Errorf("the connection that was never accepted reads %v", err)
		}
		r.write(accepted, []byte("last words"))
		r.must(accepted.Close())
		r.expect(dialled, []byte("last words"))
		if _, err := r.dial(); !errors.Is(err, peer.ErrNoAnswer) {
			r.Errorf("with the socket closed, a dial gives %v", err)
		}
	})
}

func TestReservedFirstByteIsRefusedOnRakNetOnly(t *testing.T) {
	onEachWire(t, func(r *rig) {
		dialled, _ := r.pair()
		if _, err := dialled.Write([]byte{21}); errors.Is(err, peer.ErrInvalid) != (dialled.Wire() == peer.RakNet) {
			r.Errorf("got %v", err)
		}
	})
}

func TestAStreamIsNeverContinuedByAnotherConnection(t *testing.T) {
	onEachWire(t, func(r *rig) {
		r.config.Reconnect.Enabled, r.config.Timeout = true, 2*time.Second
		dialled, accepted := r.pair()
		r.write(accepted, []byte{testID, 1})
		time.Sleep(time.Second)
		r.network.DropAllFor(3 * time.Second)
		time.Sleep(time.Minute)
		r.must(r.listener.server.Broadcast([]byte{testID, 2}, peer.Options{}))
		time.Sleep(time.Second)
		if got, err := io.ReadAll(dialled); !bytes.Equal(got, []byte{testID, 1}) || !errors.Is(err, peer.ErrClosed) {
			r.Errorf("read %v and %v, want the first connection's message and its ending", got, err)
		}
	})
}
