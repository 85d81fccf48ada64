package handshake

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"slices"
	"time"

	"github.com/rakwire/rakwire/reliability"
)

const (
	// probeTries is how often a question goes unanswered before silence counts as its answer.
	probeTries = 4
	// probeMargin is added to twice the round trip, as the wait for each answer.
	probeMargin = 60 * time.Millisecond
)

// A Prober carries a survey's datagrams.
type Prober interface {
	Now() time.Duration
	// Exchange sends the requests, and reports whether a reply came within patience that answers accepted.
	Exchange(patience time.Duration, answers func(reply []byte) bool, requests ...[]byte) bool
}

// A WireStatus is what a survey finds on one wire; package peer describes the fields.
type WireStatus struct {
	Answered bool
	Versions []int
	MTU      int
	Refusal  error
}

// A Survey questions a server with the messages that leave no state there.
type Survey struct {
	RTT         time.Duration
	GUID        uint64
	PongData    []byte
	KCP, RakNet WireStatus

	prober    Prober
	plaintext bool
	version   int
	nonce     [nonceSize]byte
	began     time.Duration
	pings     uint64
}

// NewSurvey returns a survey for a client that would dial with these settings.
func NewSurvey(p Prober, plaintext bool, rakNetVersion int) *Survey {
	s := &Survey{prober: p, plaintext: plaintext, version: rakNetVersion, began: p.Now()}
	rand.Read(s.nonce[:])
	return s
}

// Knock asks on both wires at once, and reports whether either answered. Call it until it does, and then Run.
func (s *Survey) Knock() bool {
	ping := offline{id: idPing, time: uint64(s.prober.Now().Milliseconds())}
	return s.prober.Exchange(rakNetRetryGap, func(reply []byte) bool {
		m, isRakNet := parseOffline(reply)
		s.RTT = s.prober.Now() - s.began
		if isRakNet && m.id == idPong {
			s.RTT = min(s.RTT, max(0, s.prober.Now()-time.Duration(m.time)*time.Millisecond))
		}
		return isRakNet || s.isKCPReply(reply)
	}, s.hello(s.plaintext, 0), ping.appendTo(nil), request1(s.version, SmallestMTU))
}

// Run asks the questions whose answers fill in the Survey.
func (s *Survey) Run() {
	s.surveyKCP()
	s.surveyRakNet()
}

// ask repeats a request until it is answered, and learns the round trip if the first one is.
func (s *Survey) ask(request []byte, answers func([]byte) bool) {
	for try := range probeTries {
		if sentAt := s.prober.Now(); s.prober.Exchange(2*s.RTT+probeMargin, answers, request) {
			if try == 0 {
				s.RTT = s.prober.Now() - sentAt
			}
			return
		}
	}
}

func (s *Survey) hello(plaintext bool, size int) []byte {
	hello := make([]byte, max(size, helloSize))
	copy(hello[1:], magic)
	hello[0], hello[versionAt] = typeHello, KCPVersion
	if plaintext {
		hello[flagsAt] = flagPlaintext
	}
	copy(hello[nonceAt:], s.nonce[:])
	return hello
}

func (s *Survey) isKCPReply(reply []byte) bool {
	return len(reply) >= refusalSize && (reply[0] == typeCookie || reply[0] == typeRefusal) && bytes.Equal(reply[1:replySize], s.nonce[:])
}

// askKCP gives each question a nonce of its own, so that a late answer is not taken for the next one's.
func (s *Survey) askKCP(size int) (reply []byte) {
	binary.BigEndian.PutUint64(s.nonce[:], binary.BigEndian.Uint64(s.nonce[:])+1)
	s.ask(s.hello(s.plaintext, size), func(b []byte) bool {
		if s.isKCPReply(b) {
			reply = bytes.Clone(b)
		}
		return reply != nil
	})
	return reply
}

func (s *Survey) surveyKCP() {
	reply := s.askKCP(0)
	if reply == nil {
		return
	}
	s.KCP = WireStatus{Answered: true, Versions: []int{KCPVersion}}
	if reply[0] == typeRefusal {
		dialer := kcpDialer{KCPSettings: KCPSettings{Plaintext: s.plaintext}}
		s.KCP.Versions[0], s.KCP.Refusal = int(reply[replySize+1]), dialer.refused(refusal(reply[replySize]), reply[replySize+1])
	}
	for _, size := range [...]int{reliability.LargestDatagram, reliability.DefaultDatagram, reliability.SmallestDatagram} {
		if s.askKCP(size) != nil {
			s.KCP.MTU = size + MTUOverhead
			return
		}
	}
}

func request1(version, mtu int) []byte {
	request := offline{id: idRequest1, version: byte(version), size: mtu - MTUOverhead}
	return request.appendTo(nil)
}

// askRakNet returns the first answer that is wanted or a ban. Its ID is 0 if there is none.
func (s *Survey) askRakNet(request []byte, wanted func(*offline) bool) (answer offline) {
	s.ask(request, func(reply []byte) bool {
		m, ok := parseOffline(reply)
		if ok = ok && (m.id == idBanned || wanted(&m)); ok {
			answer, s.GUID, s.RakNet.Answered = m, m.guid, true
		}
		if ok && m.id == idPong {
			s.PongData = bytes.Clone(m.data)
		}
		return ok
	})
	return answer
}

func (s *Survey) ping(id byte) offline {
	s.pings++
	ping := offline{id: id, time: s.pings}
	return s.askRakNet(ping.appendTo(nil), func(m *offline) bool { return m.id == idPong && m.time == ping.time })
}

func (s *Survey) surveyRakNet() {
	status, first := &s.RakNet, s.ping(idPing)
	if first.id == idBanned {
		status.Refusal = ErrBanned
		return
	}
	s.surveyVersions(first.id == idPong)
	if len(status.Versions) == 0 {
		return
	}
	for _, mtu := range mtuLadder {
		if reply := s.askRakNet(request1(status.Versions[0], mtu), func(m *offline) bool { return m.id == idReply1 }); reply.id == idReply1 {
			status.MTU = min(reply.mtu, mtu)
			break
		}
	}
	if status.Refusal == nil && first.id == idPong && s.ping(idPingIfOpen).id != idPong {
		status.Refusal = ErrServerFull
	}
}

// surveyVersions tries the client's version, the well-known ones, and one that a refusal names.
func (s *Survey) surveyVersions(answersPings bool) {
	status, candidates := &s.RakNet, []int{s.version, 6, 10, 11}
	for i := 0; i < len(candidates) && i <= MaxVersions; i++ {
		version := candidates[i]
		if slices.Contains(candidates[:i], version) {
			continue
		}
		reply := s.askRakNet(request1(version, SmallestMTU), func(m *offline) bool { return m.id == idReply1 || m.id == idIncompatible })
		if !status.Answered {
			return
		}
		if i == 0 {
			status.Refusal = reply.refusal(version)
		}
		switch reply.id {
		case idReply1:
			status.Versions = append(status.Versions, version)
		case idIncompatible:
			candidates = append(candidates, int(reply.version))
		}
		if answersPings { // a reply does not say which request it is for, so let any copy of it pass
			s.ping(idPing)
		}
	}
	slices.Sort(status.Versions)
}
