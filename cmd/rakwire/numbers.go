package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/rakwire/rakwire/peer/world"
)

func parseCoordinates(words []string) (to [3]float32, err error) {
	if len(words) != len(to) {
		return to, fmt.Errorf("a position is three numbers, X Y Z, and this has %d", len(words))
	}
	for i, word := range words {
		switch v, err := strconv.ParseFloat(word, 32); {
		case errors.Is(err, strconv.ErrRange):
			return to, fmt.Errorf("%.40q is too large for a float32", word)
		case err != nil:
			return to, fmt.Errorf("%.40q is not a number such as -1.5", word)
		case math.IsNaN(v) || math.IsInf(v, 0):
			return to, fmt.Errorf("%.40q is not a finite number", word)
		default:
			to[i] = float32(v)
		}
	}
	return to, nil
}

// parsePoint leaves the world's bounds to the server, and refuses only what a move cannot carry.
func parsePoint(words []string) (world.Point, error) {
	units, err := parseCoordinates(words)
	var at [3]int32
	for i, v := range units {
		scaled := math.Round(float64(v) * world.Unit)
		if math.Abs(scaled) > math.MaxInt32 {
			return world.Point{}, fmt.Errorf("%v is too far out for a move", v)
		}
		at[i] = int32(scaled)
	}
	return world.Point{X: at[0], Y: at[1], Z: at[2]}, err
}

type pointFlag world.Point

func (p *pointFlag) UnmarshalText(text []byte) error {
	at, err := parsePoint(strings.Fields(strings.ReplaceAll(string(text), ",", " ")))
	*p = pointFlag(at)
	return err
}

func units(thousandths int32) float64 { return float64(thousandths) / world.Unit }
