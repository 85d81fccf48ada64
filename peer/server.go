package peer

import (
	"context"
	"net"
	"sync/atomic"

	"github.com/rakwire/rakwire/peer/internal/handshake"
	"github.com/rakwire/rakwire/peer/internal/udpio"
)

// serverBuffer holds the acknowledgements of a tick to thousands of clients.
const serverBuffer = 4 << 20

// A Server accepts connections. They arrive as Connected events.
type Server struct {
	*Endpoint
	everyone *Group
	admitted atomic.Int64 // open or opening, in all loops
	rakNet   *handshake.RakNetHost
}

// Listen starts a server on a UDP address, such as "127.0.0.1:8011", "[::1]:8011", or
// ":8011" for every interface. ctx bounds only the setup: the server runs until Close.
func Listen(ctx context.Context, address string, config Config) (*Server, error) {
	if err := config.complete(serverLiveness); err != nil {
		return nil, err
	}
	sockets, err := udpio.Listen(ctx, address, udpio.Options{Loops: config.Loops, BufferBytes: serverBuffer})
	if err != nil {
		return nil, err
	}
	if granted := udpio.ReceiveBuffer(sockets[0]); granted > 0 && granted < min(serverBuffer, config.MaxClients*1024) {
		config.Logger.Warn("the system caps the socket's receive buffer, so crowds may lose datagrams; on Linux raise net.core.rmem_max",
			"granted", granted, "wanted", serverBuffer)
	}
	return startServer(config, sockets), nil
}

// ListenOn starts a server on any packet connection, such as one of package simnet.
// Unless it returns an error, the server takes conn over and closes it in the end.
func ListenOn(conn net.PacketConn, config Config) (*Server, error) {
	if err := config.complete(serverLiveness); err != nil {
		return nil, err
	}
	return startServer(config, []udpio.Socket{udpio.Wrap(conn, udpio.Options{})}), nil
}

func startServer(config Config, sockets []udpio.Socket) *Server {
	if config.Key == nil {
		config.Key = NewKey()
	}
	s := &Server{Endpoint: newEndpoint(config, sockets, udpio.BatchSize), rakNet: handshake.NewRakNetHost()}
	s.everyone = s.NewGroup()
	secret := handshake.NewSecret()
	for _, l := range s.loops {
		l.role = newAcceptor(s, l, secret)
	}
	s.start()
	return s
}

// PublicKey returns the key that clients can pin with Config.ServerKey.
func (s *Server) PublicKey() PublicKey { return s.config.Key.Public() }

// Len returns the number of connections.
func (s *Server) Len() int { return s.everyone.Len() }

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
