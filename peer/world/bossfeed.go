package world

import "github.com/rakwire/rakwire/peer"

// A bossFeed sends the boss to a server's clients, at the cost of one broadcast a tick.
type bossFeed struct {
	audience  *peer.Group // have been sent last
	newcomers *peer.Group
	arrivals  []*peer.Conn // the members of newcomers, to list them without allocating

	last     position
	standing bool // the last message to the audience had no position
	swapped  bool
	buf      [32]byte

	traffic traffic
}

func newBossFeed(server *peer.Server) bossFeed {
	return bossFeed{audience: server.NewGroup(), newcomers: server.NewGroup()}
}

func (f *bossFeed) add(c *peer.Conn) {
	f.newcomers.Add(c)
	f.arrivals = append(f.arrivals, c)
}

// send returns the message that all but newcomers got.
func (f *bossFeed) send(now uint64, at position) (Boss, error) {
	b := Boss{Time: now, Moved: at != f.last, X: at[0], Y: at[1], Z: at[2]}
	// When the boss sets off, the two kinds of message swap keys. Otherwise the new position
	// would withdraw an unsent old one, and leave behind the "has not moved" that refers to it.
	if b.Moved && f.standing {
		f.swapped = !f.swapped
	}
	f.last, f.standing = at, !b.Moved
	if err := f.broadcast(f.audience, &b); err != nil || len(f.arrivals) == 0 {
		return b, err
	}

	first := b
	first.Moved = true
	err := f.broadcast(f.newcomers, &first)
	for _, c := range f.arrivals {
		f.newcomers.Remove(c)
		f.audience.Add(c)
	}
	f.arrivals = nil
	return b, err
}

func (f *bossFeed) broadcast(to *peer.Group, b *Boss) error {
	msg, _ := b.Append(f.buf[:0])
	clients := to.Len()
	f.traffic.add(clients*len(msg), clients*movingBytes)
	o := b.Options()
	if f.swapped {
		o.Key = standingKey + movingKey - o.Key
	}
	return to.Broadcast(msg, o)
}
