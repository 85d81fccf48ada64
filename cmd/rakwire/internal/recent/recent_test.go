package recent_test

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rakwire/rakwire/cmd/rakwire/internal/recent"
)

func TestReadersShareSamples(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		samples := 0
		read := recent.Func(time.Second, func() int { samples++; return samples })
		var readers sync.WaitGroup
		for range 50 {
			readers.Go(func() {
				for step := range 30 {
					if got, want := read(), step/10+1; got != want {
						t.Errorf("read %d got sample %d, want %d", step, got, want)
					}
					time.Sleep(time.Second / 10)
				}
			})
		}
		readers.Wait()
	})
}
