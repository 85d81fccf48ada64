package main

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestShortSoakLosesNothing(t *testing.T) {
	t.Parallel()
	// The variable would make a server that inherited it refuse to start.
	p := start(t, "RAKWIRE_TOKEN=t", "bench", "soak", "--clients=8", "--duration=3s", "--stay=500ms", "--tick=10", "--chat-gap=100ms", "--json")
	code := p.wait()
	text := strings.Join(p.out.finish(), "")
	var r struct {
		Rows        []struct{ Visits, Leaves, Crashes int }
		Memory      struct{ Quarters [4]int64 }
		NothingLost bool `json:"nothing_lost"`
		MemoryFlat  bool `json:"memory_flat"`
	}
	if err := json.Unmarshal([]byte(text), &r); err != nil {
		t.Fatalf("%v in %q", err, text)
	}
	// So short a run is all warm-up, and its memory may be judged either way.
	if !r.NothingLost || r.Memory.Quarters[3] == 0 || (code == 0) != r.MemoryFlat {
		t.Errorf("exit code %d after %.1000s", code, text)
	}
	for _, row := range r.Rows {
		if row.Visits == 0 || row.Visits != row.Leaves+row.Crashes {
			t.Errorf("got %+v", row)
		}
	}
}

func TestFailedSoakExitsWithAFailure(t *testing.T) {
	t.Parallel()
	p := start(t, "bench", "soak", "--clients=1", "--duration=1s", "--chat-gap=1m")
	p.out.containing("Nothing lost: NO")
	p.log.containing("rakwire: the soak failed")
	p.wantExit(exitFailure)
}
