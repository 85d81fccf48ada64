// Package load plays thousands of clients against a server, on one goroutine, and reports
// how promptly the server's ticks reached them. A tick is any message with a timestamp.
//
// Each client has by default a socket of its own, and speaks the real protocol. It needs Linux.
// Aim it only at a server that is yours.
package load

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/peer/internal/handshake"
)

// Limits of a run.
const (
	// MaxClients is below the number of ports that one address has.
	MaxClients  = 60_000
	MaxRate     = 1000
	MaxDuration = time.Hour
)

// Options set up a run. Address, Clients and Duration must be given.
type Options struct {
	// Address is the server's, such as "127.0.0.1:8011".
	Address string
	Clients int
	// Rate is how many ticks the server sends each client a second. With 0, the clients only ping.
	Rate int
	// Warmup passes between connecting and measuring. Duration is rounded to whole ticks.
	Warmup, Duration time.Duration

	// SharedSocket gives the clients one socket, with a loopback address each, instead of a socket
	// each. That takes far less CPU, and makes the server's sends cheaper for the kernel too.
	SharedSocket bool

	// These are as in a client's peer.Config, Password being RakNet's. All else is at its default.
	Wire      peer.Wire
	Plaintext bool
	ServerKey peer.PublicKey
	Password  string
	// NewClient, if set, makes clients of another protocol instead, to compare with. They count as
	// connected once the server has answered, and pass each message that they get to deliver.
	NewClient func(index int, deliver func(msg []byte)) Client

	// OnMeasure, if set, is called as measuring starts, with how long it takes. The clients wait for it.
	OnMeasure func(time.Duration)
}

// A Client is one end of a connection, without socket or clock. Times are on one monotonic clock.
type Client interface {
	// Receive takes a datagram, which it may overwrite but not keep.
	Receive(now time.Duration, datagram []byte)
	// AppendDatagram appends the next datagram, if one is due.
	AppendDatagram(dst []byte, now time.Duration) []byte
	// Deadline is when AppendDatagram next has work, or math.MaxInt64.
	Deadline(now time.Duration) time.Duration
}

// A Report is what the clients saw.
type Report struct {
	// Connected clients got in, all within ConnectTime. Dropped of them were cut off before the end.
	Connected, Dropped int
	ConnectTime        time.Duration
	// ConnectBusy is as Busy, for that time. Near 1, the generator set the pace.
	ConnectBusy float64
	// Failure says why the first client that did not get in or stay did not.
	Failure string

	// Duration is how long was measured. All that follows is for that time.
	Duration time.Duration
	// Expected is the ticks due to all clients, connected or not. Of those, Delivered arrived, and OnTime
	// less than a tick late. Surplus is those beyond a client's share: many mean that Options.Rate is too low.
	Expected, Delivered, OnTime, Surplus int64
	// The lateness of a delivered tick is the time from its timestamp to its arrival, less that of the
	// quickest tick before measuring. So it needs no common clock, and leaves out the distance.
	// It is right to about a millisecond.
	LatenessP50, LatenessP99, LatenessMax time.Duration

	DatagramsSent, DatagramsReceived int64
	// Busy is the share of the time for which the generator was not resting.
	Busy float64
	// Saturated means that it hardly rested, so it may have been the bottleneck and not the server.
	Saturated bool
}

// Run connects the clients, measures, and closes them. It fails if none gets in. It takes
// at most about a minute more than Warmup and Duration.
func Run(ctx context.Context, o Options) (Report, error) {
	if err := o.check(); err != nil {
		return Report{}, err
	}
	server, err := net.ResolveUDPAddr("udp", o.Address)
	if err != nil {
		return Report{}, err
	}
	if server.Port == 0 {
		return Report{}, fmt.Errorf("address %q has no port to dial", o.Address)
	}
	if server.IP == nil { // no host means this one
		server.IP = net.IPv4(127, 0, 0, 1)
	}
	sockets, err := openSockets(ctx, server, &o)
	if err != nil {
		return Report{}, err
	}
	defer sockets.close()
	return newGenerator(&o, server.AddrPort(), sockets).run(ctx)
}

func (o *Options) check() error {
	switch {
	case o.Clients < 1 || o.Clients > MaxClients:
		return fmt.Errorf("load: Clients is %d, and must be from 1 to %d", o.Clients, MaxClients)
	case o.Rate < 0 || o.Rate > MaxRate:
		return fmt.Errorf("load: Rate is %d, and must be from 0 to %d", o.Rate, MaxRate)
	case o.Warmup < 0 || o.Warmup > MaxDuration:
		return fmt.Errorf("load: Warmup is %v, and must be from 0 to %v", o.Warmup, MaxDuration)
	case o.Duration <= 0 || o.Duration > MaxDuration:
		return fmt.Errorf("load: Duration is %v, and must be above 0 and at most %v", o.Duration, MaxDuration)
	case o.Wire != peer.KCP && o.Wire != peer.RakNet:
		return fmt.Errorf("load: it cannot play clients of the %v wire", o.Wire)
	case o.Wire == peer.RakNet && o.ServerKey != (peer.PublicKey{}):
		return fmt.Errorf("load: %w: a key is pinned, and the RakNet wire cannot check one", peer.ErrServerKey)
	case len(o.Password) > handshake.MaxPassword:
		return fmt.Errorf("load: Password is longer than %d bytes", handshake.MaxPassword)
	}
	return nil
}
