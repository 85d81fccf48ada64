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
	case controlKind(&m) == controlDrain:
		if d, isClient := r.loop.role.(*dialled); isClient {
			r.countUnread(m.Data)
			(*Client)(d).takeDrainNotice(e.Conn, m.Data[1:])
		}
		return
	case m.Control && !r.requests.take(&e):
		return
	case e.Bits == 0:
		e.Bits = 8 * len(e.Data)
	}
	r.countUnread(e.Data)
	e.Data = r.loop.filling.keep(e.Data)
	r.loop.emit(e)
}

func (r *receiver) countUnread(data []byte) {
	r.unread, r.unreadIn = r.unreadBytes()+len(data)+eventCost, r.loop.collected
}

func (r *receiver) Receipt(id uint64, delivered bool) {
	kind := Undelivered
	if delivered {
		kind = Delivered
	}
	r.loop.emit(Event{Kind: kind, Conn: (*Conn)(r), Receipt: id})
}

func (r *receiver) Full() bool { return r.paused || r.kicked || r.backlogged() }

func (r *receiver) backlogged() bool {
	return r.unreadBytes() >= r.loop.endpoint.config.MaxUnreadBytes || r.loop.filling.bytes >= r.loop.mostUnread()
}

func (r *receiver) unreadBytes() int {
	if r.unreadIn != r.loop.collected {
		return 0
	}
	return r.unread
}
