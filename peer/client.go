package peer

import (
	"context"
	"errors"
	"time"

	"github.com/rakwire/rakwire/peer/internal/udpio"
)

// A Client is one connection to a server. Its first event is Connected. After
// Disconnected it lets go of its socket by itself.
type Client struct {
	*Endpoint
	conn      *Conn
	serverKey PublicKey
	settled   chan struct{} // closed when the connection opens, or ends without
}

// Conn returns the connection.
func (c *Client) Conn() *Conn { return c.conn }

// ServerKey returns the key that the server proved it holds, to pin next time. The RakNet wire has none.
func (c *Client) ServerKey() PublicKey { return c.serverKey }

// Send queues a copy of data. If it returns an error, nothing was queued.
func (c *Client) Send(data []byte, o Options) error { return c.conn.Send(data, o) }

// Close delivers the queued messages, tells the server, and waits until that is done.
// It returns an error if the server stopped acknowledging them first.
func (c *Client) Close() error {
	if err := c.Shutdown(context.Background(), ""); err != nil {
		return err
	}
	if end := c.conn.last.ending; end.Cause == Aborted && !end.Remote {
		return errors.New("the connection closed before all its reliable messages were acknowledged")
	}
	return nil
}

// dialled is a client loop's role.
type dialled Client

func (d *dialled) route(now time.Duration, datagram *udpio.Datagram) {
	if c := d.conn; c.link != nil && datagram.Path.Remote == c.path.Remote {
		c.loop.receive(now, c, datagram.Data)
	}
}

func (d *dialled) afterTurn() {}

func (d *dialled) opened(*Conn) { close(d.settled) }

func (d *dialled) ended(c *Conn) {
	c.loop.stopping = true
	if !c.opened {
		close(d.settled)
	}
}
