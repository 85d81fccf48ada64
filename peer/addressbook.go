package peer

import (
	"encoding/binary"
	"net/netip"
)

// An addressBook finds connections by address, as each datagram on the RakNet wire needs.
// IPv4 has a map of its own: an integer key is quicker to hash and smaller.
type addressBook struct {
	v4     map[uint64]*Conn
	others map[netip.AddrPort]*Conn
}

func v4Key(address netip.AddrPort) uint64 {
	ip := address.Addr().As4()
	return uint64(binary.BigEndian.Uint32(ip[:]))<<16 | uint64(address.Port())
}

func (b *addressBook) get(address netip.AddrPort) *Conn {
	if address.Addr().Is4() {
		return b.v4[v4Key(address)]
	}
	return b.others[address]
}

// set removes the entry if c is nil.
func (b *addressBook) set(address netip.AddrPort, c *Conn) {
	if address.Addr().Is4() {
		setOrDelete(&b.v4, v4Key(address), c)
	} else {
		setOrDelete(&b.others, address, c)
	}
}

func setOrDelete[K comparable](m *map[K]*Conn, key K, c *Conn) {
	switch {
	case c == nil:
		if delete(*m, key); len(*m) == 0 {
			*m = nil // a map never shrinks
		}
	case *m == nil:
		*m = map[K]*Conn{key: c}
	default:
		(*m)[key] = c
	}
}
