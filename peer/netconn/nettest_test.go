package netconn

import (
	"context"
	"net"
	"sync"
	"testing"

	"golang.org/x/net/nettest"

	"github.com/rakwire/rakwire/peer"
)

// prefixed puts a game's ID before each message, since nettest writes random bytes.
type prefixed struct {
	*Conn
	mu   sync.Mutex
	rest []byte
}

func (p *prefixed) Write(b []byte) (int, error) {
	n, err := p.Conn.Write(append([]byte{testID}, b...))
	return max(n-1, 0), err
}

func (p *prefixed) Read(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.rest) == 0 {
		message, err := p.ReadMessage()
		if err != nil {
			return 0, err
		}
		p.rest = message[1:]
	}
	n := copy(b, p.rest)
	p.rest = p.rest[n:]
	return n, nil
}

func TestNetConnConformance(t *testing.T) {
	for _, wire := range wires {
		t.Run(wire.String(), func(t *testing.T) {
			t.Parallel()
			nettest.TestConn(t, func() (c1, c2 net.Conn, stop func(), err error) {
				config := configFor(wire)
				listener, err := Listen(context.Background(), "127.0.0.1:0", config)
				if err != nil {
					return nil, nil, nil, err
				}
				defer listener.Close()
				dialled, err := Dial(context.Background(), listener.Addr().String(), config)
				if err != nil {
					return nil, nil, nil, err
				}
				accepted, err := listener.Accept()
				if err != nil {
					dialled.Close()
					return nil, nil, nil, err
				}
				stop = func() {
					var both sync.WaitGroup // each discards what it has not read, which lets the other finish
					both.Go(func() { dialled.Close() })
					both.Go(func() { accepted.Close() })
					both.Wait()
				}
				if wire == peer.RakNet {
					return &prefixed{Conn: dialled}, &prefixed{Conn: accepted.(*Conn)}, stop, nil
				}
				return dialled, accepted, stop, nil
			})
		})
	}
}
