package peer

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/rakwire/rakwire/peer/internal/handshake"
	"github.com/rakwire/rakwire/peer/internal/udpio"
	"github.com/rakwire/rakwire/reliability"
)

// A Client is a connection to a server, or with Config.Reconnect one after another. Its first
// event is Connected. After the last Disconnected it lets go of its socket by itself.
type Client struct {
	*Endpoint
	to   *destination
	loop *loop
	// lossy is raised when the connection should move to TCP.
	lossy chan struct{}

	// The loop's lock guards these.
	latest     *visit // the one that the loop runs, or ran last
	current    *visit // the last one that opened
	reconnects []time.Duration
	flapping   bool
	bearableAt time.Duration // when the loss was last under Config.SwitchAtLoss
}

// A visit is one connection to the server, from its handshake on.
type visit struct {
	conn      *Conn
	serverKey PublicKey
	welcome   Welcome
	switched  bool // it was closed to move to TCP
	// elsewhere is where a draining server has sent the client, and moved says that it was closed to go there.
	elsewhere string
	moved     bool
	sentAway  chan struct{}
	opened    chan struct{}
	// over is closed when the loop has finished with it, and failure is then its socket's error.
	over    chan struct{}
	failure error
}

func newClient(config Config, to *destination) *Client {
	c := &Client{Endpoint: newEndpoint(config), to: to, lossy: make(chan struct{}, 1)}
	c.loop = newLoop(c.Endpoint, clientSocket.Batch)
	c.loop.role, c.loops = (*dialled)(c), []*loop{c.loop}
	return c
}

func (c *Client) visit() (v *visit) {
	c.loop.do(func() { v = c.current })
	return v
}

// Conn returns the connection: while reconnecting, the one that was lost.
func (c *Client) Conn() *Conn { return c.visit().conn }

// ServerKey returns the key that the server proved it holds, to pin next time. The RakNet wire has none.
func (c *Client) ServerKey() PublicKey { return c.visit().serverKey }

// Send queues a copy of data. If it returns an error, nothing was queued. While
// reconnecting it returns ErrClosed.
func (c *Client) Send(data []byte, o Options) error { return c.Conn().Send(data, o) }

// Close delivers the queued messages, tells the server, and waits until that is done. It
// stops reconnecting too. It returns an error if the connection ended with messages Unconfirmed.
func (c *Client) Close() error {
	if err := c.Shutdown(context.Background(), ""); err != nil {
		return err
	}
	if end := c.Conn().last.ending; end.Unconfirmed {
		return fmt.Errorf("the connection ended (%v) before all its messages were acknowledged", end.Cause)
	}
	return nil
}

// start has the loop run a connection whose handshake is done, and then release its socket.
func (c *Client) start(r route, terms *handshake.Terms) (err error) {
	l, v := c.loop, &visit{serverKey: terms.ServerKey, sentAway: make(chan struct{}, 1), opened: make(chan struct{}), over: make(chan struct{})}
	v.welcome.ServerTime = uint64(terms.RemoteClock.Milliseconds())
	l.do(func() {
		if c.lifetime.Err() != nil {
			err = ErrClosed
			return
		}
		now := c.clock.now()
		l.socket, l.wire, l.stopping, c.latest, c.bearableAt = r.socket, r.wire, false, v, now
		if v.conn = l.add(now, r.path, terms); terms.Login {
			v.conn.offerLogin(now)
		}
	})
	if err == nil {
		go func() {
			defer close(v.over)
			defer c.to.release(r)
			v.failure = l.run()
		}()
	}
	return err
}

// awaitOpening waits for the rest of the handshake and the login, of the visit just started.
func (c *Client) awaitOpening(ctx context.Context) error {
	v, patience := c.latest, c.config.DialTimeout+c.config.LoginTimeout
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("%w to the login within %v", ErrNoAnswer, patience))
	defer cancel()
	select {
	case <-v.opened:
		return nil
	case <-v.over:
	case <-ctx.Done():
		c.loop.do(func() { c.loop.stop(func(conn *Conn) { conn.link.Abort(Aborted, "") }) })
		<-v.over
	}
	switch conn, end := v.conn, v.conn.last.ending; {
	case conn.opened: // and has ended already, which its events tell
		return nil
	case conn.login != nil && conn.login.verdict != nil && !conn.login.verdict.Accept:
		return &RefusedError{Code: conn.login.verdict.Code, Reason: conn.login.verdict.Reason}
	case end.Cause == Refused && conn.wire == RakNet:
		return ErrPassword
	case end.Cause == Timeout:
		return fmt.Errorf("%w to the login", ErrNoAnswer)
	default:
		return cmp.Or(context.Cause(ctx), v.failure, fmt.Errorf("the connection ended before the login: %v %q", end.Cause, end.Reason))
	}
}

// dialled is a client loop's role.
type dialled Client

func (d *dialled) route(now time.Duration, datagram *udpio.Datagram) {
	if c := d.latest.conn; c.link != nil && datagram.Path.Remote == c.path.Remote {
		c.loop.receive(now, c, datagram.Data)
	}
}

func (d *dialled) likelySender(*udpio.Datagram) *Conn { return nil }

func (d *dialled) afterTurn() {}

func (d *dialled) neededByOthers() bool { return false }

func (d *dialled) resume(time.Duration) time.Duration { return reliability.Never }

func (d *dialled) opened(c *Conn) {
	if d.current != nil && !d.current.switched && !d.current.moved {
		d.loop.retired.Reconnects++
		d.reconnects = append(d.reconnects, d.clock.now())
	}
	if c.login != nil {
		d.latest.welcome = Welcome{c.login.verdict.Code, c.login.serverTime}
	} else if c.wire == RakNet {
		d.latest.welcome.ServerTime = uint64((d.clock.now() + c.link.ClockOffset()).Milliseconds())
	}
	d.current, d.latest.conn = d.latest, c
	close(d.latest.opened)
}

func (d *dialled) checked(now time.Duration, c *Conn, loss float64) {
	(*Client)(d).checkFlapping(now, c)
	(*Client)(d).checkLoss(now, c, loss)
}

func (d *dialled) ended(*Conn) { d.loop.stopping = true }
