package world

import (
	"errors"

	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/peer/snapshot"
)

// A snapshotFeed sends each client what has changed among the entities in its view.
type snapshotFeed struct {
	shared  *snapshot.World
	viewers []*member
	buf     []byte
}

func newSnapshotFeed() (*snapshotFeed, error) {
	shared, err := snapshot.NewWorld(snapshotID, ackID, snapshot.Config{})
	return &snapshotFeed{shared: shared}, err
}

func (f *snapshotFeed) add(m *member) {
	m.sender, m.viewer = f.shared.NewSender(), len(f.viewers)
	f.viewers = append(f.viewers, m)
}

func (f *snapshotFeed) remove(m *member) {
	end := len(f.viewers) - 1
	moved := f.viewers[end]
	moved.viewer = m.viewer
	f.viewers[m.viewer], f.viewers[end] = moved, nil
	f.viewers = f.viewers[:end]
}

// send has every client look from the origin.
func (f *snapshotFeed) send(entities []snapshot.Entity) error {
	err := f.shared.Update(entities)
	if err != nil {
		return err
	}
	for _, m := range f.viewers {
		if f.buf, err = m.sender.Append(f.buf[:0], 0, 0, 0); err != nil {
			return err
		}
		if len(f.buf) == 0 {
			continue
		}
		// A snapshot that finds no room is as good as lost, which the next one heals.
		err = m.conn.Send(f.buf, snapshotOptions)
		if err != nil && !errors.Is(err, peer.ErrQueueFull) && !errors.Is(err, peer.ErrClosed) {
			return err
		}
	}
	return nil
}
