// Package dashboard is the page that shows a running server, and the samples behind it. Browsers
// ask for the latest sample, so nothing is queued for one, and nothing waits for one.
package dashboard

import (
	"context"
	"embed"
	"encoding/json"
	"io/fs"
	"net/http"
	"time"

	"github.com/rakwire/rakwire/cmd/rakwire/internal/recent"
	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/peer/world"
)

// All browsers share a scene and a report for this long. The page asks at twice these gaps.
const (
	sceneAge  = 100 * time.Millisecond
	reportAge = 500 * time.Millisecond
)

//go:embed page
var embedded embed.FS

// A Source is the process that is shown.
type Source struct {
	World *world.World
	// Server is nil in a process that holds no clients.
	Server *peer.Server
	// Clients counts those of the Server and of any gate.
	Clients func() int
	// State is "ready", or else what is amiss, in a word or two.
	State func() string
}

// A Dashboard remembers the recent past. Its zero value is ready, and its methods are safe for concurrent use.
type Dashboard struct {
	chat    chatLog
	history history
}

// Start samples source until ctx ends, and returns the handler of the page and its data. Call it once.
func (d *Dashboard) Start(ctx context.Context, source Source) http.Handler {
	started := time.Now()
	go d.history.record(ctx, source, started)

	page, _ := fs.Sub(embedded, "page") // fails only for a malformed name
	routes := http.NewServeMux()
	routes.HandleFunc("/{$}", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, page, "index.html") })
	routes.HandleFunc("/dashboard/{file}", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, page, r.PathValue("file")) })
	routes.Handle("/dashboard/scene.json", sharedJSON(sceneAge, func() any { return newScene(source.World) }))
	routes.Handle("/dashboard/report.json", sharedJSON(reportAge, func() any { return d.report(source, time.Since(started)) }))
	return routes
}

func sharedJSON(maxAge time.Duration, sample func() any) http.HandlerFunc {
	latest := recent.Func(maxAge, func() []byte {
		text, _ := json.Marshal(sample()) // every number is finite
		return text
	})
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(latest()) // a browser that has left needs no answer
	}
}

func milliseconds(d time.Duration) float32 { return float32(d.Microseconds()) / 1000 }
