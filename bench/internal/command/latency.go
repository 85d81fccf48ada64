package command

import (
	"context"
	"os"
	"time"

	"github.com/rakwire/rakwire/bench/internal/latency"
)

type latencyCommand struct {
	Rows        []string      `placeholder:"NAME" help:"Transports to measure: kcp, kcp-no-repair, raknet, kcp-go, kcp-go-10/3, kcp-go-2/1. By default all."`
	Loss        []float64     `default:"0,2,5,10,20" help:"Percentages of datagrams to lose in each direction."`
	Delay       time.Duration `default:"50ms" help:"The delay each way."`
	Jitter      time.Duration `default:"0s" help:"Add up to this much to each delay."`
	Burst       time.Duration `default:"0s" help:"Gather the losses into outages of this mean length."`
	Reorder     float64       `default:"0" help:"Percentage of datagrams that later ones overtake."`
	Seed        uint64        `default:"1" help:"Decides which datagrams are lost."`
	Rate        int           `default:"60" help:"Ticks a second."`
	Connections int           `default:"2" help:"Connections for each transport and loss."`
	Warmup      time.Duration `default:"5s" help:"How long to run before measuring."`
	Duration    time.Duration `default:"48s" help:"How long to measure."`
	Encrypt     bool          `help:"Encrypt our KCP wire and kcp-go."`
	Output      output        `embed:""`
}

func (c *latencyCommand) Run() error {
	return c.Output.run(func(ctx context.Context) (result, error) {
		return latency.Run(ctx, latency.Options{
			Rows: c.Rows, Loss: c.Loss, Delay: c.Delay, Jitter: c.Jitter, Burst: c.Burst, Reorder: c.Reorder, Seed: c.Seed,
			Rate: c.Rate, Connections: c.Connections, Warmup: c.Warmup, Duration: c.Duration, Encrypt: c.Encrypt, Progress: os.Stderr,
		})
	})
}
