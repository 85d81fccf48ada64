package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rakwire/rakwire/cmd/rakwire/internal/dashboard"
	"github.com/rakwire/rakwire/cmd/rakwire/internal/natsbus"
	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/peer/metrics"
	"github.com/rakwire/rakwire/peer/world"
)

// An operator is serve's side towards whoever runs it: signals, the console and HTTP.
type operator struct {
	flags *operatorFlags
	log   *slog.Logger
	// answers replies to the console at any --log-level.
	answers *slog.Logger

	// ctx ends when serve is to stop: at a signal, or at the end of a drain.
	ctx           context.Context
	stop          context.CancelFunc
	drainRequests chan os.Signal
	draining      atomic.Bool

	dashboard dashboard.Dashboard
	lateness  prometheus.Histogram
	stopHTTP  func()

	// bus is nil in a process that runs alone.
	bus *natsbus.Bus
	// start sets these. server is nil in a process that holds no clients.
	game   *world.World
	server *peer.Server
}

func newOperator(flags *operatorFlags, link *linkFlags, logs io.Writer) *operator {
	o := &operator{
		flags: flags, log: link.logger(logs), answers: newLogger(logs, link.LogFormat, slog.LevelInfo),
		drainRequests: make(chan os.Signal, 1), lateness: metrics.NewTickLateness(), stopHTTP: func() {},
	}
	notifyOfDrainSignal(o.drainRequests)
	var firstSIGTERM chan<- os.Signal
	if flags.DrainOnSigterm {
		firstSIGTERM = o.drainRequests
	}
	o.ctx, o.stop = context.WithCancel(interruptibleAfter(firstSIGTERM))
	return o
}

// observe adds the operator's hooks to a world's settings.
func (o *operator) observe(config world.Config) world.Config {
	if o.flags.HTTP == "" {
		return config
	}
	onChat := config.OnChat
	config.OnChat = func(from net.Addr, text string) {
		if onChat != nil {
			onChat(from, text)
		}
		o.dashboard.Chat(speakerName(from), text)
	}
	config.OnTick = func(late time.Duration) {
		o.lateness.Observe(late.Seconds())
		o.dashboard.Tick(late)
	}
	return config
}

func speakerName(from net.Addr) string {
	if from == nil {
		return ""
	}
	return from.String()
}

// start takes a nil server in a process that has only a world. It returns what to add to the log
// line "listening". Unless it fails, close must follow.
func (o *operator) start(game *world.World, server *peer.Server) (attrs []any, err error) {
	o.game, o.server = game, server
	if o.flags.HTTP != "" {
		listener, err := net.Listen("tcp", o.flags.HTTP)
		if err != nil {
			return nil, explainListen("--http", err)
		}
		o.stopHTTP = o.serveHTTP(listener)
		attrs = []any{"http", "http://" + listener.Addr().String() + "/"}
	}
	go o.drainOnRequest()
	return attrs, nil
}

func (o *operator) close() {
	o.stop()
	o.stopHTTP()
}

func (o *operator) logTotals() {
	stats := o.game.Stats()
	o.log.Info("stopped", "ticks", stats.Ticks, "overruns", stats.Overruns, "skipped", stats.Skipped)
}

// explainListen names the flag whose address cannot be had.
func explainListen(flag string, err error) error {
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%s: %w; stop the program that has the port, or choose another", flag, err)
	}
	return fmt.Errorf("%s: %w", flag, err)
}
