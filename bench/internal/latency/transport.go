package latency

import (
	"context"

	"github.com/rakwire/rakwire/bench/internal/chart"
	"github.com/rakwire/rakwire/bench/internal/rig"
	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/peer/simnet"
)

// A connection carries reliable, ordered messages from a server through a relay to a client.
type connection interface {
	// send may block, until close.
	send(msg []byte) error
	// receive hands over the client's messages until the connection ends.
	receive(arrive func(msg []byte))
	relay() *simnet.Relay
	// close may be called more than once, from any goroutine.
	close()
}

type connector func(ctx context.Context, network simnet.Config, encrypt bool) (connection, error)

type transport struct {
	name, label string
	colour      chart.Colour
	foreign     bool
	connect     connector
}

var transports = []transport{
	{"kcp", "rakwire KCP", chart.Blue, false, ours(peer.Config{})},
	{"kcp-no-repair", "rakwire KCP, no repair", chart.Sky, false, ours(peer.Config{Repair: peer.RepairOff})},
	{"raknet", "rakwire RakNet", chart.Green, false, ours(peer.Config{Wire: peer.RakNet})},
	{"kcp-go", "kcp-go fast", chart.Red, true, kcpGo(0, 0)},
	{"kcp-go-10/3", "kcp-go fast, FEC 10/3", chart.Pink, true, kcpGo(10, 3)},
	{"kcp-go-2/1", "kcp-go fast, FEC 2/1", chart.Orange, true, kcpGo(2, 1)},
}

type ourConnection struct{ *rig.Pair }

func ours(config peer.Config) connector {
	return func(ctx context.Context, network simnet.Config, encrypt bool) (connection, error) {
		config := config
		config.Plaintext = !encrypt
		pair, err := rig.Connect(ctx, config, network)
		if err != nil {
			return nil, err
		}
		return ourConnection{pair}, nil
	}
}

func (c ourConnection) send(msg []byte) error {
	return c.ToClient.Send(msg, peer.Options{Priority: peer.High})
}

func (c ourConnection) receive(arrive func([]byte)) {
	router := peer.Router{OnMessage: func(e peer.Event) { arrive(e.Data) }}
	_ = router.Run(context.Background(), c.Client) // after a failure, the ticks count as never arriving
}

func (c ourConnection) relay() *simnet.Relay { return c.Relay }

func (c ourConnection) close() { c.Close() }
