// Package quiet keeps a peer from flooding a log.
package quiet

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Each message may be logged burst times at once, and perSecond times a second from then on.
const (
	burst     = 200
	perSecond = 10
)

// Logger returns a logger that passes records on to l, and rations each message, which must be
// constant text. The first record after a gap says how many were left out, as "suppressed".
// While l takes debug records, its owner has asked for everything, and nothing is left out.
func Logger(l *slog.Logger) *slog.Logger {
	return slog.New(&handler{l.Handler(), &rations{byMessage: map[string]*ration{}}})
}

type ration struct {
	limiter    *rate.Limiter
	suppressed int
}

type rations struct {
	mu        sync.Mutex
	byMessage map[string]*ration
}

func (r *rations) take(message string) (suppressed int, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	own := r.byMessage[message]
	if own == nil {
		own = &ration{limiter: rate.NewLimiter(perSecond, burst)}
		r.byMessage[message] = own
	}
	if !own.limiter.AllowN(time.Now(), 1) {
		own.suppressed++
		return 0, false
	}
	suppressed, own.suppressed = own.suppressed, 0
	return suppressed, true
}

type handler struct {
	slog.Handler
	rations *rations
}

func (h *handler) Handle(ctx context.Context, r slog.Record) error {
	if h.Enabled(ctx, slog.LevelDebug) {
		return h.Handler.Handle(ctx, r)
	}
	suppressed, ok := h.rations.take(r.Message)
	if !ok {
		return nil
	}
	if suppressed > 0 {
		r = r.Clone()
		r.AddAttrs(slog.Int("suppressed", suppressed))
	}
	return h.Handler.Handle(ctx, r)
}

func (h *handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &handler{h.Handler.WithAttrs(attrs), h.rations}
}

func (h *handler) WithGroup(name string) slog.Handler {
	return &handler{h.Handler.WithGroup(name), h.rations}
}
