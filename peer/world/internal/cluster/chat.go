package cluster

import (
	"maps"
	"sync"
	"time"
)

// speakerMemory is how long a silent node's numbering is kept, to notice lines that it loses.
const speakerMemory = time.Hour

// chat is a node's part in chat, whose lines arrive at most once and in their node's order.
type chat struct {
	saying sync.Mutex
	said   uint64

	speakers map[Node]*speaker // belongs to the subscription
}

type speaker struct {
	sequence
	heardAt time.Time
}

// Say passes a line to every other node.
func (n *node) Say(from, text string) {
	n.saying.Lock()
	defer n.saying.Unlock()
	n.said++
	if !n.publish(chatSubject, &line{n.id, n.said, from, text}) {
		n.warn("chat is reaching only this process's clients")
	}
}

// Listen has hear called with the other nodes' lines, one at a time. It returns why it refuses one.
func (n *node) Listen(hear func(from, text string) error) error {
	var m line
	return n.subscribe(chatSubject, &m, func() {
		if m.node == n.id {
			return
		}
		lost, fresh := n.speaker(m.node).take(m.number)
		if lost > 0 {
			n.lost.Add(lost)
			n.warn("chat was lost on the bus", "node", m.node.String(), "lines", lost)
		}
		if !fresh {
			return
		}
		if err := hear(m.from, m.text); err != nil {
			n.warn("a message on the bus is refused", "subject", chatSubject, "error", err)
		}
	})
}

func (c *chat) speaker(id Node) *speaker {
	s := c.speakers[id]
	if s == nil {
		maps.DeleteFunc(c.speakers, func(_ Node, s *speaker) bool { return time.Since(s.heardAt) > speakerMemory })
		s = &speaker{}
		c.speakers[id] = s
	}
	s.heardAt = time.Now()
	return s
}
