package quiet

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestEachMessageHasItsOwnRation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		log := Logger(slog.New(slog.NewTextHandler(&out, nil)))
		for range burst + 50 {
			log.With("client", 1).Info("flood")
			log.Debug("flood") // below the level, so it spends nothing
		}
		log.Info("other")
		if floods := strings.Count(out.String(), "msg=flood"); floods != burst || !strings.Contains(out.String(), "msg=other") {
			t.Fatalf("%d lines of the flood passed", floods)
		}
		time.Sleep(time.Second)
		out.Reset()
		log.Info("flood")
		log.Info("flood")
		if got := out.String(); strings.Count(got, "msg=flood") != 2 || strings.Count(got, "suppressed") != 1 || !strings.Contains(got, "suppressed=50") {
			t.Errorf("after the flood: %s", got)
		}
	})
}
