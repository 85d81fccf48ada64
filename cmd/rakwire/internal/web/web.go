// Package web is the HTTP side of rakwire serve. Nothing in it changes the server.
package web

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"

	"github.com/rakwire/rakwire/cmd/rakwire/internal/recent"
)

const (
	// mostConnections leaves the process's file descriptors to the players.
	mostConnections = 512
	// patience is how long a request may take to arrive, or its answer to be read.
	patience      = 10 * time.Second
	idleTime      = 30 * time.Second
	largestHeader = 64 << 10
	// Scrapes within scrapeGap share one walk over the connections.
	scrapeGap = 100 * time.Millisecond

	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)

// Config says what is served.
type Config struct {
	// Dashboard gets every path that is not one of the others.
	Dashboard http.Handler
	Metrics   prometheus.Gatherer
	// Live and Ready answer /healthz and /readyz. Their errors are shown.
	Live, Ready func() error
	Profiles    bool
	// Hosts are the names that the dashboard and the profiles answer to, besides localhost and IP addresses.
	Hosts  []string
	Logger *slog.Logger
}

// Serve takes the listener over, and answers on it until stop is called.
func Serve(listener net.Listener, config Config) (stop func()) {
	server := &http.Server{
		Handler:     handler(config),
		ReadTimeout: patience, WriteTimeout: patience, IdleTimeout: idleTime, MaxHeaderBytes: largestHeader,
		ErrorLog: slog.NewLogLogger(config.Logger.Handler(), slog.LevelWarn),
	}
	go func() {
		if err := server.Serve(netutil.LimitListener(listener, mostConnections)); !errors.Is(err, http.ErrServerClosed) {
			config.Logger.Error("HTTP has stopped", "error", err)
		}
	}()
	return func() { server.Close() }
}

func handler(config Config) http.Handler {
	private := http.NewServeMux()
	private.Handle("/", config.Dashboard)
	if config.Profiles {
		// pprof.Cmdline is left out, since the command line may hold the token.
		private.HandleFunc("/debug/pprof/", pprof.Index)
		private.HandleFunc("/debug/pprof/profile", pprof.Profile)
		private.HandleFunc("/debug/pprof/trace", pprof.Trace)
	}

	// Probes and scrapers come under any name, and learn only totals.
	routes := http.NewServeMux()
	routes.Handle("GET /healthz", probe(config.Live))
	routes.Handle("GET /readyz", probe(config.Ready))
	routes.Handle("GET /metrics", promhttp.HandlerFor(prometheus.GathererFunc(shared(config.Metrics.Gather)), promhttp.HandlerOpts{}))
	routes.Handle("GET /", onlyHosts(config.Hosts, private))

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-store")
		routes.ServeHTTP(w, r)
	})
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}

func shared[T any](gather func() (T, error)) func() (T, error) {
	type result struct {
		value T
		err   error
	}
	latest := recent.Func(scrapeGap, func() result {
		value, err := gather()
		return result{value, err}
	})
	return func() (T, error) {
		r := latest()
		return r.value, r.err
	}
}
