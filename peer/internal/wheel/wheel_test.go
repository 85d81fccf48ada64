package wheel

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestWheelAgreesWithAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var w Wheel
		now, deadlines := time.Hour, map[int]time.Duration{}
		w.Expire(now, nil)
		span := rapid.Map(rapid.Int64Range(1, 5_000_000), func(n int64) time.Duration { return time.Duration(n) * time.Microsecond })
		t.Repeat(map[string]func(*rapid.T){
			"set": func(t *rapid.T) {
				id := rapid.IntRange(0, 20).Draw(t, "id")
				deadlines[id] = now + span.Draw(t, "in")
				w.Set(id, deadlines[id])
			},
			"clear": func(t *rapid.T) {
				id := rapid.IntRange(0, 20).Draw(t, "id")
				delete(deadlines, id)
				w.Set(id, Never)
			},
			"pass": func(t *rapid.T) {
				now += span.Draw(t, "for")
				w.Expire(now, func(id int) {
					if at, set := deadlines[id]; !set || at > now {
						t.Fatalf("%d fired early or twice", id)
					}
					delete(deadlines, id)
				})
			},
			"": func(t *rapid.T) {
				next := w.Next()
				if next <= now || (next == Never) != (len(deadlines) == 0) {
					t.Fatalf("Next is %v at %v, with %d deadlines", next, now, len(deadlines))
				}
				for id, at := range deadlines {
					if at+Step <= next {
						t.Fatalf("%d is due at %v, and Next is %v", id, at, next)
					}
				}
			},
		})
	})
}
