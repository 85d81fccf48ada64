package latency

import (
	"cmp"
	"context"
	"crypto/rand"

	"github.com/xtaci/kcp-go/v5"

	"github.com/rakwire/rakwire/bench/internal/rig"
	"github.com/rakwire/rakwire/peer/simnet"
)

// A kcpGoConnection is two unmodified kcp-go sessions.
type kcpGoConnection struct {
	listener       *kcp.Listener
	server, client *kcp.UDPSession
	path           *simnet.Relay
}

func kcpGo(dataShards, parityShards int) connector {
	return func(ctx context.Context, network simnet.Config, encrypt bool) (connection, error) {
		c := &kcpGoConnection{}
		if err := c.open(ctx, network, encrypt, dataShards, parityShards); err != nil {
			c.close()
			return nil, err
		}
		return c, nil
	}
}

func (c *kcpGoConnection) open(ctx context.Context, network simnet.Config, encrypt bool, dataShards, parityShards int) (err error) {
	var cipher kcp.BlockCrypt
	if encrypt {
		key := make([]byte, 32)
		rand.Read(key)
		if cipher, err = kcp.NewAESGCMCrypt(key); err != nil {
			return err
		}
	}
	if c.listener, err = kcp.ListenWithOptions(rig.Loopback, cipher, dataShards, parityShards); err != nil {
		return err
	}
	if c.path, err = rig.Relay(c.listener.Addr(), network); err != nil {
		return err
	}
	if c.client, err = kcp.DialWithOptions(c.path.Addr().String(), cipher, dataShards, parityShards); err != nil {
		return err
	}
	rig.FastMode(c.client)
	// kcp-go has no handshake: a server learns of a client from its first message.
	if _, err = c.client.Write([]byte{0}); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, rig.ConnectTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { c.listener.Close() })()
	if c.server, err = c.listener.AcceptKCP(); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	rig.FastMode(c.server)
	return nil
}

func (c *kcpGoConnection) send(msg []byte) error {
	_, err := c.server.Write(msg)
	return err
}

func (c *kcpGoConnection) receive(arrive func([]byte)) {
	buf := make([]byte, 2*messageSize)
	for {
		n, err := c.client.Read(buf)
		if err != nil {
			return
		}
		arrive(buf[:n])
	}
}

func (c *kcpGoConnection) relay() *simnet.Relay { return c.path }

func (c *kcpGoConnection) close() {
	for _, session := range []*kcp.UDPSession{c.client, c.server} {
		if session != nil {
			session.Close()
		}
	}
	if c.listener != nil {
		c.listener.Close()
	}
	if c.path != nil {
		c.path.Close()
	}
}
