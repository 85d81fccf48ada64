package peer

import "github.com/rakwire/rakwire/reliability"

const (
	// A walk over many connections reads connStride of them at a time, so that their cache
	// misses overlap, and asks for each link linkLead places before its turn.
	connStride = 16
	linkLead   = 2
)

// prefetch is called before each step i of a walk over conns, some of which may be nil.
func (l *loop) prefetch(conns []*Conn, i int, next reliability.Upcoming) {
	if i%connStride == 0 {
		for _, c := range conns[i:min(len(conns), i+connStride+linkLead)] {
			if c != nil {
				l.sink += c.slot + c.path.Remote.Addr().BitLen()
			}
		}
	}
	hint := func(i int, next reliability.Upcoming) {
		if i < len(conns) && conns[i] != nil && conns[i].link != nil {
			conns[i].link.Prefetch(next)
		}
	}
	if next == reliability.UpcomingSend {
		hint(i+2*linkLead, next)
		return
	}
	hint(i+1, next)
	hint(i+linkLead, reliability.UpcomingUse)
}
