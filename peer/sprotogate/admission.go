package sprotogate

import (
	"slices"

	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/peer/internal/udpio"
)

// judge asks the Login hook only about a client that the server would not turn away.
func (s *session) judge(login peer.Login) peer.Verdict {
	switch config := &s.gate.config; {
	case s.banned():
		return peer.Verdict{Code: codeBanned, Reason: peer.ErrBanned.Error()}
	case s.guest == nil && config.Server != nil && config.Server.Draining():
		return peer.Verdict{Code: codeFull, Reason: peer.ErrDraining.Error()}
	case config.Login != nil:
		return config.Login(s.open, login)
	}
	return peer.Verdict{Accept: true}
}

func (s *session) banned() bool {
	server, ip := s.gate.config.Server, udpio.AddrPortOf(s.conn.RemoteAddr()).Addr().WithZone("")
	return server != nil && slices.ContainsFunc(server.Bans(), func(b peer.Ban) bool { return b.Prefix.Contains(ip) })
}
