package peer

import (
	"fmt"
	"testing"
)

// This holds the bytes to docs/kcp-wire.md.
func TestGoldenControlMessages(t *testing.T) {
	for want, got := range map[string][]byte{
		"01 03 31 2e 30 74": loginMessage("t", "1.0"),
		"02 00 ff ff ff fd 00 00 00 00 00 00 03 e8 6e 6f": verdictMessage(&Verdict{Code: -3, Reason: "no"}, 1000),
		"02 01 00 00 00 07 00 00 00 00 00 00 00 00":       verdictMessage(&Verdict{Accept: true, Code: 7}, 0),
		"03 ac 02 78": numberedMessage(controlRequest, 300, []byte("x")),
		"04 01":       numberedMessage(controlReply, 1, nil),
		"05":          {controlDrain},
	} {
		if spelled := fmt.Sprintf("% x", got); spelled != want {
			t.Errorf("got %s, want %s", spelled, want)
		}
	}
}
