package world_test

import (
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/peer/world"
)

func TestVisitorsFloodOnlyADebugLog(t *testing.T) {
	const visitors = 300
	for _, level := range []slog.Level{slog.LevelInfo, slog.LevelDebug} {
		var log strings.Builder
		synctest.Test(t, func(t *testing.T) {
			s := newStage(t, 0, world.Config{Tick: 1, Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: level}))})
			var all sync.WaitGroup
			for range visitors {
				all.Go(func() {
					socket := must(s.network.Listen("10.0.0.2:0"))
					defer socket.Close()
					must(peer.DialOn(t.Context(), socket, s.server.LocalAddr(), peer.Config{})).Close()
				})
			}
			all.Wait()
		})
		for _, kind := range []string{"client connected", "client disconnected"} {
			if lines := strings.Count(log.String(), kind); lines == 0 || (lines == visitors) != (level == slog.LevelDebug) {
				t.Errorf("at %v, %d visitors cause %d lines of %q", level, visitors, lines, kind)
			}
		}
	}
}
