package command

import (
	"context"
	"os"
	"time"

	"github.com/rakwire/rakwire/bench/internal/bandwidth"
)

type bandwidthCommand struct {
	Rate     int           `default:"30" help:"Ticks a second."`
	Warmup   time.Duration `default:"2s" help:"How long to run before counting."`
	Duration time.Duration `default:"7s" help:"How long to count."`
	Output   output        `embed:""`
}

func (c *bandwidthCommand) Run() error {
	return c.Output.run(func(ctx context.Context) (result, error) {
		return bandwidth.Run(ctx, bandwidth.Options{Rate: c.Rate, Warmup: c.Warmup, Duration: c.Duration, Progress: os.Stderr})
	})
}
