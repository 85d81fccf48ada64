package peer

import "github.com/rakwire/rakwire/reliability"

// receiver is a Conn as its link sees it. The loop's lock is held.
type receiver Conn

func (r *receiver) Opened() {
	c := (*Conn)(r)
	c.linked = true
	c.ticket.Confirm()
	if c.login == nil {
		c.open()
	}
}

func (r *receiver) Deliver(m reliability.Message) {
	e := Event{Kind: Message, Conn: (*Conn)(r), Data: m.Data, Bits: m.Bits, Mode: m.Mode, Channel: m.Channel}
	switch {
	case r.login != nil:
		r.login.take(&m)
		return
	case m.Control && !r.requests.take(&e):
		return
	case e.Bits == 0:
		e.Bits = 8 * len(e.Data)
	}
	l := r.loop
	r.unread, r.unreadIn = r.unreadBytes()+len(e.Data)+eventCost, l.collected
	e.Data = l.filling.keep(e.Data)
	l.emit(e)
}

func (r *receiver) Receipt(id uint64, delivered bool) {
	kind := Undelivered
	if delivered {
		kind = Delivered
	}
	r.loop.emit(Event{Kind: kind, Conn: (*Conn)(r), Receipt: id})
}

// mostUnread bounds one loop's event queue, however many connections have filled it.
const mostUnread = 512 << 20

func (r *receiver) Full() bool { return r.paused || r.backlogged() }

func (r *receiver) backlogged() bool {
	return r.unreadBytes() >= r.loop.endpoint.config.MaxUnreadBytes || r.loop.filling.bytes >= mostUnread
}

func (r *receiver) unreadBytes() int {
	if r.unreadIn != r.loop.collected {
		return 0
	}
	return r.unread
}
