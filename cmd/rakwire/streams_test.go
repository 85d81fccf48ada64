package main

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rakwire/rakwire/peer/world"
)

func TestSpoolNeverWaitsForItsReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		s, start := newSpool(w), time.Now()
		for _, text := range []string{"one ", "two"} {
			must(io.WriteString(s, text))
			synctest.Wait()
		}
		if _, err := s.Write(make([]byte, spoolLimit)); !errors.Is(err, errSpoolFull) {
			t.Errorf("a write beyond the limit gave %v", err)
		}
		if s.flush(); time.Since(start) != flushTime {
			t.Errorf("a stalled reader cost %v", time.Since(start))
		}
		go func() {
			s.flush()
			w.Close()
		}()
		if got := string(must(io.ReadAll(r))); got != "one two" {
			t.Errorf("the reader got %q", got)
		}
	})
}

func TestSettleWaitsForPendingInputOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		defer w.Close()
		in, handled := newInput(r), make(chan string, 1000)
		go in.each(slog.New(slog.DiscardHandler), func(line string) error {
			time.Sleep(10 * time.Millisecond)
			handled <- line
			return nil
		})
		time.Sleep(time.Second)
		if start := time.Now(); !in.settle() || time.Since(start) > 0 {
			t.Errorf("an idle input took %v to settle", time.Since(start))
		}
		must(io.WriteString(w, strings.Repeat("a\n", 50)))
		synctest.Wait()
		if !in.settle() || len(handled) != 50 {
			t.Errorf("it settled after %d lines of 50", len(handled))
		}
		must(io.WriteString(w, strings.Repeat("a\n", 500)))
		synctest.Wait()
		if in.settle() {
			t.Error("an input that was still flowing settled")
		}
		w.Close()
		<-in.done
	})
}

func TestTextDisplayIsCalm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		d := newTextDisplay(&out)
		for tick := range 200 {
			walking := tick >= 50 && tick < 110
			d.boss(world.Boss{Moved: tick == 0 || walking, X: float32(min(max(tick, 49), 109)) / 2}, time.Millisecond)
			time.Sleep(25 * time.Millisecond)
		}
		want := `boss stands at (24.5, 0, 0)
boss moves through (25.50, 0.00, 0.00), 1.0 ms ago
boss moves through (45.50, 0.00, 0.00), 1.0 ms ago
boss stands at (54.5, 0, 0)
`
		if out.String() != want {
			t.Errorf("got\n%swant\n%s", &out, want)
		}
	})
}

func TestPrintable(t *testing.T) {
	if got, want := printable("é \"世\"\x1b[0m\n\xff\u009b\u202e"), `é "世"\x1b[0m\n\xff\u009b\u202e`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
