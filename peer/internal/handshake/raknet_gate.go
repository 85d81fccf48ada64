package handshake

import (
	"cmp"
	"encoding/binary"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/rakwire/rakwire/reliability"
)

const (
	// MaxVersions is how many versions a cookie can tell apart.
	MaxVersions = 8
	// A cookie's low bits are the version's place in the list and the epoch's parity. The other 28 are a MAC.
	cookieVersionMask = MaxVersions - 1
	cookieEpochBit    = MaxVersions
	// A cookie is good in its own epoch and the next.
	cookieEpoch = cookieLifetime / 2

	// maxAskers bounds each of the two tables that stand in for cookies.
	maxAskers = 1 << 14
)

// A RakNetGate is the server's side of RakNet's offline messages. It is not safe for concurrent use.
type RakNetGate struct {
	settings RakNetSettings
	host     *RakNetHost
	cookies  signer
	// Request 2 does not repeat the version. Without cookies it is remembered here, unless it is the first listed.
	askers, olderAskers map[netip.AddrPort]int
	departures          departures
}

// NewRakNetGate returns a gate for one loop of host.
func NewRakNetGate(s RakNetSettings, host *RakNetHost, secret Secret) *RakNetGate {
	return &RakNetGate{settings: s, host: host, cookies: newSigner(secret)}
}

// Requested notes a RakNet client's first connected datagram. That is when its connection
// counts as made: every cookie that it asked for on the way is older, and cannot replace it.
func (t *Ticket) Requested(now time.Duration) {
	if t.answer != nil {
		t.Issued, t.answer = now, nil
	}
}

// AppendReply handles a datagram that belongs to no connection, and appends the answer, if it deserves one.
func (g *RakNetGate) AppendReply(dst []byte, now time.Duration, from netip.AddrPort, request []byte, r Registry) []byte {
	m, ok := parseOffline(request)
	if !ok || m.id != idPing && m.id != idPingIfOpen && m.id != idRequest1 && m.id != idRequest2 {
		return dst
	}
	switch why := r.Refusal(); {
	case errors.Is(why, ErrBanned):
		r.Refused(why)
		return g.appendRefusal(dst, idBanned)
	case m.id == idRequest1:
		return g.answerRequest1(dst, now, from, &m, r)
	case m.id == idRequest2:
		return g.answerRequest2(dst, now, from, &m, r)
	case m.id == idPingIfOpen && why != nil:
		return dst
	}
	grown := g.host.appendPong(dst, now, r.Origin(), m.time)
	if len(grown) == len(dst) {
		r.Refused(ErrPongRate)
	}
	return grown
}

func (g *RakNetGate) appendRefusal(dst []byte, id byte) []byte {
	refusal := offline{id: id, version: byte(g.settings.Versions[0]), guid: g.host.guid}
	return refusal.appendTo(dst)
}

func (g *RakNetGate) answerRequest1(dst []byte, now time.Duration, from netip.AddrPort, m *offline, r Registry) []byte {
	place := slices.Index(g.settings.Versions, int(m.version))
	if place < 0 {
		return g.appendRefusal(dst, idIncompatible)
	}
	reply := offline{id: idReply1, guid: g.host.guid, mtu: g.settings.agreedMTU(from, m.size+MTUOverhead)}
	// The padding tests the way back, which may be narrower.
	reply.size = min(m.size, reply.mtu-MTUOverhead)
	if g.settings.NoCookie {
		g.remember(from, place)
	} else {
		reply.hasCookie, reply.cookie = true, g.cookie(from, now/cookieEpoch, place, r.Latest())
	}
	return reply.appendTo(dst)
}

func (g *RakNetGate) remember(from netip.AddrPort, place int) {
	delete(g.askers, from)
	delete(g.olderAskers, from)
	if place == 0 {
		return
	}
	if g.askers == nil || len(g.askers) == maxAskers {
		g.askers, g.olderAskers = make(map[netip.AddrPort]int), g.askers
	}
	g.askers[from] = place
}

// cookie has no room for a time of issue. It signs the connection that the address has
// instead, or has just had, so it is void as soon as another is made.
func (g *RakNetGate) cookie(from netip.AddrPort, epoch time.Duration, place int, latest *Ticket) uint32 {
	var space [1 + 8 + 8 + 1]byte
	context := append(space[:0], byte(place))
	if latest == nil {
		latest = g.departures.since(epoch, from)
	}
	if latest != nil {
		context = binary.BigEndian.AppendUint64(context, uint64(latest.Issued))
		context = append(binary.BigEndian.AppendUint64(context, latest.Client), byte(len(latest.answer)))
	}
	mac := binary.BigEndian.Uint32(g.cookies.sign(from, epoch, context))
	return mac&^(cookieEpochBit|cookieVersionMask) | uint32(epoch&1)*cookieEpochBit | uint32(place)
}

// provenVersion returns the version that request 1 asked for, or false if m's cookie is no good.
func (g *RakNetGate) provenVersion(now time.Duration, from netip.AddrPort, m *offline, latest *Ticket) (int, bool) {
	if g.settings.NoCookie {
		return g.settings.Versions[max(g.askers[from], g.olderAskers[from])], true
	}
	place, epoch := int(m.cookie&cookieVersionMask), now/cookieEpoch
	if (epoch&1 != 0) != (m.cookie&cookieEpochBit != 0) {
		epoch--
	}
	if !m.hasCookie || place >= len(g.settings.Versions) || m.cookie != g.cookie(from, epoch, place, latest) {
		return 0, false
	}
	return g.settings.Versions[place], true
}

func (g *RakNetGate) answerRequest2(dst []byte, now time.Duration, from netip.AddrPort, m *offline, r Registry) []byte {
	latest := r.Latest()
	if latest != nil && latest.rakNet && latest.Client == m.guid && latest.answer != nil {
		return append(dst, latest.answer...)
	}
	version, proven := g.provenVersion(now, from, m, latest)
	if !proven {
		return dst
	}
	if latest != nil && g.settings.NoCookie || !g.host.claim(m.guid, from) {
		return g.appendRefusal(dst, idAlreadyConnected)
	}
	reply := offline{id: idReply2, guid: g.host.guid, address: from, mtu: g.settings.agreedMTU(from, m.mtu)}
	ticket := Ticket{Issued: now, Client: m.guid, answer: reply.appendTo(nil), rakNet: true}
	options := reliability.RakNetOptions{Version: version, GUID: g.host.guid, Remote: from}
	if why := r.Refusal(); why != nil || !r.Admit(ticket, g.settings.terms(options, reply.mtu)) {
		r.Refused(cmp.Or(why, ErrServerFull))
		g.host.Release(m.guid)
		return g.appendRefusal(dst, idFull)
	}
	return append(dst, ticket.answer...)
}
