package peer

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rakwire/rakwire/peer/internal/handshake"
	"github.com/rakwire/rakwire/peer/internal/proxy"
	"github.com/rakwire/rakwire/peer/internal/tcpio"
	"github.com/rakwire/rakwire/peer/internal/udpio"
)

const (
	// serverBuffer holds the acknowledgements of a tick to thousands of clients.
	serverBuffer = 4 << 20
	// spareStreams lets TCP clients reach a full server, to be told so.
	spareStreams = 256
	portTries    = 10
)

var errNoStreams = errors.New("the TCP wire needs Listen or Dial, and not a packet connection")

// A Server accepts connections. They arrive as Connected events.
type Server struct {
	*Endpoint
	everyone *Group
	admitted atomic.Int64 // open or opening, in all loops
	rakNet   *handshake.RakNetHost
	bans     banList
	// drainNotice is the control message for the clients, once Drain has been called.
	drainNotice atomic.Pointer[[]byte]
}

// Listen starts a server on an address such as "127.0.0.1:8011", "[::1]:8011", or ":8011"
// for every interface. ctx bounds only the setup: the server runs until Close.
func Listen(ctx context.Context, address string, config Config) (*Server, error) {
	if err := config.complete(serverLiveness); err != nil {
		return nil, err
	}
	_, port, _ := net.SplitHostPort(address)
	for tries := 1; ; tries++ {
		sockets, streams, err := openPort(ctx, address, &config)
		if err == nil {
			return startServer(config, sockets, streams), nil
		}
		// The system picks a port that is free for UDP, which says nothing of TCP.
		if port != "0" && port != "" || tries == portTries {
			return nil, err
		}
	}
}

// openPort opens the UDP sockets and the TCP listener that the wires need, on one port number.
func openPort(ctx context.Context, address string, config *Config) (sockets []udpio.Socket, streams net.Listener, err error) {
	if slices.Min(config.Wires) != TCP {
		if sockets, err = udpio.Listen(ctx, address, udpio.Options{Loops: config.Loops, BufferBytes: serverBuffer}); err != nil {
			return nil, nil, err
		}
		address = sockets[0].LocalAddr().String()
		if granted := udpio.ReceiveBuffer(sockets[0]); granted > 0 && granted < min(serverBuffer, config.MaxClients*1024) {
			config.Logger.Warn("the system caps the socket's receive buffer, so crowds may lose datagrams; on Linux raise net.core.rmem_max",
				"granted", granted, "wanted", serverBuffer)
		}
	}
	if slices.Contains(config.Wires, TCP) {
		if streams, err = tcpio.Listen(ctx, address); err != nil {
			for _, socket := range sockets {
				socket.Close()
			}
			return nil, nil, err
		}
	}
	return sockets, streams, nil
}

// ListenOn starts a server on any packet connection, such as one of package simnet. It has no
// TCP wire. Unless it returns an error, the server takes conn over and closes it in the end.
func ListenOn(conn net.PacketConn, config Config) (*Server, error) {
	if err := config.complete(serverLiveness); err != nil {
		return nil, err
	}
	if slices.Contains(config.Wires, TCP) && config.streams == nil {
		return nil, errNoStreams
	}
	return startServer(config, []udpio.Socket{udpio.Wrap(conn, udpio.Options{})}, config.streams), nil
}

func startServer(config Config, sockets []udpio.Socket, streams net.Listener) *Server {
	if config.Key == nil {
		config.Key = NewKey()
	}
	s := &Server{Endpoint: newEndpoint(config), rakNet: handshake.NewRakNetHost()}
	s.proxies = proxy.Trust(config.TrustedProxies)
	for _, prefix := range config.Banned {
		s.bans.add(s.clock.now(), prefix, 0, "")
	}
	secret := handshake.NewSecret()
	addLoop := func(socket udpio.Socket, wire Wire) {
		l := newLoop(s.Endpoint, udpio.BatchSize)
		l.socket, l.wire = socket, wire
		l.role = newAcceptor(s, l, secret)
		s.loops = append(s.loops, l)
	}
	for _, socket := range sockets {
		addLoop(s.proxies.Socket(socket), KCP)
	}
	if streams != nil {
		addLoop(udpio.Wrap(tcpio.Serve(s.proxies.Listener(streams), config.MaxClients+spareStreams), udpio.Options{}), TCP)
	}
	s.everyone = s.NewGroup()
	go s.run()
	return s
}

func (s *Server) run() {
	var loops sync.WaitGroup
	for _, l := range s.loops {
		loops.Go(func() {
			if err := l.run(); err != nil {
				s.fail(err)
				s.abort("the socket failed")
			}
			for _, other := range s.loops {
				other.do(func() {}) // wakes one that has stayed only for this one's connections
			}
		})
	}
	loops.Wait()
	// Not before: closing one socket makes the system deal the others' clients out anew.
	for _, l := range s.loops {
		l.socket.Close()
	}
	s.finish()
}

// PublicKey returns the key that clients can pin with Config.ServerKey.
func (s *Server) PublicKey() PublicKey { return s.config.Key.Public() }

// Len returns the number of connections.
func (s *Server) Len() int { return s.everyone.Len() }

// Backlog returns the number of connections that are waiting for a loop to get to them. If many
// still are when the next tick is due, the server is not keeping up.
func (s *Server) Backlog() (n int) {
	for _, l := range s.loops {
		l.do(func() { n += len(l.dirty) - l.served })
	}
	return n
}

// Conns returns the connections, in no order.
func (s *Server) Conns() []*Conn { return s.everyone.Conns() }

// Broadcast sends data to every connection, as Group.Broadcast does.
func (s *Server) Broadcast(data []byte, o Options) error { return s.everyone.Broadcast(data, o) }

// BroadcastExcept sends data to every connection but one.
func (s *Server) BroadcastExcept(except *Conn, data []byte, o Options) error {
	return s.everyone.BroadcastExcept(except, data, o)
}

// Close is Shutdown with no reason and no deadline. It waits for as long as any
// client is still acknowledging queued messages.
func (s *Server) Close() error { return s.Shutdown(context.Background(), "") }
