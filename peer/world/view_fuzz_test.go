package world

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/rakwire/rakwire/peer"
)

// FuzzView gives a client two arbitrary messages. The server reads chat with the same parser.
func FuzzView(f *testing.F) {
	boss, _ := (&Boss{Time: 1000, Moved: true, X: 4}).Append(nil)
	f.Add([]byte("héllo\x00"), boss)
	f.Add([]byte("\x1b[2J\x00"), []byte{snapshotID, 0, 0, 0})
	f.Add([]byte("\xc2\x9b\x00"), append([]byte{correctionID}, make([]byte, 12)...))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		w := (&View{OnChat: func(text string) {
			if text == "" || len(text) > MaxChat || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
				t.Errorf("%q passed as chat", text)
			}
		}}).newWatcher(nil)
		for _, msg := range [][]byte{first, second} {
			w.receive(&peer.Event{Kind: peer.Message, Data: msg})
			if !(position{w.boss.X, w.boss.Y, w.boss.Z}).finite() || w.inView < 0 {
				t.Errorf("the boss is at %+v, with %d in view", w.boss, w.inView)
			}
		}
	})
}
