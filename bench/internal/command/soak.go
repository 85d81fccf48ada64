package command

import (
	"context"
	"os"
	"time"

	"github.com/rakwire/rakwire/bench/internal/soak"
)

type soakCommand struct {
	Clients  int           `default:"1000" help:"Clients at once."`
	Duration time.Duration `default:"20m" help:"How long they come and go. The first quarter is the memory's warm-up."`
	Stay     time.Duration `default:"1m" help:"How long a client stays on average, before it leaves or crashes."`
	Loss     float64       `default:"5" help:"Percentage of datagrams to lose in each direction."`
	Delay    time.Duration `default:"20ms" help:"The delay each way."`
	Tick     int           `default:"1" help:"The server's ticks a second."`
	ChatGap  time.Duration `default:"4s" help:"Time between rounds of chat, each of which goes to every client."`
	Output   output        `embed:""`
}

func (c *soakCommand) Help() string {
	return "It exits with 1 if chat is lost or the server's memory grows. Memory settles only once the first clients " +
		"have been replaced, so a --duration under eight times --stay can fail on its warm-up."
}

func (c *soakCommand) Run() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	var r *soak.Result
	err = c.Output.run(func(ctx context.Context) (_ result, err error) {
		r, err = soak.Run(ctx, soak.Options{
			Clients: c.Clients, Duration: c.Duration, Stay: c.Stay, Loss: c.Loss, Delay: c.Delay, Tick: c.Tick, ChatGap: c.ChatGap,
			Serve: []string{self, "serve"}, Progress: os.Stderr,
		})
		return r, err
	})
	if err != nil {
		return err
	}
	return r.Err()
}
