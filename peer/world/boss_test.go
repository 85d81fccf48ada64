package world_test

import (
	"bytes"
	"encoding/hex"
	"testing"

	"github.com/rakwire/rakwire/peer/world"
)

var goldenBosses = []struct {
	boss world.Boss
	hex  string
	bits int
}{
	{world.Boss{Time: 1000}, "1b00000000000003e8fd00", 81},
	{world.Boss{Time: 1000, Moved: true, X: 4, Y: 5, Z: 6}, "1b00000000000003e8fda0400000205000002060000000", 177},
}

func TestBossBytes(t *testing.T) {
	for _, c := range goldenBosses {
		for _, spare := range []int{0, 5, 64} {
			msg, bits := c.boss.Append(append(make([]byte, 0, 1+spare), 0xaa))
			if got := hex.EncodeToString(msg); got != "aa"+c.hex || bits != c.bits || c.boss.Options().Bits != bits {
				t.Errorf("%+v is %s in %d bits, want aa%s in %d", c.boss, got, bits, c.hex, c.bits)
			}
			var back world.Boss
			if err := back.Parse(msg[1:]); err != nil || back != c.boss {
				t.Errorf("%s parses as %+v, %v", c.hex, back, err)
			}
		}
	}
}

func TestStandingBossKeepsItsPosition(t *testing.T) {
	msg, _ := (&world.Boss{Time: 2}).Append(nil)
	b := world.Boss{Time: 1, Moved: true, X: 4, Y: 5, Z: 6}
	if err := b.Parse(msg); err != nil || b != (world.Boss{Time: 2, X: 4, Y: 5, Z: 6}) {
		t.Fatalf("got %+v, %v", b, err)
	}
}

func TestBossDoesNotAllocate(t *testing.T) {
	b, buf := world.Boss{Moved: true}, make([]byte, 0, 23)
	allocs := testing.AllocsPerRun(100, func() {
		msg, _ := b.Append(buf)
		if err := b.Parse(msg); err != nil {
			t.Fatal(err)
		}
	})
	if allocs != 0 {
		t.Fatalf("%v allocations", allocs)
	}
}

func FuzzBoss(f *testing.F) {
	for _, c := range goldenBosses {
		msg, _ := c.boss.Append(nil)
		f.Add(msg)
		f.Add(msg[:len(msg)-1])
		f.Add(append([]byte{28}, msg[1:]...))
	}
	f.Fuzz(func(t *testing.T, msg []byte) {
		before := world.Boss{Time: 9, X: 1, Y: 2, Z: 3}
		b := before
		if err := b.Parse(msg); err != nil {
			if b != before {
				t.Fatalf("a failed Parse left %+v", b)
			}
			return
		}
		again, _ := b.Append(nil)
		want := bytes.Clone(msg[:len(again)])
		want[len(want)-1] &= 0x80 // the rest is padding
		if !bytes.Equal(again, want) {
			t.Fatalf("%x parses as %+v, which is %x", msg, b, again)
		}
	})
}
