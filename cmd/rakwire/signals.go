package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/rakwire/rakwire/peer"
)

const (
	// shutdownTime bounds a clean close, and stays below the 10 s that Docker allows one.
	shutdownTime = 5 * time.Second
	// Signals within echoTime count as one: timeout(1) signals the process and then its group.
	echoTime = 100 * time.Millisecond
)

// interruptible returns a context that ends at SIGINT or SIGTERM. A second signal exits
// at once, with the status that a shell gives to a process killed by it.
func interruptible() context.Context { return interruptibleAfter(nil) }

// interruptibleAfter is interruptible, except that the first SIGTERM goes to firstSIGTERM, unless that is nil.
func interruptibleAfter(firstSIGTERM chan<- os.Signal) context.Context {
	// A reader that has left must fail a write, and not kill the process before it has closed.
	signal.Ignore(syscall.SIGPIPE)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		var last time.Time
		for s := range signals {
			switch {
			case !passed(&last, echoTime):
			case ctx.Err() != nil:
				os.Exit(128 + int(s.(syscall.Signal)))
			case s == syscall.SIGTERM && firstSIGTERM != nil:
				select {
				case firstSIGTERM <- s:
				default: // a request is already waiting
				}
				firstSIGTERM = nil
			default:
				cancel()
			}
		}
	}()
	return ctx
}

func shutDown(endpoint *peer.Endpoint, reason string, log *slog.Logger) {
	inShutdownTime(log, func(ctx context.Context) error { return endpoint.Shutdown(ctx, reason) })
}

func inShutdownTime(log *slog.Logger, shutdown func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTime)
	defer cancel()
	if shutdown(ctx) != nil {
		log.Warn("closing took too long, and unsent messages are dropped", "after", shutdownTime)
	}
}
