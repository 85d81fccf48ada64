package peer

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rakwire/rakwire/peer/simnet"
)

func onRakNet(c RakNetConfig) Config {
	return Config{Wire: RakNet, Wires: []Wire{KCP, RakNet}, RakNet: c}
}

func TestRakNetVersionsTalkUnderLoss(t *testing.T) {
	for _, version := range []int{6, 10, 11} {
		for _, noCookie := range []bool{false, true} {
			t.Run(fmt.Sprintf("version %d, no cookie %v", version, noCookie), func(t *testing.T) {
				network := simnet.Config{Seed: uint64(version), Delay: 20 * time.Millisecond, Loss: 0.1, Reorder: 0.1, Duplicate: 0.05}
				simulate(t, network, onRakNet(RakNetConfig{Version: version, NoCookie: noCookie}), func(r *rig) {
					p := r.join()
					for _, c := range []*Conn{p.Conn(), p.atServer} {
						if c.Wire() != RakNet || c.Version() != version {
							r.Fatalf("connected on %v %d", c.Wire(), c.Version())
						}
					}
					for n := range 60 {
						r.must(p.atServer.Send(numbered(n, 5+n*n), Options{Channel: 3}))
					}
					p.atServer.Close("goodbye")
					if end := r.awaitEnd(p.heard, time.Minute); end != (Ending{Cause: Closed, Remote: true, Reason: "goodbye"}) {
						r.Errorf("the client's ending is %+v", end)
					}
					if end := r.awaitEnd(r.heard, time.Minute); end.Cause != Closed || end.Remote {
						r.Errorf("the server's ending is %+v", end)
					}
					if got := p.heard.numbers(); !slices.Equal(got, upTo(60)) {
						r.Errorf("delivered %v", got)
					}
				})
			})
		}
	}
}
