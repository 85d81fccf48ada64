package handshake

import (
	"crypto/rand"
	"encoding/binary"
	"net/netip"

	"github.com/rakwire/rakwire/reliability"
)

// RakNetSettings are one end's choices on the RakNet wire.
type RakNetSettings struct {
	// Login is set at a server that asks the game about each password.
	Login bool
	// Version is what a client dials, and Versions what a server accepts: 1 to MaxVersions of them.
	Version  int
	Versions []int
	Password string
	NoCookie bool

	MaxDatagram       int
	PipelineFragments bool
	ShiftTimestamps   bool
}

func newGUID() uint64 {
	var b [8]byte
	rand.Read(b[:])
	// Stock takes all ones to mean nobody, and go-raknet expects a client's to be negative.
	return binary.BigEndian.Uint64(b[:])&^1 | 1<<63
}

// mtu is the largest that this end agrees to with remote.
func (s *RakNetSettings) mtu(remote netip.AddrPort) int {
	if remote.Addr().Is6() {
		return min(s.MaxDatagram+MTUOverhead, largestMTUOverIPv6)
	}
	return min(s.MaxDatagram+MTUOverhead, LargestMTU)
}

// agreedMTU brings what the other end proposes within bounds.
func (s *RakNetSettings) agreedMTU(remote netip.AddrPort, proposed int) int {
	return max(min(proposed, s.mtu(remote)), SmallestMTU)
}

// terms completes o with the settings.
func (s *RakNetSettings) terms(o reliability.RakNetOptions, mtu int) *Terms {
	o.Password, o.PipelineFragments, o.ShiftTimestamps = s.Password, s.PipelineFragments, s.ShiftTimestamps
	o.Screen = s.Login && !o.Client
	return &Terms{
		RakNet: true, Login: o.Screen, Version: o.Version, MaxDatagram: min(mtu-MTUOverhead, s.MaxDatagram),
		newLink: func(c reliability.Config) reliability.Link { return reliability.NewRakNet(c, o) },
	}
}
