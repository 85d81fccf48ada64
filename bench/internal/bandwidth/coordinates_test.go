package bandwidth

import (
	"encoding/hex"
	"testing"
)

// The frame is one that cloudwu/sproto wrote for player_move.
func TestScaledMoveIsSprotosOwn(t *testing.T) {
	frame, err := sprotoInteger.encode([2]float64{-29.999, 12.345}, 30)
	if got := hex.EncodeToString(frame); err != nil || got != "000d15010802c7746004d18a03ffff" {
		t.Fatalf("got %s, %v", got, err)
	}
}

func TestCoordinateSizes(t *testing.T) {
	rows, err := measureCoordinates()
	if err != nil || len(rows) != 21 {
		t.Fatalf("%d rows, %v", len(rows), err)
	}
	// 16, 20 and 24 bits for each coordinate, after the ID.
	ranged := map[int]float64{30: 5, 500: 6, 8000: 7}
	for _, row := range rows {
		switch {
		case row.Integers == "range" && (row.IntegerBytes != ranged[row.Bound] || row.FloatBytes != 9),
			row.Integers == "int32" && row.Saving != 0,
			row.Floats == "double" && row.Saving <= 0:
			t.Errorf("got %+v", row)
		}
	}
}
