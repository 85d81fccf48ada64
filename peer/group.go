package peer

import (
	"errors"
	"slices"

	"github.com/rakwire/rakwire/reliability"
)

// A Group is a set of a server's connections to broadcast to, such as a room. A
// connection leaves its groups when it ends. A Group is safe for concurrent use.
type Group struct {
	server  *Server
	members [][]*Conn // by loop, each guarded by that loop's lock
}

// A membership is a connection's place among a group's members.
type membership struct {
	group *Group
	index int
}

// NewGroup returns an empty Group. It needs no closing.
func (s *Server) NewGroup() *Group { return &Group{server: s, members: make([][]*Conn, len(s.loops))} }

// Add makes c a member, unless it has ended. It panics if c belongs to another server.
func (g *Group) Add(c *Conn) {
	if c.loop.endpoint != g.server.Endpoint {
		panic("peer: the connection belongs to another server than the group")
	}
	c.loop.do(func() {
		if c.link != nil && c.membership(g) < 0 {
			g.add(c)
		}
	})
}

// Remove takes c out of the group, if it is in it.
func (g *Group) Remove(c *Conn) { c.loop.do(func() { g.remove(c) }) }

func (c *Conn) membership(g *Group) int {
	return slices.IndexFunc(c.groups, func(m membership) bool { return m.group == g })
}

func (g *Group) add(c *Conn) {
	members := &g.members[c.loop.index]
	c.groups = append(c.groups, membership{g, len(*members)})
	*members = append(*members, c)
}

func (g *Group) remove(c *Conn) {
	at := c.membership(g)
	if at < 0 {
		return
	}
	members := g.members[c.loop.index]
	index, last := c.groups[at].index, len(members)-1
	moved := members[last]
	moved.groups[moved.membership(g)].index = index
	members[index], members[last] = moved, nil
	if members = members[:last]; last == 0 && cap(members) >= crowd {
		members = nil
	}
	g.members[c.loop.index] = members
	c.groups = slices.Delete(c.groups, at, at+1)
}

// Len returns the number of members.
func (g *Group) Len() (n int) {
	for i, l := range g.server.loops {
		l.do(func() { n += len(g.members[i]) })
	}
	return n
}

// Conns returns the members, in no order.
func (g *Group) Conns() (conns []*Conn) {
	for i, l := range g.server.loops {
		l.do(func() { conns = append(conns, g.members[i]...) })
	}
	return conns
}

// Broadcast queues data for every member; a large message is stored once for all.
//
// A member that is closing is passed over. One whose queue is full misses an unreliable
// message, and is disconnected with Overflow rather than miss a reliable one. So a slow
// client is never an error here: an error means that the message itself was refused.
// An Options.Receipt gives one event for each member that is not passed over.
func (g *Group) Broadcast(data []byte, o Options) error { return g.BroadcastExcept(nil, data, o) }

// BroadcastExcept is Broadcast to every member but one.
func (g *Group) BroadcastExcept(except *Conn, data []byte, o Options) error {
	m, refusal := o.message(data, true)
	if refusal != nil {
		return refusal
	}
	now := g.server.clock.now()
	for i, l := range g.server.loops {
		l.do(func() {
			for at, c := range g.members[i] {
				l.prefetch(g.members[i], at, reliability.UpcomingSend)
				if c == except {
					continue
				}
				switch err := c.send(now, &m); {
				case err == nil, errors.Is(err, ErrClosed):
				case !errors.Is(err, ErrQueueFull):
					refusal = err
				default:
					c.missBroadcast(&o)
				}
			}
		})
	}
	return refusal
}

// missBroadcast follows a broadcast that found the queue full.
func (c *Conn) missBroadcast(o *Options) {
	if o.Mode != Unreliable && o.Mode != UnreliableSequenced {
		c.link.Abort(Overflow, "the send queue is full")
		c.loop.touch(c)
	}
	if o.Receipt != 0 {
		(*receiver)(c).Receipt(o.Receipt, false)
	}
}
