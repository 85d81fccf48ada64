package latency

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/rakwire/rakwire/bench/internal/rig"
)

func TestEveryTransportCrossesTheRelay(t *testing.T) {
	for _, encrypt := range []bool{false, true} {
		o := Options{Loss: []float64{0}, Delay: 10 * time.Millisecond, Rate: 40, Connections: 2, Duration: 500 * time.Millisecond, Encrypt: encrypt}
		r, err := Run(t.Context(), o)
		if err != nil {
			t.Fatal(err)
		}
		if r.Samples != 40 || len(r.Cells) != len(transports) {
			t.Fatalf("%d samples in %d cells", r.Samples, len(r.Cells))
		}
		for _, c := range r.Cells {
			// However slow the machine, nothing is quicker than the relay.
			if c.Delivered != 1 || *c.P50 < r.Delay || c.Down <= 0 {
				text, _ := json.Marshal(c)
				t.Errorf("encrypt %v: %s", encrypt, text)
			}
		}
	}
}

func TestMissingTicksAreLateAndLagIsReported(t *testing.T) {
	f := &flow{traffic: rig.Traffic{Down: 7000, Up: 3000}}
	for tick := range time.Duration(100) {
		f.sentAt, f.arrivedAt, f.lags = append(f.sentAt, tick), append(f.arrivedAt, tick+50*time.Millisecond), append(f.lags, 9)
	}
	f.arrivedAt[7], f.arrivedAt[8] = 0, 0
	r := &Result{Connections: 1, Samples: 100, Cells: []Cell{{Row: "kcp"}}}
	r.summarise([]*flow{f})
	if c := r.Cells[0]; *c.P50 != 50 || c.P99 != nil || c.Delivered != 0.98 || c.Down != 70 || c.Up != 30 {
		t.Errorf("got %+v", c)
	}
	var text strings.Builder
	if err := r.WriteTable(&text); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"never  never", "rough", "ran late, by 9.0 ms"} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("no %q in\n%s", want, &text)
		}
	}
}
