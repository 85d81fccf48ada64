package fanout

import (
	"time"

	"github.com/rakwire/rakwire/peer/world"
)

// everyTick calls send with a moving boss, rate times a second, until it fails.
// As in package world, a missed tick is skipped.
func everyTick(rate int, send func(msg []byte) error) error {
	ticker := time.NewTicker(time.Second / time.Duration(rate))
	defer ticker.Stop()
	start, boss, buf := time.Now(), world.Boss{Moved: true}, make([]byte, 0, 64)
	for {
		<-ticker.C
		boss.Time, boss.X = uint64(time.Since(start).Milliseconds()), boss.X+1
		msg, _ := boss.Append(buf)
		if err := send(msg); err != nil {
			return err
		}
	}
}
