package sprotogate_test

import (
	"context"
	"encoding/hex"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rakwire/rakwire/bitstream/sproto"
	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/peer/simnet"
	"github.com/rakwire/rakwire/peer/sprotogate"
	"github.com/rakwire/rakwire/peer/sprotogate/internal/schema"
	"github.com/rakwire/rakwire/peer/world"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// A pipeListener accepts the pipes that are sent to it.
type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

// A stage is a running World with a Gate. It belongs in a synctest bubble.
type stage struct {
	*world.World
	t        *testing.T
	gate     *sprotogate.Gate
	listener *pipeListener
	network  *simnet.Network
	server   *peer.Server
}

func newStage(t *testing.T, game world.Config, config sprotogate.Config) *stage {
	s := &stage{t: t, network: simnet.New(simnet.Config{Delay: 10 * time.Millisecond})}
	s.listener = &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	s.server = must(peer.ListenOn(must(s.network.Listen("10.0.0.1:8011")), peer.Config{}))
	s.World = must(world.New(s.server, game))
	s.gate = must(sprotogate.Open(s.listener, s.World, config))
	go func() { check(s.Run()) }()
	t.Cleanup(func() {
		check(s.gate.Shutdown(context.Background()))
		s.server.Close()
	})
	return s
}

// native joins on the KCP wire.
func (s *stage) native(view world.View) *peer.Client {
	client := must(peer.DialOn(s.t.Context(), must(s.network.Listen("10.0.0.2:0")), s.server.LocalAddr(), peer.Config{}))
	go func() { must(view.Watch(client)) }()
	s.t.Cleanup(func() { client.Close() })
	return client
}

func (s *stage) pipe() net.Conn {
	ours, theirs := net.Pipe()
	s.listener.conns <- theirs
	s.t.Cleanup(func() { ours.Close() })
	return ours
}

type frame struct {
	sproto.Header
	hex  string
	body []byte
	at   time.Time
}

// A client keeps every frame that it gets.
type client struct {
	net.Conn
	mu       sync.Mutex
	frames   []frame
	closedAt time.Time
}

func (s *stage) dial() *client {
	c := &client{Conn: s.pipe()}
	go func() {
		for open := true; open; {
			packet, err := sproto.ReadFrame(c, nil)
			c.mu.Lock()
			if open = err == nil; open {
				f := frame{hex: hex.EncodeToString(must(sproto.AppendFrame(nil, packet))), at: time.Now()}
				f.body = must(sproto.OpenPacket(nil, packet, &f.Header))
				c.frames = append(c.frames, f)
			} else {
				c.closedAt = time.Now()
			}
			c.mu.Unlock()
		}
	}()
	return c
}

func (s *stage) join() *client {
	c := s.dial()
	request(c, schema.ProtocolAuth, nil)
	synctest.Wait()
	return c
}

func encode(protocol int64, body sproto.Message) []byte {
	header := sproto.Header{Type: sproto.Some(protocol)}
	if protocol == schema.ProtocolAuth {
		header.Session = sproto.Some[int64](1)
	}
	return must(sproto.AppendFrame(nil, must(sproto.AppendPacket(nil, &header, body))))
}

func request(to io.Writer, protocol int64, body sproto.Message) {
	must(to.Write(encode(protocol, body)))
}

func (c *client) move(x, y, z int64) {
	request(c, schema.ProtocolPlayerMove, &schema.PlayerMoveRequest{X: sproto.Some(x), Y: sproto.Some(y), Z: sproto.Some(z)})
}

// after returns the frames so far once d has passed, and when the gate closed the connection.
func (c *client) after(d time.Duration) (frames []frame, closedAt time.Time) {
	time.Sleep(d)
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.frames), c.closedAt
}

// bodies decodes the pushes of one protocol, or with protocol 0 the replies.
func bodies[T any, P interface {
	*T
	sproto.Message
}](c *client, protocol int64) (all []T) {
	frames, _ := c.after(0)
	for _, f := range frames {
		if f.Type.Value == protocol {
			var body T
			must(sproto.Decode(f.body, P(&body)))
			all = append(all, body)
		}
	}
	return all
}

func (c *client) moves() []schema.PlayerMovedRequest {
	return bodies[schema.PlayerMovedRequest](c, schema.ProtocolPlayerMoved)
}

func (c *client) code() int64 { return bodies[schema.AuthResponse](c, 0)[0].Code.Value }
