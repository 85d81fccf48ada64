package fanout

import (
	"encoding/binary"
	"time"

	"github.com/rakwire/rakwire/peer/load"
	"github.com/rakwire/rakwire/reliability"
)

// A client of the floor sends its index until that is echoed, and then acks every tick.
const (
	helloSize  = 4
	helloRetry = 200 * time.Millisecond
	// floorAckSize is that of RakNet's ack.
	floorAckSize = 7
)

type floorClient struct {
	index   uint32
	deliver func([]byte)
	helloAt time.Duration
	owesAck bool
}

func newFloorClient(index int, deliver func([]byte)) load.Client {
	return &floorClient{index: uint32(index), deliver: deliver}
}

func (c *floorClient) Receive(_ time.Duration, datagram []byte) {
	c.helloAt = reliability.Never
	if c.owesAck = len(datagram) != helloSize; c.owesAck {
		c.deliver(datagram)
	}
}

func (c *floorClient) AppendDatagram(dst []byte, now time.Duration) []byte {
	switch {
	case c.owesAck:
		c.owesAck = false
		return append(dst, make([]byte, floorAckSize)...)
	case now >= c.helloAt:
		c.helloAt = now + helloRetry
		return binary.BigEndian.AppendUint32(dst, c.index)
	}
	return dst
}

func (c *floorClient) Deadline(time.Duration) time.Duration { return c.helloAt }
