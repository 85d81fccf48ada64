package peer

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/rakwire/rakwire/peer/internal/handshake"
	"github.com/rakwire/rakwire/peer/internal/udpio"
)

// A PingResult is what a server tells anyone who asks.
type PingResult struct {
	RTT time.Duration
	// GUID and PongData are the RakNet wire's. PongData is untrusted, and may hold any bytes.
	GUID     uint64
	PongData []byte

	KCP, RakNet WireStatus
}

// A WireStatus is how a server answers on one wire.
type WireStatus struct {
	Answered bool
	// Versions are those found to be accepted, in ascending order.
	Versions []int
	// MTU is the largest of three sizes tried that was answered, with 28 bytes for IP and UDP,
	// or 0 if none was. On the RakNet wire it is lower if the server sets a lower limit.
	MTU int
	// Refusal is why a Dial with the same Config would be turned away: ErrVersion, ErrEncryption,
	// ErrServerFull, ErrDraining or ErrBanned, with details. A wrong password or key shows only in a Dial.
	Refusal error
}

// Ping asks a server, on both wires, what can be learnt without connecting or taking a slot.
// Of config it uses Plaintext, RakNet.Version, and DialTimeout as the wait for a first
// answer, after which it returns ErrNoAnswer. A silent wire adds about half a second.
//
// It repeats each question four times, so on a very lossy path it may take loss for an answer.
func Ping(ctx context.Context, address string, config Config) (PingResult, error) {
	socket, path, err := openTowards(ctx, address)
	if err != nil {
		return PingResult{}, fmt.Errorf("ping %s: %w", address, err)
	}
	result, err := ping(ctx, socket, path, config)
	if err != nil {
		return PingResult{}, fmt.Errorf("ping %s: %w", address, err)
	}
	return result, nil
}

// PingOn is Ping over any packet connection, which it closes.
func PingOn(ctx context.Context, conn net.PacketConn, server net.Addr, config Config) (PingResult, error) {
	result, err := ping(ctx, udpio.Wrap(conn, clientSocket), udpio.PathTo(server), config)
	if err != nil {
		return PingResult{}, fmt.Errorf("ping %s: %w", server, err)
	}
	return result, nil
}

func ping(ctx context.Context, socket udpio.Socket, path udpio.Path, config Config) (PingResult, error) {
	defer socket.Close()
	if err := config.complete(clientLiveness); err != nil {
		return PingResult{}, err
	}
	defer context.AfterFunc(ctx, socket.Wake)()
	p := &prober{ctx: ctx, socket: socket, path: path, started: time.Now()}
	survey := handshake.NewSurvey(p, config.Plaintext, config.RakNet.Version)
	for !survey.Knock() && p.err == nil {
		if p.Now() >= config.DialTimeout {
			return PingResult{}, fmt.Errorf("%w within %v", ErrNoAnswer, config.DialTimeout)
		}
	}
	survey.Run()
	return PingResult{
		RTT: survey.RTT, GUID: survey.GUID, PongData: survey.PongData,
		KCP: WireStatus(survey.KCP), RakNet: WireStatus(survey.RakNet),
	}, p.err
}

// A prober carries a survey's datagrams. After an error it returns at once.
type prober struct {
	ctx     context.Context
	socket  udpio.Socket
	path    udpio.Path
	started time.Time
	err     error
}

func (p *prober) Now() time.Duration { return time.Since(p.started) }

func (p *prober) Exchange(patience time.Duration, answers func([]byte) bool, requests ...[]byte) bool {
	if p.err != nil {
		return false
	}
	for _, request := range requests {
		_, _ = p.socket.Write([]udpio.Datagram{{Data: request, Path: p.path}}) // one that is too large to send is unanswered
	}
	for deadline := p.Now() + patience; p.err == nil && p.Now() < deadline; {
		p.socket.Wait(deadline - p.Now())
		var replies []udpio.Datagram
		if replies, p.err = p.socket.Read(); p.err == nil {
			p.err = context.Cause(p.ctx)
		}
		for _, reply := range replies {
			if reply.Path.Remote == p.path.Remote && answers(reply.Data) {
				return true
			}
		}
	}
	return false
}
