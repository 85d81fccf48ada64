package handshake

import (
	"bytes"
	"fmt"
	"hash/maphash"
	"net/netip"
	"sync"
	"time"
)

const (
	// A pong can be 17 times its ping, so their bytes are rationed: each second, for one IP address and for all.
	pongBytesPerAddress = 16 << 10
	pongBytesInAll      = 1 << 20
	// pongAccounts is how many rations the addresses are hashed into, so that they cost no memory each.
	pongAccounts = 1024
)

// A RakNetHost is what all the loops of one server share on the RakNet wire. It is safe for concurrent use.
type RakNetHost struct {
	guid uint64
	seed maphash.Seed

	mu       sync.Mutex
	pongData []byte
	clients  map[uint64]guidUse
	// Each ration is the time up to which its rate has been spent.
	rations     [pongAccounts]time.Duration
	totalRation time.Duration
}

// A guidUse counts two connections while one replaces the other.
type guidUse struct {
	address netip.AddrPort
	count   int
}

// NewRakNetHost returns a host with a random GUID.
func NewRakNetHost() *RakNetHost {
	return &RakNetHost{guid: newGUID() &^ (1 << 63), seed: maphash.MakeSeed(), clients: make(map[uint64]guidUse)}
}

// SetPongData keeps a copy of data for the answers to pings.
func (h *RakNetHost) SetPongData(data []byte) error {
	if len(data) > MaxPongData {
		return fmt.Errorf("pong data of %d bytes: RakNet clients drop more than %d", len(data), MaxPongData)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.pongData = bytes.Clone(data)
	return nil
}

// appendPong appends nothing once a ration is spent.
func (h *RakNetHost) appendPong(dst []byte, now time.Duration, to netip.Addr, echo uint64) []byte {
	h.mu.Lock()
	defer h.mu.Unlock()
	pong := offline{id: idPong, time: echo, guid: h.guid, data: h.pongData}
	grown := pong.appendTo(dst)
	cost := time.Duration(len(grown)-len(dst)) * time.Second
	ration := &h.rations[maphash.Comparable(h.seed, to.As16())%pongAccounts]
	own, total := max(*ration, now)+cost/pongBytesPerAddress, max(h.totalRation, now)+cost/pongBytesInAll
	if max(own, total) > now+time.Second {
		return dst
	}
	*ration, h.totalRation = own, total
	return grown
}

// claim reports false if a client at another address has the GUID.
func (h *RakNetHost) claim(guid uint64, from netip.AddrPort) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	use, taken := h.clients[guid]
	if taken && use.address != from {
		return false
	}
	h.clients[guid] = guidUse{from, use.count + 1}
	return true
}

// Release frees the GUID of a connection that has ended: its Ticket's Client.
func (h *RakNetHost) Release(guid uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if use := h.clients[guid]; use.count > 1 {
		h.clients[guid] = guidUse{use.address, use.count - 1}
	} else {
		delete(h.clients, guid)
	}
}
