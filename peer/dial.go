package peer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/rakwire/rakwire/peer/internal/handshake"
	"github.com/rakwire/rakwire/peer/internal/tcpio"
	"github.com/rakwire/rakwire/peer/internal/udpio"
	"github.com/rakwire/rakwire/reliability"
)

// clientSocket keeps a client small: a process may hold many.
var clientSocket = udpio.Options{Batch: 64, BufferBytes: 2 << 20}

const (
	// fallbackAfter is ten hellos: even on a very lossy path, one of them is answered.
	fallbackAfter = 2 * time.Second
	lastChance    = 300 * time.Millisecond
)

var errSilent = errors.New("nothing answers on UDP")

// Dial connects to the server at an address such as "example.com:8011" or "[::1]:8011",
// and logs in if the server asks for that. ctx bounds only those two.
func Dial(ctx context.Context, address string, config Config) (*Client, error) {
	return dial(ctx, config, &destination{name: address})
}

// DialOn connects over any packet connection, such as one of package simnet, and so never over
// TCP. It takes conn over and closes it in the end, also if it returns an error.
func DialOn(ctx context.Context, conn net.PacketConn, server net.Addr, config Config) (*Client, error) {
	return dial(ctx, config, &destination{name: fmt.Sprint(server), socket: udpio.Wrap(conn, clientSocket), path: udpio.PathTo(server)})
}

func dial(ctx context.Context, config Config, to *destination) (*Client, error) {
	err := config.complete(clientLiveness)
	if err == nil && config.Wire == RakNet && config.ServerKey != (PublicKey{}) {
		err = fmt.Errorf("%w: a key is pinned, and the RakNet wire cannot check one", ErrServerKey)
	}
	if err != nil {
		to.close()
		return nil, err
	}
	c := newClient(config, to)
	if err := c.connect(ctx); err != nil {
		to.close()
		c.finish()
		return nil, err
	}
	go c.supervise()
	return c, nil
}

// A destination is a server, and the way to get a socket towards it.
type destination struct {
	name string
	// The caller's own socket serves every connection. Otherwise each gets a new one.
	socket udpio.Socket
	path   udpio.Path // on that socket; zero if name has yet to be resolved
}

// A route is a socket that leads to the server on one wire.
type route struct {
	wire   Wire
	socket udpio.Socket
	path   udpio.Path
}

func (d *destination) open(ctx context.Context, wire Wire, config *Config) (r route, err error) {
	r = route{wire, d.socket, d.path}
	if wire != TCP {
		if d.socket == nil {
			r.socket, r.path, err = openTowards(ctx, d.name)
		} else if !d.path.Remote.IsValid() {
			r.path.Remote, err = resolve(ctx, d.name)
		}
		return r, err
	}
	var conn net.Conn
	switch {
	case config.streams != nil:
		conn, err = config.streams.dial(ctx)
	case d.socket != nil:
		err = errNoStreams
	default:
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", d.name)
	}
	if err != nil {
		return r, cmp.Or(context.Cause(ctx), err)
	}
	streams, server := tcpio.Over(conn)
	return route{TCP, udpio.Wrap(streams, clientSocket), udpio.PathTo(server)}, nil
}

func (d *destination) release(r route) {
	if r.socket != d.socket {
		r.socket.Close()
	}
}

func (d *destination) close() {
	if d.socket != nil {
		d.socket.Close()
	}
}

func (c *Config) dialer(r route) handshake.Dialer {
	if r.wire == RakNet {
		return handshake.DialRakNet(c.rakNetSettings(), r.path.Remote)
	}
	var pinned []byte
	if c.ServerKey != (PublicKey{}) {
		pinned = c.ServerKey[:]
	}
	return handshake.DialKCP(c.kcpSettings(r.wire), pinned)
}

// connect makes one connection, and leaves the loop running for it.
func (c *Client) connect(ctx context.Context) error {
	wire, patience := c.config.Wire, c.config.DialTimeout
	var err error
	if wire == Auto {
		err = c.connectAuto(ctx)
	} else {
		err = c.connectOn(ctx, wire, patience, patience)
	}
	if err != nil {
		return fmt.Errorf("dial %s: %w", c.to.name, err)
	}
	return nil
}

func (c *Client) connectAuto(ctx context.Context) error {
	patience := c.config.DialTimeout
	silence := min(fallbackAfter, patience/2)
	if err := c.connectOn(ctx, KCP, patience, silence); !errors.Is(err, errSilent) {
		return err
	}
	start := time.Now()
	r, tcpErr := c.openRoute(ctx, TCP, patience-silence)
	if tcpErr == nil {
		// The server may only just have started, so UDP gets a last chance.
		if err := c.connectOn(ctx, KCP, patience, min(lastChance, silence)); !errors.Is(err, errSilent) {
			c.to.release(r)
			return err
		}
		return c.connectOver(ctx, r, patience, patience)
	}
	// With no TCP either, the rest of the time goes to UDP after all.
	left := patience - silence - time.Since(start)
	err := c.connectOn(ctx, KCP, left, left)
	if errors.Is(err, ErrNoAnswer) {
		return fmt.Errorf("%w, and over TCP: %s", err, tcpErr.Error())
	}
	return err
}

func (c *Client) limited(ctx context.Context, patience time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, patience, fmt.Errorf("%w within %v", ErrNoAnswer, c.config.DialTimeout))
}

func (c *Client) openRoute(ctx context.Context, wire Wire, patience time.Duration) (route, error) {
	ctx, cancel := c.limited(ctx, patience)
	defer cancel()
	return c.to.open(ctx, wire, &c.config)
}

func (c *Client) connectOn(ctx context.Context, wire Wire, patience, silence time.Duration) error {
	r, err := c.openRoute(ctx, wire, c.config.DialTimeout)
	if err != nil {
		return err
	}
	return c.connectOver(ctx, r, patience, silence)
}

// connectOver gives the handshake patience, and gives up early if all of silence passes without an answer.
func (c *Client) connectOver(ctx context.Context, r route, patience, silence time.Duration) error {
	limited, cancel := c.limited(ctx, patience)
	defer cancel()
	silentAt := reliability.Never
	if silence < patience {
		silentAt = c.clock.now() + silence
	}
	terms, err := c.shakeHands(limited, r, silentAt)
	if err == nil {
		err = c.start(r, terms)
	}
	if err != nil {
		c.to.release(r)
		return err
	}
	return c.awaitOpening(ctx)
}

// shakeHands runs the wire's handshake on a socket that the loop is not using.
func (c *Client) shakeHands(ctx context.Context, r route, silentAt time.Duration) (*handshake.Terms, error) {
	defer context.AfterFunc(ctx, r.socket.Wake)()
	d := c.config.dialer(r)
	var request []byte
	var writeErr error
	for ctx.Err() == nil {
		if c.clock.now() >= silentAt {
			return nil, errSilent
		}
		if request = d.AppendDatagram(request[:0], c.clock.now()); len(request) > 0 {
			_, writeErr = r.socket.Write([]udpio.Datagram{{Data: request, Path: r.path}})
		}
		r.socket.Wait(min(min(d.Deadline(), silentAt)-c.clock.now(), time.Hour))
		replies, err := r.socket.Read()
		if err != nil {
			return nil, err
		}
		for _, reply := range replies {
			if reply.Path.Remote != r.path.Remote {
				continue
			}
			if len(reply.Data) == 0 && r.wire == TCP {
				return nil, fmt.Errorf("%w: the TCP stream ended during the handshake", ErrNoAnswer)
			}
			silentAt = reliability.Never
			if terms, err := d.Receive(c.clock.now(), reply.Data); terms != nil || err != nil {
				return terms, err
			}
		}
	}
	if writeErr != nil {
		return nil, fmt.Errorf("%w: %w", context.Cause(ctx), writeErr)
	}
	return nil, context.Cause(ctx)
}
