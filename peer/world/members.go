package world

import (
	"context"
	"log/slog"

	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/peer/snapshot"
)

// A member is what the World keeps for one connection.
type member struct {
	conn   *peer.Conn
	sender *snapshot.Sender // nil in a world without snapshots
	viewer int              // its index among the snapshotFeed's viewers
	warned bool
}

func (w *World) handle(events []peer.Event) {
	for i := range events {
		switch e := &events[i]; e.Kind {
		case peer.Connected:
			w.join(e.Conn)
		case peer.Message:
			m := e.Conn.UserData.(*member)
			if err := w.receive(m, e.Data); err != nil {
				w.refuse(m, err)
			}
		case peer.Disconnected:
			w.leave(e.Conn.UserData.(*member), e.Ending)
		}
	}
}

func (w *World) join(c *peer.Conn) {
	m := &member{conn: c}
	c.UserData = m
	w.bossFeed.add(c)
	if w.snapshots != nil {
		w.snapshots.add(m)
	}
	w.config.Logger.Info("client connected", "client", c.RemoteAddr().String(), "wire", c.Wire().String(), "version", c.Version())
}

func (w *World) leave(m *member, end peer.Ending) {
	if w.snapshots != nil {
		w.snapshots.remove(m)
	}
	attrs := []any{"client", m.conn.RemoteAddr().String(), "reason", end.Cause.String()}
	if end.Reason != "" {
		attrs = append(attrs, "detail", end.Reason)
	}
	w.config.Logger.Info("client disconnected", attrs...)
}

func (w *World) receive(m *member, msg []byte) error {
	if m.sender != nil && len(msg) > 0 && msg[0] == ackID {
		return m.sender.Ack(msg)
	}
	text, err := parseChat(msg)
	if err != nil {
		return err
	}
	if w.config.OnChat != nil {
		w.config.OnChat(m.conn, string(text))
	}
	return w.server.BroadcastExcept(m.conn, msg, chatOptions)
}

// refuse warns once for each client, so that none can flood the log.
func (w *World) refuse(m *member, err error) {
	level := slog.LevelDebug
	if !m.warned {
		m.warned, level = true, slog.LevelWarn
	}
	w.config.Logger.Log(context.Background(), level, "message refused", "client", m.conn.RemoteAddr().String(), "error", err)
}
