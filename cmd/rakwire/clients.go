package main

import (
	"math"
	"net"
	"net/netip"
	"slices"

	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/peer/world"
)

// A member is a connection of the server, or a guest that came through the Sproto gate.
type member interface {
	RemoteAddr() net.Addr
	Kick(reason string)
}

// A listedClient is a member with the address that it had when it was listed.
type listedClient struct {
	member
	address netip.AddrPort
}

func (o *operator) clientCount() int {
	if o.server == nil {
		return 0
	}
	return o.server.Len() + len(o.game.Guests())
}

// clients returns those in prefix, or all for the zero prefix, in the order of their addresses.
func (o *operator) clients(prefix netip.Prefix) (found []listedClient) {
	add := func(m member) {
		address, _ := netip.ParseAddrPort(m.RemoteAddr().String()) // serve listens only on IP
		if !prefix.IsValid() || prefix.Contains(address.Addr().WithZone("")) {
			found = append(found, listedClient{m, address})
		}
	}
	for _, c := range o.server.Conns() {
		add(c)
	}
	for _, g := range o.game.Guests() {
		add(g)
	}
	slices.SortFunc(found, func(a, b listedClient) int { return a.address.Compare(b.address) })
	return found
}

func (c listedClient) attrs() []any {
	conn, ok := c.member.(*peer.Conn)
	if !ok {
		return []any{"client", c.address.String(), "wire", "sproto"}
	}
	s := conn.Stats()
	return []any{
		"client", c.address.String(), "wire", conn.Wire().String(),
		"rtt_ms", milliseconds(s.RTT), "loss", math.Round(s.Loss*1000) / 1000, "queued_bytes", s.QueuedBytes,
	}
}

func (c listedClient) isGuest() bool {
	_, ok := c.member.(*world.Guest)
	return ok
}
