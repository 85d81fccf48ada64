package kcpwire

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"testing"
	"time"

	"github.com/rakwire/rakwire/reliability/internal/core"
)

// These tests hold the bytes to docs/kcp-wire.md.

func unhex(text string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		panic(err)
	}
	return b
}

func TestGoldenDatagrams(t *testing.T) {
	key, header, body := [32]byte{2}, unhex("50 0001"), unhex("87 0000 41 000000 02 beef")
	mac := hmac.New(sha256.New, key[:])
	mac.Write(unhex("0000000000000001 50 0001 87 0000 41 000000 02 beef"))
	block, _ := aes.NewCipher(key[:])
	gcm, _ := cipher.NewGCM(block)
	for plaintext, want := range map[bool]string{
		true:  string(header) + string(body) + string(mac.Sum(nil)[:4]),
		false: string(header) + string(gcm.Seal(nil, unhex("00000000 0000000000000001"), body, header)),
	} {
		withPair(t, core.Config{}, Options{Plaintext: plaintext}, func(p *pair) {
			_ = p.server.Send(p.now(), core.Message{Data: unhex("beef"), Channel: 1})
			if got := p.server.AppendDatagram(nil, p.now()); string(got) != want {
				t.Errorf("with plaintext %v the datagram is %x, want %x", plaintext, got, want)
			}
		})
	}
}

func TestGoldenFrames(t *testing.T) {
	a := newArrivals()
	for _, n := range []uint64{4, 5, 6, 8, 9} {
		a.slide(n)
		a.taken.Set(n)
		a.owe(0, n, 0, true)
	}
	fragment := core.Part{
		Mode: core.ReliableSequenced, Channel: 31, Order: 1, Sequence: 2, SplitID: 3, Count: 300, Index: 4,
		Compressed: true, Control: true, Data: make([]byte, 5),
	}
	// Symbol 0 is 0000 01 07. In datagram 1, row 36 divides it by 0x24, which is to multiply by 0x60.
	var l Link
	l.Init(&core.Config{}, 100)
	l.protector.setting = 1
	l.appendRepair([]byte{7}, 0, 100, 0)
	l.Flight.Sent(0, 0, true)

	for want, got := range map[string][]byte{
		"02 0009 28 32 01 01 00 02":           a.appendAck(nil, 100, 40*time.Millisecond, 0.1),
		"03 0102":                             appendPing(nil, 0x10102),
		"04 0102 00000000000003e8":            appendPong(nil, 0x102, time.Millisecond),
		"05 82 02 6869":                       appendClose(nil, core.Ending{Cause: core.Aborted, Shutdown: true, Reason: "hi"}),
		"bf 07 000001 000002 0003 ac02 04 05": appendPartHeader(nil, &fragment),
		"07 0080 0005":                        appendSegment(nil, 5, make([]byte, 128))[:5],
		"11 0001 01 04 0000603d":              l.appendRepair(nil, 0, 100, 0),
	} {
		if string(got) != string(unhex(want)) {
			t.Errorf("got %x, want %s", got, want)
		}
	}
}
