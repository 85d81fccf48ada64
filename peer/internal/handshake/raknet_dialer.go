package handshake

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/rakwire/rakwire/reliability"
)

const (
	rakNetRetryGap = 250 * time.Millisecond
	// triesPerRequest is how often a request goes unanswered before the dialler tries
	// something else: a smaller MTU for request 1, and a new cookie for request 2.
	triesPerRequest = 4
)

// mtuLadder holds the sizes that stock tries.
var mtuLadder = [...]int{LargestMTU, 1200, SmallestMTU}

type rakNetDialer struct {
	RakNetSettings
	server netip.AddrPort
	guid   uint64

	rung   int
	tries  int
	sendAt time.Duration

	reply1  *offline // once it has come
	askedAt time.Duration
}

// DialRakNet returns a Dialer for the RakNet wire.
func DialRakNet(s RakNetSettings, server netip.AddrPort) Dialer {
	return &rakNetDialer{RakNetSettings: s, server: server, guid: newGUID()}
}

func (d *rakNetDialer) Deadline() time.Duration { return d.sendAt }

func (d *rakNetDialer) AppendDatagram(dst []byte, now time.Duration) []byte {
	if now < d.sendAt {
		return dst
	}
	if d.tries == triesPerRequest {
		if d.reply1 == nil {
			d.rung = min(d.rung+1, len(mtuLadder)-1)
		}
		d.tries, d.reply1 = 0, nil
	}
	d.tries++
	d.sendAt = now + rakNetRetryGap
	request := offline{id: idRequest1, version: byte(d.Version), size: min(mtuLadder[d.rung], d.mtu(d.server)) - MTUOverhead}
	if r := d.reply1; r != nil {
		request = offline{id: idRequest2, hasCookie: r.hasCookie, cookie: r.cookie, address: d.server, mtu: d.agreedMTU(d.server, r.mtu), guid: d.guid}
	}
	return request.appendTo(dst)
}

func (d *rakNetDialer) Receive(now time.Duration, datagram []byte) (*Terms, error) {
	m, ok := parseOffline(datagram)
	switch {
	case !ok:
	case m.id == idReply1 && (d.reply1 == nil || d.reply1.cookie != m.cookie):
		d.reply1, d.tries, d.sendAt = &m, 0, now
		if d.askedAt == 0 {
			d.askedAt = now
		}
	case m.id == idReply2 && m.secure:
		return nil, fmt.Errorf("%w: the server is a secure build of RakNet, which is not supported", ErrEncryption)
	case m.id == idReply2 && d.askedAt != 0:
		options := reliability.RakNetOptions{Client: true, Version: d.Version, GUID: d.guid, Remote: d.server}
		terms := d.terms(options, d.agreedMTU(d.server, m.mtu))
		terms.RTT = max(now-d.askedAt, time.Microsecond)
		return terms, nil
	default:
		return nil, m.refusal(d.Version)
	}
	return nil, nil
}

// refusal returns the error that m stands for, if it is one.
func (m *offline) refusal(dialled int) error {
	switch m.id {
	case idIncompatible:
		return fmt.Errorf("%w: the server speaks RakNet protocol %d, and this client %d", ErrVersion, m.version, dialled)
	case idFull:
		return ErrServerFull
	case idBanned:
		return ErrBanned
	case idAlreadyConnected:
		return ErrAlreadyConnected
	}
	return nil
}
