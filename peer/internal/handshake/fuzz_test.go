package handshake

import (
	"bytes"
	"crypto/ecdh"
	"crypto/rand"
	"encoding/binary"
	"testing"
	"time"

	"github.com/flynn/noise"

	"github.com/rakwire/rakwire/reliability"
)

// An inbox counts what a link delivers.
type inbox struct{ messages int }

func (*inbox) Opened()                       {}
func (i *inbox) Deliver(reliability.Message) { i.messages++ }
func (*inbox) Receipt(uint64, bool)          {}
func (*inbox) Full() bool                    { return false }

func newServerKey(tb testing.TB) *ecdh.PrivateKey {
	key, err := ecdh.X25519().GenerateKey(rand.Reader)
	if err != nil {
		tb.Fatal(err)
	}
	return key
}

func damaged(datagram, mask []byte, growth int8) []byte {
	out := make([]byte, max(0, len(datagram)+int(growth)))
	copy(out, datagram)
	for i := range min(len(out), len(mask)) {
		out[i] ^= mask[i]
	}
	return out
}

// carries reports whether a message passes from a link on the one terms to a link on the other.
func carries(t *testing.T, now time.Duration, from, to *Terms) bool {
	var heard inbox
	sender := from.Link(reliability.Config{Now: now, Receiver: &inbox{}})
	receiver := to.Link(reliability.Config{Now: now, Receiver: &heard})
	if err := sender.Send(now, reliability.Message{Data: []byte("hello")}); err != nil {
		t.Fatal(err)
	}
	_ = receiver.Receive(now, sender.AppendDatagram(nil, now))
	return heard.messages == 1
}

// FuzzKCPHandshake damages one of the four datagrams. The dial must fail, or end with both sides agreed.
func FuzzKCPHandshake(f *testing.F) {
	for step := range uint8(4) {
		f.Add(step, []byte{}, int8(0), step%2 == 0)
		f.Add(step, append(make([]byte, initClockAt), 0xff), int8(-1), step%2 == 1)
	}
	key, settings := newServerKey(f), KCPSettings{MaxDatagram: reliability.DefaultDatagram}
	f.Fuzz(func(t *testing.T, step uint8, mask []byte, growth int8, pinned bool) {
		var pin []byte
		if pinned {
			pin = key.PublicKey().Bytes()
		}
		gate, dialer, d := NewKCPGate(settings, key, Secret{}), DialKCP(settings, pin), newDoorway(usualSettings())
		sent := uint8(0)
		travel := func(datagram []byte) []byte {
			if sent++; sent-1 == step%4 {
				return damaged(datagram, mask, growth)
			}
			return datagram
		}
		for range 2 * attemptLifetime / retryGap {
			d.now = max(d.now, dialer.Deadline())
			request := travel(dialer.AppendDatagram(nil, d.now))
			reply := gate.AppendReply(nil, d.now, d.from, request, d)
			if len(reply) > 3*len(request) {
				t.Fatalf("%d bytes answer %d", len(reply), len(request))
			}
			terms, err := dialer.Receive(d.now, travel(reply))
			switch {
			case err != nil && len(mask) == 0 && growth == 0:
				t.Fatal("an undamaged dial fails:", err)
			case err != nil:
				return
			case terms == nil:
				continue
			}
			atServer := d.admitted[len(d.admitted)-1]
			if !bytes.Equal(terms.ServerKey[:], key.PublicKey().Bytes()) || terms.MaxDatagram != atServer.MaxDatagram || !carries(t, d.now, terms, atServer) {
				t.Fatalf("the client settled on %+v, and the server on %+v", terms, atServer)
			}
			return
		}
		t.Fatal("the dial never recovers from one damaged datagram")
	})
}

// FuzzKCPAccept answers a dial with an authentic accept that holds arbitrary terms and clocks.
func FuzzKCPAccept(f *testing.F) {
	f.Add([]byte{0, 0, 0, 1, 4, 0xb0, 0}, uint64(0), uint64(0))
	f.Add(make([]byte, acceptPayload), ^uint64(0), uint64(1)<<53)
	key := newServerKey(f)
	f.Fuzz(func(t *testing.T, payload []byte, echo, clock uint64) {
		const now, limit = time.Hour, 600
		settings := KCPSettings{MaxDatagram: limit}
		dialer, d := DialKCP(settings, nil), newDoorway(usualSettings())
		_, _ = dialer.Receive(now, NewKCPGate(settings, key, Secret{}).AppendReply(nil, now, d.from, dialer.AppendDatagram(nil, now), d))
		request := dialer.AppendDatagram(nil, now)
		state, err := noise.NewHandshakeState(noise.Config{
			CipherSuite: newSuite(key), Pattern: pattern(false), Prologue: request[:prologueSize], StaticKeypair: keyPair(key),
		})
		if err == nil {
			_, _, _, err = state.ReadMessage(nil, request[initNoiseAt:])
		}
		if err != nil {
			t.Fatal(err)
		}
		accept := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(appendReply(nil, typeAccept, request), echo), clock)
		if accept, _, _, err = state.WriteMessage(accept, payload); err != nil {
			return // longer than Noise carries
		}
		terms, err := dialer.Receive(now, accept)
		if err != nil || (terms != nil) != (len(payload) == acceptPayload) {
			t.Fatalf("a payload of %d bytes gives %+v, %v", len(payload), terms, err)
		}
		if terms == nil {
			return
		}
		link := terms.Link(reliability.Config{Now: now, Receiver: &inbox{}})
		if err := link.Send(now, reliability.Message{Data: make([]byte, 4*limit)}); err != nil {
			t.Fatal(err)
		}
		if size := len(link.AppendDatagram(nil, now)); size == 0 || size > limit || terms.RTT <= 0 || terms.RTT > cookieLifetime {
			t.Fatalf("%+v lead to a datagram of %d bytes", terms, size)
		}
	})
}

// A scriptedProber answers each exchange with the next reply of its script, which follows a length byte.
type scriptedProber struct {
	script    []byte
	now       time.Duration
	exchanges int
}

func (p *scriptedProber) Now() time.Duration { return p.now }

func (p *scriptedProber) Exchange(patience time.Duration, answers func([]byte) bool, requests ...[]byte) bool {
	p.exchanges++
	if len(p.script) > 0 {
		size := min(int(p.script[0]), len(p.script)-1)
		reply := bytes.Clone(p.script[1 : 1+size])
		p.script = p.script[1+size:]
		if request := requests[0]; size >= replySize && IsKCP(reply[0]) && IsKCP(request[0]) {
			copy(reply[1:], request[nonceAt:prefixSize]) // a server sees the nonce
		}
		if answers(reply) {
			p.now += time.Millisecond
			return true
		}
	}
	p.now += patience
	return false
}

// FuzzSurvey checks that no answers keep a ping going, or put nonsense in its result.
func FuzzSurvey(f *testing.F) {
	var script []byte
	for _, kind := range []byte{typeCookie, typeRefusal, typeCookie} {
		script = append(append(script, refusalSize, kind), make([]byte, refusalSize-1)...)
	}
	for _, m := range []offline{{id: idPong, time: 1}, {id: idIncompatible, version: 9}, {id: idPong, time: 2}, {id: idReply1, mtu: 1200}, {id: idBanned}} {
		reply := m.appendTo(nil)
		script = append(append(script, byte(len(reply))), reply...)
		f.Add(script)
	}
	f.Fuzz(func(t *testing.T, script []byte) {
		prober := &scriptedProber{script: script, now: time.Hour}
		s := NewSurvey(prober, false, 6)
		if !s.Knock() {
			return
		}
		s.Run()
		if most := probeTries * (2*MaxVersions + 12); prober.exchanges > most || prober.now > time.Hour+time.Minute {
			t.Errorf("%d exchanges, which end at %v", prober.exchanges, prober.now)
		}
		if s.RTT < 0 || s.RakNet.MTU < 0 || s.RakNet.MTU > LargestMTU || !s.RakNet.Answered && len(s.RakNet.Versions) > 0 {
			t.Errorf("the result is %+v", s)
		}
	})
}
