package handshake

import (
	"bytes"
	"crypto/ecdh"
	"crypto/hmac"
	"encoding/binary"
	"net/netip"
	"slices"
	"time"

	"github.com/flynn/noise"

	"github.com/rakwire/rakwire/reliability"
)

// A KCPGate is the server's side of the KCP wire's handshake. It is not safe for concurrent use.
type KCPGate struct {
	settings KCPSettings
	private  *ecdh.PrivateKey
	key      noise.DHKey
	cookies  signer
}

// NewKCPGate returns a gate for a server with the given X25519 key.
func NewKCPGate(s KCPSettings, private *ecdh.PrivateKey, secret Secret) *KCPGate {
	return &KCPGate{settings: s, private: private, key: keyPair(private), cookies: newSigner(secret)}
}

// AppendReply handles a datagram that belongs to no connection, and appends the answer, if it deserves one.
func (g *KCPGate) AppendReply(dst []byte, now time.Duration, from netip.AddrPort, request []byte, r Registry) []byte {
	if len(request) < prefixSize || request[0] != typeHello && request[0] != typeInit || string(request[1:versionAt]) != magic {
		return dst
	}
	switch plaintext := request[flagsAt]&flagPlaintext != 0; {
	case request[versionAt] != KCPVersion:
		return appendRefusal(dst, request, refuseVersion)
	case plaintext != g.settings.Plaintext:
		return appendRefusal(dst, request, refuseEncryption)
	case request[0] == typeInit:
		return g.answerInit(dst, now, from, request, r)
	case len(request) < helloSize:
		return dst
	}
	if why := r.Refusal(); why != nil {
		return turnAway(dst, request, r, why)
	}
	issued := now.Truncate(time.Microsecond)
	dst = append(appendReply(dst, typeCookie, request), request[prefixSize:helloSize]...)
	return append(appendClock(dst, issued), g.cookieMAC(from, issued, request)...)
}

func (g *KCPGate) cookieMAC(from netip.AddrPort, issued time.Duration, request []byte) []byte {
	return g.cookies.sign(from, issued, request[1:prefixSize])[:cookieMAC]
}

func (g *KCPGate) answerInit(dst []byte, now time.Duration, from netip.AddrPort, request []byte, r Registry) []byte {
	if len(request) < initNoiseAt+keySize {
		return dst
	}
	ticket := Ticket{Issued: readClock(request[prologueSize:]), Client: binary.BigEndian.Uint64(request[nonceAt:])}
	if now-ticket.Issued > cookieLifetime ||
		!hmac.Equal(request[prologueSize+clockSize:initClockAt], g.cookieMAC(from, ticket.Issued, request)) {
		return dst
	}
	switch latest := r.Latest(); {
	case latest != nil && !latest.rakNet && latest.Client == ticket.Client && latest.answer != nil:
		return appendAccept(dst, now, request, latest.answer)
	case latest != nil && (latest.Client == ticket.Client || ticket.Issued < latest.Issued):
		return dst // late or replayed
	}
	if why := r.Refusal(); why != nil {
		return turnAway(dst, request, r, why)
	}
	if r.Postpone(request) {
		return dst
	}
	terms, err := g.agree(request, r.NextID(), &ticket)
	switch {
	case err != nil:
		return appendRefusal(dst, request, refuseKey)
	case !r.Admit(ticket, terms):
		return turnAway(dst, request, r, ErrServerFull)
	}
	return appendAccept(dst, now, request, ticket.answer)
}

// agree runs Noise, and leaves its second message in the ticket.
func (g *KCPGate) agree(request []byte, id uint32, ticket *Ticket) (*Terms, error) {
	state, err := noise.NewHandshakeState(noise.Config{
		CipherSuite: newSuite(g.private), Pattern: pattern(request[flagsAt]&flagPinned != 0),
		Prologue: bytes.Clone(request[:prologueSize]), StaticKeypair: g.key,
	})
	if err != nil {
		return nil, err
	}
	if _, _, _, err := state.ReadMessage(nil, request[initNoiseAt:]); err != nil {
		return nil, err
	}
	offered := int(binary.BigEndian.Uint16(request[prefixSize:]))
	maxDatagram := min(g.settings.MaxDatagram, max(offered, reliability.SmallestDatagram))
	payload := binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint32(nil, id), uint16(maxDatagram))
	payload = append(payload, 0)
	if g.settings.Login {
		payload[len(payload)-1] = flagLogin
	}
	answer, toServer, toClient, err := state.WriteMessage(nil, payload)
	if err != nil {
		return nil, err
	}
	ticket.answer = answer
	options := reliability.KCPOptions{
		ConnectionID: id, SendKey: toClient.UnsafeKey(), ReceiveKey: toServer.UnsafeKey(),
		Plaintext: g.settings.Plaintext, Repair: g.settings.Repair,
	}
	claimedRTT := time.Duration(binary.BigEndian.Uint32(request[initClockAt+clockSize:])) * time.Microsecond
	return &Terms{
		Version: KCPVersion, MaxDatagram: maxDatagram, Login: g.settings.Login,
		RTT: min(claimedRTT, cookieLifetime), RemoteClock: readClock(request[initClockAt:]),
		newLink: func(c reliability.Config) reliability.Link { return reliability.NewKCP(c, options) },
	}, nil
}

func appendReply(dst []byte, kind byte, request []byte) []byte {
	return append(append(dst, kind), request[nonceAt:prefixSize]...)
}

func appendRefusal(dst, request []byte, why refusal) []byte {
	return append(appendReply(dst, typeRefusal, request), byte(why), KCPVersion)
}

func turnAway(dst, request []byte, r Registry, why error) []byte {
	r.Refused(why)
	return appendRefusal(dst, request, refusal(slices.Index(registryRefusals[:], why)))
}

// Waited moves the clock in a postponed request on, so that neither end takes the wait for part of the path.
func Waited(request []byte, d time.Duration) {
	appendClock(request[:initClockAt], readClock(request[initClockAt:])+d)
}

func appendAccept(dst []byte, now time.Duration, request, answer []byte) []byte {
	dst = append(appendReply(dst, typeAccept, request), request[initClockAt:][:clockSize]...)
	return append(appendClock(dst, now), answer...)
}
