package proxy

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"sync"
	"time"

	"github.com/pires/go-proxyproto"

	"github.com/rakwire/rakwire/peer/internal/udpio"
)

const (
	shards = 64
	// A table that has flowsPerShard forgets those that were silent while it filled.
	flowsPerShard = 2048
	// settled is the silence after which a flow may stand for another client. Where a proxy writes
	// only the first header, any later one could be the client's own forgery.
	settled = 20 * time.Second
	// forgotten keeps a flow whose first datagram was lost from being taken for an earlier client's.
	forgotten = 5 * time.Minute

	// fixedSize is the signature, the version, the family and the length of the rest.
	fixedSize = 16
	// longestKept is a header with IPv6 addresses and a few extensions.
	longestKept = 128
)

// A flow is what one port of a proxy carries.
type flow struct {
	client netip.AddrPort
	header []byte // the last one, which spares parsing its repeats
	seen   time.Time
}

type flowTable struct {
	mu           sync.Mutex
	newer, older map[netip.AddrPort]*flow
}

func (t *flowTable) find(from netip.AddrPort, now time.Time) *flow {
	f := t.newer[from]
	if f == nil && t.older[from] != nil {
		f = t.older[from]
		t.put(from, f)
	}
	if f == nil || now.Sub(f.seen) > forgotten {
		return nil
	}
	return f
}

func (t *flowTable) put(from netip.AddrPort, f *flow) {
	if t.newer == nil || len(t.newer) == flowsPerShard {
		t.newer, t.older = make(map[netip.AddrPort]*flow), t.newer
	}
	t.newer[from] = f
}

// Client returns whom the flow from a proxy's address stands for, if a header has said.
func (p *Proxies) Client(from netip.AddrPort) (client netip.AddrPort, known bool) {
	t := &p.flows[from.Port()%shards]
	t.mu.Lock()
	defer t.mu.Unlock()
	if f := t.find(from, time.Now()); f != nil {
		return f.client, true
	}
	return netip.AddrPort{}, false
}

// strip returns what follows the header, if there is one, and nil for a datagram to drop.
func (p *Proxies) strip(from netip.AddrPort, datagram []byte) []byte {
	t, now := &p.flows[from.Port()%shards], time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	f, size := t.find(from, now), headerSize(datagram)
	if header := datagram[:size]; size > 0 && (f == nil || !bytes.Equal(header, f.header)) {
		client, ok := parseClient(header, from)
		if !ok || f != nil && f.client != client && now.Sub(f.seen) < settled {
			p.dropped.Add(1)
			return nil
		}
		f = &flow{client: client}
		if size <= longestKept {
			f.header = bytes.Clone(header)
		}
		t.put(from, f)
	}
	if f != nil {
		f.seen = now
	}
	return datagram[size:]
}

// headerSize is 0 if there is none, and all of a datagram that ends inside one.
func headerSize(datagram []byte) int {
	switch {
	case !bytes.HasPrefix(datagram, proxyproto.SIGV2):
		return 0
	case len(datagram) < fixedSize:
		return len(datagram)
	}
	return min(fixedSize+int(binary.BigEndian.Uint16(datagram[fixedSize-2:])), len(datagram))
}

// parseClient takes a proxy's own traffic, such as a health check, to be from the proxy.
func parseClient(header []byte, proxy netip.AddrPort) (client netip.AddrPort, ok bool) {
	h, _, err := proxyproto.ParseUDPDatagram(header)
	if err != nil {
		return client, false
	}
	if h.Command.IsLocal() || h.SourceAddr == nil {
		return proxy, true
	}
	client = udpio.AddrPortOf(h.SourceAddr)
	return client, client.IsValid()
}
