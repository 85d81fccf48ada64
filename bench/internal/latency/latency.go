// Package latency measures how long a tick takes to cross a lossy network, and in how
// many bytes, on our wires and on kcp-go's. It is "rakwire bench latency".
package latency

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/rakwire/rakwire/bench/internal/option"
	"github.com/rakwire/rakwire/bench/internal/rig"
	"github.com/rakwire/rakwire/bench/internal/stats"
	"github.com/rakwire/rakwire/peer/simnet"
)

const (
	// mostSamples and mostConnections bound a run's memory and sockets.
	mostSamples     = 20_000_000
	mostConnections = 1000
)

// Options set up a run. Loss, Rate, Connections and Duration must be given.
type Options struct {
	// Rows names the transports: kcp, kcp-no-repair, raknet, kcp-go, kcp-go-10/3 and kcp-go-2/1. None means all.
	Rows []string
	// Loss lists the percentages of datagrams to lose in each direction.
	Loss []float64
	// Delay is the time one way, and Jitter adds up to that much more.
	Delay, Jitter time.Duration
	// Burst, if set, gathers the losses into outages of this mean length.
	Burst time.Duration
	// Reorder is the percentage of datagrams that later ones overtake.
	Reorder float64
	// Seed decides the relays' random choices.
	Seed uint64
	// Rate is the number of ticks a second.
	Rate int
	// Connections is how many run for each transport and loss.
	Connections int
	// Warmup passes before measuring starts, and Duration is how long it goes on.
	Warmup, Duration time.Duration
	// Encrypt turns on encryption on our KCP wire, and AES-GCM in kcp-go.
	Encrypt bool
	// Progress, if set, gets lines for a person who is waiting.
	Progress io.Writer
}

// A Result is what a run measured, and under which conditions. Times are in milliseconds.
type Result struct {
	Rate        int     `json:"rate_hz"`
	Delay       float64 `json:"delay_ms"`
	Jitter      float64 `json:"jitter_ms"`
	Burst       float64 `json:"burst_ms"`
	Reorder     float64 `json:"reorder_percent"`
	Encrypted   bool    `json:"encrypted"`
	Connections int     `json:"connections"`
	// Samples is the number of ticks in each cell.
	Samples int `json:"samples"`
	// HarnessLag is the p99 of how late the benchmark's own timers fired.
	HarnessLag float64 `json:"harness_lag_p99_ms"`
	// Cells are in order of loss, and then of transport.
	Cells []Cell `json:"cells"`
	// Warnings are reasons to doubt the figures.
	Warnings []string `json:"warnings,omitempty"`
}

// A Cell is one transport at one loss.
type Cell struct {
	Row  string  `json:"row"`
	Loss float64 `json:"loss_percent"`
	// The quantiles are one-way times in milliseconds. A tick that never arrived is later
	// than any other, and a quantile that falls on one is nil.
	P50  *float64 `json:"p50_ms"`
	P99  *float64 `json:"p99_ms"`
	P999 *float64 `json:"p999_ms"`
	// Delivered is the share of ticks that arrived.
	Delivered float64 `json:"delivered"`
	// Down and Up are the bytes sent for each tick, with IPv4 and UDP headers.
	Down float64 `json:"down_bytes"`
	Up   float64 `json:"up_bytes"`
}

func (o *Options) check() error {
	for _, loss := range o.Loss {
		if err := option.Within("loss", loss, 0, 50); err != nil {
			return err
		}
	}
	if len(o.Loss) == 0 {
		return option.Errorf("loss", "needs at least one percentage")
	}
	return cmp.Or(
		option.Within("delay", o.Delay, 0, 500*time.Millisecond),
		option.Within("jitter", o.Jitter, 0, 500*time.Millisecond),
		option.Within("burst", o.Burst, 0, time.Second),
		option.Within("reorder", o.Reorder, 0, 100),
		option.Within("rate", o.Rate, 1, 1000),
		option.Within("connections", o.Connections, 1, mostConnections),
		option.Within("warmup", o.Warmup, 0, 10*time.Minute),
		option.Within("duration", o.Duration, time.Second/time.Duration(max(o.Rate, 1)), time.Hour),
	)
}

// Run measures every transport at every loss at once. Each connection has a server, a
// client and a relay of its own, on loopback.
func Run(ctx context.Context, o Options) (*Result, error) {
	rows, err := option.Pick("rows", o.Rows, transports, func(t transport) string { return t.name })
	if err = cmp.Or(err, o.check()); err != nil {
		return nil, err
	}
	result := &Result{
		Rate: o.Rate, Delay: milliseconds(o.Delay), Jitter: milliseconds(o.Jitter), Burst: milliseconds(o.Burst), Reorder: o.Reorder,
		Encrypted: o.Encrypt, Connections: o.Connections, Samples: o.Connections * rig.Ticks(o.Duration, o.Rate),
	}
	losses := slices.Compact(slices.Sorted(slices.Values(o.Loss)))
	cells := len(rows) * len(losses)
	if total := cells * o.Connections; total > mostConnections {
		return nil, option.Errorf("connections", "%d in each of %d cells is more than %d in all", o.Connections, cells, mostConnections)
	}
	if result.Samples > mostSamples/cells {
		return nil, option.Errorf("duration", "%d ticks in each of %d cells is more than %d in all", result.Samples, cells, mostSamples)
	}

	var flows []*flow
	for _, loss := range losses {
		for _, row := range rows {
			result.Cells = append(result.Cells, Cell{Row: row.name, Loss: loss})
			for i := range o.Connections {
				flows = append(flows, &flow{transport: row, network: simnet.Config{
					Seed: o.Seed*mostConnections + uint64(i), Delay: o.Delay, Jitter: o.Jitter,
					Loss: loss / 100, Burst: o.Burst, Reorder: o.Reorder / 100,
				}})
			}
		}
	}
	if err := runFlows(ctx, &o, flows); err != nil {
		return nil, err
	}
	result.summarise(flows)
	return result, nil
}

func runFlows(ctx context.Context, o *Options, flows []*flow) error {
	option.Progress(o.Progress, "opening %d connections", len(flows))
	defer func() {
		for _, f := range flows {
			f.close()
		}
	}()
	err := rig.Parallel(ctx, len(flows), func(ctx context.Context, i int) error {
		f := flows[i]
		if err := f.open(ctx, o); err != nil {
			return fmt.Errorf("%s at %.3g%% loss: %w", f.transport.name, 100*f.network.Loss, err)
		}
		return nil
	})
	if err != nil {
		return err
	}

	option.Progress(o.Progress, "warming up for %v, then measuring for %v", o.Warmup, o.Duration)
	defer rig.ShowProgress(o.Progress, o.Warmup+o.Duration)()
	start, period := time.Now(), time.Second/time.Duration(o.Rate)
	return rig.Parallel(ctx, len(flows), func(ctx context.Context, i int) error {
		// Spread over a tick, the flows do not queue for the processor behind each other.
		flows[i].run(ctx, start.Add(period*time.Duration(i)/time.Duration(len(flows))), period)
		return nil
	})
}

// tolerableLag is twice that of an idle process. A tick meets such a lag in the relay too.
const tolerableLag = 2500 * time.Microsecond

func (r *Result) summarise(flows []*flow) {
	var lags []float64
	samples := float64(r.Samples)
	for i := range r.Cells {
		cell := &r.Cells[i]
		var times []float64
		for _, f := range flows[i*r.Connections:][:r.Connections] {
			times, lags = f.appendTimes(times), append(lags, f.lags...)
			cell.Down += float64(f.traffic.Down) / samples
			cell.Up += float64(f.traffic.Up) / samples
		}
		slices.Sort(times)
		cell.Delivered = float64(len(times)) / samples
		cell.P50, cell.P99, cell.P999 = stats.Quantile(times, r.Samples, 0.5), stats.Quantile(times, r.Samples, 0.99), stats.Quantile(times, r.Samples, 0.999)
	}
	slices.Sort(lags)
	if lag := stats.Quantile(lags, len(lags), 0.99); lag != nil {
		r.HarnessLag = *lag
	}
	if r.HarnessLag > milliseconds(tolerableLag) {
		r.Warnings = append(r.Warnings, fmt.Sprintf("the benchmark itself ran late, by %.1f ms at p99, which inflates every row: "+
			"use a quieter machine, or fewer rows, losses or connections", r.HarnessLag))
	}
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
