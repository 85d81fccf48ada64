package peer

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/rakwire/rakwire/peer/internal/udpio"
)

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
