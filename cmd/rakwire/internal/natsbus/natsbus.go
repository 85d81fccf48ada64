// Package natsbus carries a world's bus over core NATS.
package natsbus

import (
	"bytes"
	"cmp"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"
)

const (
	// largestMessage is what world.Bus promises to carry.
	largestMessage = 64 << 10

	reconnectWait = 100 * time.Millisecond
	// A server that answers no ping is given up after pingInterval × (mostPingsOut + 1).
	pingInterval = time.Second
	mostPingsOut = 4
	// writeTime bounds a write to a server that has stopped reading, and closeTime the last flush.
	writeTime = 5 * time.Second
	closeTime = time.Second

	warningGap = 10 * time.Second
)

// A Bus is a world.Bus. It reconnects for as long as it takes.
type Bus struct {
	conn   *nats.Conn
	prefix string
	outbox *outbox

	// up is kept here because the connection's own status waits behind a blocked write.
	up      atomic.Bool
	sending sync.WaitGroup
	done    chan struct{}
	end     func()

	sentBytes, receivedBytes atomic.Uint64
}

// Dial joins the world of this name. client is what NATS's monitoring calls the connection.
func Dial(servers Servers, world, client string, log *slog.Logger) (*Bus, error) {
	b := &Bus{prefix: "rakwire." + world + ".", outbox: newOutbox(), done: make(chan struct{})}
	b.end = sync.OnceFunc(func() { close(b.done) })
	b.up.Store(true)
	warnings := rate.Sometimes{Interval: warningGap}
	warn := func(err error) { warnings.Do(func() { log.Warn("NATS reports an error", "error", err) }) }
	var err error
	b.conn, err = nats.Connect(servers.secret,
		nats.Name(client), nats.NoEcho(), nats.NoCallbacksAfterClientClose(),
		nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(reconnectWait), nats.ReconnectJitter(reconnectWait/2, reconnectWait/2),
		nats.ReconnectBufSize(-1), // a tick that waited out an outage would only be stale
		nats.PingInterval(pingInterval), nats.MaxPingsOutstanding(mostPingsOut), nats.FlusherTimeout(writeTime),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			b.up.Store(false)
			log.Warn("lost the connection to NATS", "error", err)
		}),
		nats.ReconnectHandler(func(c *nats.Conn) {
			b.up.Store(true)
			log.Info("reconnected to NATS", "server", c.ConnectedAddr())
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { warn(err) }),
		nats.ClosedHandler(func(*nats.Conn) { b.end() }),
	)
	if err != nil {
		return nil, fmt.Errorf("cannot connect to %v: %w", servers, err)
	}
	if most := b.conn.MaxPayload(); most < largestMessage {
		b.conn.Close()
		return nil, fmt.Errorf("the max_payload of %v is %d, and must be at least %d", servers, most, largestMessage)
	}
	b.sending.Go(b.send)
	return b, nil
}

// Publish never waits, since a write to NATS may.
func (b *Bus) Publish(subject string, msg []byte) bool {
	return b.up.Load() && b.outbox.put(letter{subject, bytes.Clone(msg)})
}

func (b *Bus) send() {
	for letters := range b.outbox.batches {
		for _, l := range letters {
			// A failure is a lost message, which its reader notices. The handlers log the cause.
			if b.conn.Publish(b.prefix+l.subject, l.msg) == nil {
				b.sentBytes.Add(uint64(len(l.msg)))
			}
		}
	}
}

// Subscribe lasts until Close, through any reconnects.
func (b *Bus) Subscribe(subject string, receive func([]byte)) error {
	_, err := b.conn.Subscribe(b.prefix+subject, func(m *nats.Msg) {
		b.receivedBytes.Add(uint64(len(m.Data)))
		receive(m.Data)
	})
	return err
}

// Done is closed after Close, or when NATS has ended the connection for good.
func (b *Bus) Done() <-chan struct{} { return b.done }

// Err returns why NATS ended the connection, and nil while it has not. Call it before Close.
func (b *Bus) Err() error {
	select {
	case <-b.done:
		return cmp.Or(b.conn.LastError(), nats.ErrConnectionClosed)
	default:
		return nil
	}
}

// SentBytes counts payloads.
func (b *Bus) SentBytes() uint64 { return b.sentBytes.Load() }

// ReceivedBytes counts payloads.
func (b *Bus) ReceivedBytes() uint64 { return b.receivedBytes.Load() }

// Close gives what has been published a moment to leave. It may be called more than once.
func (b *Bus) Close() {
	b.outbox.close()
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		b.sending.Wait()
		b.conn.Close()
	}()
	select {
	case <-closed:
	case <-time.After(closeTime):
	}
	b.end()
}
