package world

import (
	"context"
	"log/slog"
	"net"
	"time"

	"github.com/rakwire/rakwire/peer"
)

// A member is what the World keeps for one client.
type member struct {
	// One of these two is set.
	conn  *peer.Conn
	guest *Guest

	player
	viewer
	chat     allowance
	resumeAt time.Time // zero unless the connection is held back
	warned   bool
}

func (m *member) addr() net.Addr {
	if m.guest != nil {
		return m.guest.addr
	}
	return m.conn.RemoteAddr()
}

func (w *World) handle(events []peer.Event) {
	w.playing.Lock()
	defer w.playing.Unlock()
	for i := range events {
		e := &events[i]
		if e.Kind == peer.Connected {
			w.join(e.Conn)
		}
		if e.Kind != peer.Message && e.Kind != peer.Disconnected {
			continue
		}
		switch m, admitted := e.Conn.UserData.(*member); {
		case !admitted:
		case e.Kind == peer.Disconnected:
			w.leave(m, e.Ending)
		default:
			if err := w.receive(m, e.Data); err != nil {
				w.refuse(m, err)
			}
		}
	}
}

func (w *World) join(c *peer.Conn) {
	// The server holds its connections to their bound, but knows nothing of the guests.
	if w.crowded() {
		c.Close(ErrFull.Error())
		return
	}
	m := &member{conn: c}
	c.UserData = m
	w.bossFeed.add(c)
	w.snapshots.add(m)
	w.config.Logger.Info("client connected", "client", m.addr().String(), "wire", c.Wire().String(), "version", c.Version())
}

func (w *World) leave(m *member, end peer.Ending) {
	w.snapshots.remove(m)
	if m.id != 0 {
		w.roster.remove(&m.player)
	}
	attrs := []any{"client", m.addr().String(), "reason", end.Cause.String()}
	if end.Reason != "" {
		attrs = append(attrs, "detail", end.Reason)
	}
	w.config.Logger.Info("client disconnected", attrs...)
}

func (w *World) receive(m *member, msg []byte) error {
	switch {
	case len(msg) > 0 && msg[0] == ackID:
		return m.ack(msg)
	case len(msg) > 0 && msg[0] == moveID:
		to, err := parsePoint(msg)
		if err == nil {
			w.move(m, to)
		}
		return err
	}
	wait, err := w.relay(m, msg)
	if wait > 0 {
		w.holdBack(m, wait)
	}
	return err
}

// refuse warns once for each client, so that none can flood the log.
func (w *World) refuse(m *member, err error) {
	level := slog.LevelDebug
	if !m.warned {
		m.warned, level = true, slog.LevelWarn
	}
	w.config.Logger.Log(context.Background(), level, "message refused", "client", m.addr().String(), "error", err)
}
