package peer

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/rakwire/rakwire/peer/internal/handshake"
	"github.com/rakwire/rakwire/peer/internal/udpio"
)

// clientSocket keeps a client small: a process may hold many.
var clientSocket = udpio.Options{Batch: 64, BufferBytes: 2 << 20}

// Dial connects to the server at a UDP address, such as "example.com:8011" or
// "[::1]:8011". ctx bounds only the handshake.
func Dial(ctx context.Context, address string, config Config) (*Client, error) {
	if err := config.complete(clientLiveness); err != nil {
		return nil, err
	}
	socket, path, err := openTowards(ctx, address)
	if err != nil {
		return nil, fmt.Errorf("dial %s: %w", address, err)
	}
	client, err := dial(ctx, socket, path, config)
	if err != nil {
		return nil, fmt.Errorf("dial %s: %w", address, err)
	}
	return client, nil
}

// DialOn connects over any packet connection, such as one of package simnet. It takes
// conn over and closes it in the end, also if it returns an error.
func DialOn(ctx context.Context, conn net.PacketConn, server net.Addr, config Config) (*Client, error) {
	if err := config.complete(clientLiveness); err != nil {
		conn.Close()
		return nil, err
	}
	client, err := dial(ctx, udpio.Wrap(conn, clientSocket), udpio.PathTo(server), config)
	if err != nil {
		return nil, fmt.Errorf("dial %s: %w", server, err)
	}
	return client, nil
}

// openTowards resolves a server's address and opens a socket that can reach it.
func openTowards(ctx context.Context, address string) (udpio.Socket, udpio.Path, error) {
	remote, err := resolve(ctx, address)
	if err != nil {
		return nil, udpio.Path{}, err
	}
	local := "[::]:0"
	if remote.Addr().Is4() {
		local = "0.0.0.0:0"
	}
	sockets, err := udpio.Listen(ctx, local, clientSocket)
	if err != nil {
		return nil, udpio.Path{}, err
	}
	return sockets[0], udpio.PathTo(net.UDPAddrFromAddrPort(remote)), nil
}

// resolve prefers IPv4, as package net does for UDP, and takes a wildcard to mean this host.
func resolve(ctx context.Context, address string) (netip.AddrPort, error) {
	host, service, err := net.SplitHostPort(address)
	if err != nil {
		return netip.AddrPort{}, err
	}
	port, err := net.DefaultResolver.LookupPort(ctx, "udp", service)
	if err != nil {
		return netip.AddrPort{}, err
	}
	if port == 0 {
		return netip.AddrPort{}, fmt.Errorf("address %s has no port to dial", address)
	}
	ip, err := netip.ParseAddr(host)
	if host == "" {
		ip = netip.IPv4Unspecified()
	} else if err != nil {
		ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		if err != nil {
			return netip.AddrPort{}, err
		}
		ip = ips[max(0, slices.IndexFunc(ips, func(ip netip.Addr) bool { return ip.Unmap().Is4() }))]
	}
	switch ip = ip.Unmap(); ip {
	case netip.IPv4Unspecified():
		ip = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	case netip.IPv6Unspecified():
		ip = netip.IPv6Loopback()
	}
	return netip.AddrPortFrom(ip, uint16(port)), nil
}

func (c *Config) dialer(server netip.AddrPort) handshake.Dialer {
	if c.Wire == RakNet {
		return handshake.DialRakNet(c.rakNetSettings(), server)
	}
	var pinned []byte
	if c.ServerKey != (PublicKey{}) {
		pinned = c.ServerKey[:]
	}
	return handshake.DialKCP(c.kcpSettings(), pinned)
}

func dial(ctx context.Context, socket udpio.Socket, path udpio.Path, config Config) (*Client, error) {
	if config.Wire == RakNet && config.ServerKey != (PublicKey{}) {
		socket.Close()
		return nil, fmt.Errorf("%w: a key is pinned, and the RakNet wire cannot check one", ErrServerKey)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, config.DialTimeout, fmt.Errorf("%w within %v", ErrNoAnswer, config.DialTimeout))
	defer cancel()
	c := &Client{Endpoint: newEndpoint(config, []udpio.Socket{socket}, clientSocket.Batch), settled: make(chan struct{})}
	terms, err := shakeHands(ctx, socket, path, &c.clock, config.dialer(path.Remote))
	if err != nil {
		socket.Close()
		return nil, err
	}
	l := c.loops[0]
	l.role = (*dialled)(c)
	c.serverKey, c.conn = terms.ServerKey, l.add(c.clock.now(), path, terms)
	c.start()
	select {
	case <-c.settled:
	case <-ctx.Done():
		c.abort("")
		<-c.done
		return nil, context.Cause(ctx)
	}
	if !c.conn.opened {
		<-c.done
		if terms.RakNet && c.conn.last.ending.Cause == Refused { // its one refusal that comes after the offline handshake
			return nil, ErrPassword
		}
		return nil, fmt.Errorf("%v: %q", c.conn.last.ending.Cause, c.conn.last.ending.Reason)
	}
	return c, nil
}

// shakeHands runs a Dialer on a socket that no loop owns yet.
func shakeHands(ctx context.Context, socket udpio.Socket, path udpio.Path, clock *clock, d handshake.Dialer) (*handshake.Terms, error) {
	defer context.AfterFunc(ctx, socket.Wake)()
	var request []byte
	var writeErr error
	for ctx.Err() == nil {
		if request = d.AppendDatagram(request[:0], clock.now()); len(request) > 0 {
			_, writeErr = socket.Write([]udpio.Datagram{{Data: request, Path: path}})
		}
		socket.Wait(min(d.Deadline()-clock.now(), time.Hour))
		replies, err := socket.Read()
		if err != nil {
			return nil, err
		}
		for _, reply := range replies {
			if reply.Path.Remote != path.Remote {
				continue
			}
			if terms, err := d.Receive(clock.now(), reply.Data); terms != nil || err != nil {
				return terms, err
			}
		}
	}
	if writeErr != nil {
		return nil, fmt.Errorf("%w: %w", context.Cause(ctx), writeErr)
	}
	return nil, context.Cause(ctx)
}
