package main

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rakwire/rakwire/cmd/rakwire/internal/natsbus"
	"github.com/rakwire/rakwire/peer/world"
)

func (f *clusterFlags) dial(log *slog.Logger) (*natsbus.Bus, error) {
	bus, err := natsbus.Dial(f.servers, f.World, "rakwire "+f.Role+" of "+f.World, log)
	if err != nil {
		return nil, fmt.Errorf("--nats: %w", err)
	}
	return bus, nil
}

// attrs is what a role adds to the log line "listening".
func (f *clusterFlags) attrs() []any {
	if f.Role == "" {
		return nil
	}
	return []any{"role", f.Role, "world", f.World, "nats", f.servers.String()}
}

// serveGateways is serve for --role world.
func (c *serveCommand) serveGateways(o *operator, config world.Config) error {
	game, err := world.NewHub(o.bus, config)
	if err != nil {
		return err
	}
	httpAttrs, err := o.start(game, nil)
	if err != nil {
		return err
	}
	defer o.close()
	o.log.Info("listening", append(c.Cluster.attrs(), httpAttrs...)...)

	go o.readConsole()
	context.AfterFunc(o.ctx, o.bus.Close)
	if err := game.Run(); err != nil {
		return fmt.Errorf("--world %s: %w; stop it, or choose another name", c.Cluster.World, err)
	}
	if o.ctx.Err() == nil {
		return o.busFailure()
	}
	o.logTotals()
	return nil
}

// busFailure is nil unless NATS has ended the connection for good.
func (o *operator) busFailure() error {
	if o.bus == nil || o.bus.Err() == nil {
		return nil
	}
	return fmt.Errorf("--nats: the connection has ended for good: %w", o.bus.Err())
}

func (o *operator) busMetrics() []prometheus.Collector {
	if o.bus == nil {
		return nil
	}
	counter := func(name, help string, read func() uint64) prometheus.Collector {
		return prometheus.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
	}
	all := []prometheus.Collector{
		counter("rakwire_bus_sent_bytes_total", "Payload published on the bus.", o.bus.SentBytes),
		counter("rakwire_bus_received_bytes_total", "Payload received from the bus.", o.bus.ReceivedBytes),
		counter("rakwire_bus_lost_messages_total", "Messages for this process that are known not to have arrived.",
			func() uint64 { return o.game.Stats().BusLost }),
	}
	if o.server == nil {
		all = append(all, prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "rakwire_gateways", Help: "Gateways that report to this world."},
			func() float64 { return float64(o.game.Stats().Gateways) }))
	}
	return all
}
