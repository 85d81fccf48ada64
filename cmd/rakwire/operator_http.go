package main

import (
	"errors"
	"net"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/rakwire/rakwire/cmd/rakwire/internal/dashboard"
	"github.com/rakwire/rakwire/cmd/rakwire/internal/web"
	"github.com/rakwire/rakwire/peer/metrics"
	"github.com/rakwire/rakwire/peer/world"
)

// stuckAfter is five ticks at the slowest rate.
const stuckAfter = 5 * time.Second

var (
	errStuck    = errors.New("the world's loop is stuck")
	errCutOff   = errors.New("cut off from the world")
	errNoBus    = errors.New("cut off from NATS")
	errDraining = errors.New("draining")
	errStopping = errors.New("shutting down")
)

func (o *operator) serveHTTP(listener net.Listener) (stop func()) {
	hosts := o.flags.HTTPHosts
	if host, _, _ := net.SplitHostPort(o.flags.HTTP); host != "" {
		hosts = append([]string{host}, hosts...)
	}
	ready := func() error {
		err := readiness(o.game.Stats(), o.draining.Load(), o.ctx.Err() != nil)
		if errors.Is(err, errCutOff) && o.server == nil {
			return errNoBus
		}
		return err
	}
	state := func() string {
		if err := ready(); err != nil {
			return err.Error()
		}
		return "ready"
	}
	return web.Serve(listener, web.Config{
		Dashboard: o.dashboard.Start(o.ctx, dashboard.Source{World: o.game, Server: o.server, Clients: o.clientCount, State: state}),
		Metrics:   o.registry(), Live: func() error { return liveness(o.game.Stats()) }, Ready: ready,
		Profiles: o.flags.Pprof, Hosts: hosts, Logger: o.log,
	})
}

func liveness(stats world.Stats) error {
	if time.Since(stats.LastTick) > stuckAfter {
		return errStuck
	}
	return nil
}

func readiness(stats world.Stats, draining, stopping bool) error {
	switch err := liveness(stats); {
	case err != nil:
		return err
	case stopping:
		return errStopping
	case draining:
		return errDraining
	case stats.CutOff:
		return errCutOff
	}
	return nil
}

func (o *operator) registry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), o.lateness)
	if o.server != nil {
		registry.MustRegister(metrics.NewCollector(o.server))
	}
	registry.MustRegister(o.busMetrics()...)
	counter := func(name, help string, read func(world.Stats) uint64) {
		registry.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help},
			func() float64 { return float64(read(o.game.Stats())) }))
	}
	gauge := func(name, help string, read func() float64) {
		registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, read))
	}
	counter("rakwire_overrun_ticks_total", "Ticks that were still being made or sent when the next was due.",
		func(s world.Stats) uint64 { return s.Overruns })
	counter("rakwire_skipped_ticks_total", "Ticks left out to keep the schedule.",
		func(s world.Stats) uint64 { return s.Skipped })
	counter("rakwire_moved_bit_saved_bytes_total", "Bytes saved by not sending the coordinates of a boss that stands.",
		func(s world.Stats) uint64 { return s.BossBytesSaved })
	counter("rakwire_snapshot_saved_bytes_total", "Bytes saved by snapshots, against 16 bytes a tick for each entity in view.",
		func(s world.Stats) uint64 { return s.SnapshotBytesSaved })
	gauge("rakwire_sproto_clients", "Clients of the Sproto gate.", func() float64 { return float64(len(o.game.Guests())) })
	gauge("rakwire_cut_off", "1 while a gateway is out of touch with its world, or a world with NATS.", func() float64 {
		if o.game.Stats().CutOff {
			return 1
		}
		return 0
	})
	return registry
}
