package handshake

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/flynn/noise"

	"github.com/rakwire/rakwire/reliability"
)

const (
	retryGap = 200 * time.Millisecond
	// attemptLifetime starts afresh well before the cookie expires, or when the server has restarted.
	attemptLifetime = 3 * time.Second
)

// KCPSettings are one end's choices on the KCP wire.
type KCPSettings struct {
	Plaintext   bool
	MaxDatagram int
	Repair      reliability.Repair
	// Login is set at a server that demands one.
	Login bool
}

type kcpDialer struct {
	KCPSettings
	serverKey []byte // nil if not pinned

	prefix   [prefixSize]byte
	sendAt   time.Duration
	giveUpAt time.Duration

	// Set once the cookie has come.
	noise    *noise.HandshakeState
	proof    []byte // the prologue and the cookie
	greeting []byte // Noise's first message
	rtt      time.Duration
}

// DialKCP returns a Dialer for the KCP wire. serverKey pins the server's public key, unless it is nil.
func DialKCP(s KCPSettings, serverKey []byte) Dialer {
	d := &kcpDialer{KCPSettings: s, serverKey: serverKey}
	copy(d.prefix[1:], magic)
	d.prefix[versionAt] = KCPVersion
	if s.Plaintext {
		d.prefix[flagsAt] |= flagPlaintext
	}
	if serverKey != nil {
		d.prefix[flagsAt] |= flagPinned
	}
	d.restart()
	return d
}

func (d *kcpDialer) restart() {
	d.prefix[0], d.noise = typeHello, nil
	rand.Read(d.prefix[nonceAt:])
}

func (d *kcpDialer) Deadline() time.Duration { return d.sendAt }

func (d *kcpDialer) AppendDatagram(dst []byte, now time.Duration) []byte {
	if now < d.sendAt {
		return dst
	}
	if d.noise != nil && now >= d.giveUpAt {
		d.restart()
	}
	d.sendAt = now + retryGap
	if d.noise == nil {
		return appendClock(append(dst, d.prefix[:]...), now)
	}
	d.sendAt += d.rtt / 2
	dst = appendClock(append(dst, d.proof...), now)
	return append(binary.BigEndian.AppendUint32(dst, uint32(d.rtt.Microseconds())), d.greeting...)
}

func (d *kcpDialer) Receive(now time.Duration, datagram []byte) (*Terms, error) {
	// Only someone who saw the request knows the nonce.
	if len(datagram) < refusalSize || !bytes.Equal(datagram[1:replySize], d.prefix[nonceAt:]) {
		return nil, nil
	}
	switch kind := datagram[0]; {
	case kind == typeRefusal:
		return nil, d.refused(refusal(datagram[replySize]), datagram[replySize+1])
	case kind == typeCookie && d.noise == nil && len(datagram) == cookieReply:
		return nil, d.takeCookie(now, datagram)
	case kind == typeAccept && d.noise != nil && len(datagram) == d.acceptSize():
		return d.takeAccept(now, datagram), nil
	}
	return nil, nil
}

func (d *kcpDialer) refused(why refusal, serverVersion byte) error {
	switch {
	case why == refuseVersion:
		return fmt.Errorf("%w: the server speaks version %d of the KCP wire, and this client %d", ErrVersion, serverVersion, KCPVersion)
	case why == refuseEncryption && d.Plaintext:
		return fmt.Errorf("%w: the server encrypts, and this client is set to plaintext", ErrEncryption)
	case why == refuseEncryption:
		return fmt.Errorf("%w: the server is set to plaintext, and this client encrypts", ErrEncryption)
	case why == refuseKey:
		return fmt.Errorf("%w: the server does not hold the key that this client pins", ErrServerKey)
	case int(why) < len(registryRefusals) && registryRefusals[why] != nil:
		return registryRefusals[why]
	}
	return fmt.Errorf("the server refuses, with code %d", why)
}

// roundTrip reads a reply's echo of our clock.
func roundTrip(now time.Duration, reply []byte) time.Duration {
	return min(max(now-readClock(reply[replySize:]), time.Microsecond), cookieLifetime)
}

func (d *kcpDialer) takeCookie(now time.Duration, datagram []byte) error {
	d.prefix[0] = typeInit
	prologue := binary.BigEndian.AppendUint16(bytes.Clone(d.prefix[:]), uint16(d.MaxDatagram))
	state, err := noise.NewHandshakeState(noise.Config{
		CipherSuite: newSuite(nil), Pattern: pattern(d.serverKey != nil), Initiator: true, Prologue: prologue, PeerStatic: d.serverKey,
	})
	if err == nil {
		d.greeting, _, _, err = state.WriteMessage(nil, nil)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrServerKey, err)
	}
	d.noise, d.rtt = state, roundTrip(now, datagram)
	d.proof = slices.Concat(prologue, datagram[replySize+clockSize:])
	d.sendAt, d.giveUpAt = now, now+attemptLifetime+d.rtt
	return nil
}

func (d *kcpDialer) acceptSize() int {
	size := acceptNoiseAt + keySize + acceptPayload + noiseTag
	if d.serverKey == nil {
		size += keySize + noiseTag
	}
	return size
}

func (d *kcpDialer) takeAccept(now time.Duration, datagram []byte) *Terms {
	payload, toServer, toClient, err := d.noise.ReadMessage(nil, datagram[acceptNoiseAt:])
	if err != nil {
		return nil // forged or damaged: the real one may still come
	}
	options := reliability.KCPOptions{
		Client: true, ConnectionID: binary.BigEndian.Uint32(payload),
		SendKey: toServer.UnsafeKey(), ReceiveKey: toClient.UnsafeKey(),
		Plaintext: d.Plaintext, Repair: d.Repair,
	}
	return &Terms{
		Version:     KCPVersion,
		Login:       payload[6]&flagLogin != 0,
		MaxDatagram: min(d.MaxDatagram, max(int(binary.BigEndian.Uint16(payload[4:])), reliability.SmallestDatagram)),
		RTT:         roundTrip(now, datagram),
		RemoteClock: readClock(datagram[replySize+clockSize:]),
		ServerKey:   [keySize]byte(d.noise.PeerStatic()),
		newLink:     func(c reliability.Config) reliability.Link { return reliability.NewKCP(c, options) },
	}
}
