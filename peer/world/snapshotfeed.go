package world

import (
	"errors"
	"time"

	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/peer/snapshot"
)

const (
	// What one client is sent of the entities: this many of the nearest, in this many bytes a tick.
	nearest    = 100
	viewBudget = 1000
	// plainEntity is the size of a struct with an ID and three float32.
	plainEntity = 16

	// A client whose ack is overdue gets snapshots at doubling gaps, up to longestGap. For
	// one that has never acknowledged any, it is overdue at once.
	ackPatience = time.Second
	longestGap  = time.Second
	// farewell is how long a client that never acknowledges is told that the world has emptied.
	farewell = 3 * longestGap
)

var errUnaskedAck = errors.New("an ack before any snapshot")

// A snapshotFeed sends each member what has changed among the entities in its view.
type snapshotFeed struct {
	shared  *snapshot.World
	viewers []*member
	buf     []byte
	traffic traffic

	population  int
	populatedAt time.Time // the last tick with an entity
	// active is false once the world is empty and every member knows it.
	active bool
}

// A viewer is a member's place in the snapshotFeed.
type viewer struct {
	seat   int              // its index among the viewers
	sender *snapshot.Sender // nil until there is something to see

	acks         bool      // it has acknowledged a snapshot
	waitingSince time.Time // when the oldest unanswered snapshot left; zero without one
	nextAt       time.Time
}

func newSnapshotFeed() (*snapshotFeed, error) {
	shared, err := snapshot.NewWorld(snapshotID, ackID, snapshot.Config{Precision: 1.0 / Unit, Nearest: nearest, Budget: viewBudget})
	return &snapshotFeed{shared: shared}, err
}

func (f *snapshotFeed) add(m *member) {
	m.seat = len(f.viewers)
	f.viewers = append(f.viewers, m)
}

func (f *snapshotFeed) remove(m *member) {
	f.viewers[len(f.viewers)-1].seat = m.seat
	f.viewers = swapOut(f.viewers, m.seat)
}

func (f *snapshotFeed) send(entities []snapshot.Entity, now time.Time) error {
	if len(entities) > 0 {
		f.populatedAt = now
	} else if !f.active {
		return nil
	}
	if err := f.shared.Update(entities); err != nil {
		return err
	}
	f.population, f.active = len(entities), len(entities) > 0
	for _, m := range f.viewers {
		serve := f.serveConn
		if m.guest != nil {
			serve = f.serveGuest
		}
		behind, err := serve(m, now)
		if err != nil {
			return err
		}
		f.active = f.active || behind
	}
	return nil
}

// look leaves the member's next snapshot in f.buf, which is empty if there is no news.
func (f *snapshotFeed) look(m *member) (err error) {
	if m.sender == nil {
		m.sender = f.shared.NewSender()
	}
	m.sender.Exclude(m.shownAs)
	from := m.at.entity(m.id)
	f.buf, err = m.sender.Append(f.buf[:0], from.X, from.Y, from.Z)
	return err
}

func (f *snapshotFeed) inView(m *member) int {
	others := f.population
	if m.shownAs != 0 {
		others--
	}
	return max(0, min(others, nearest))
}

// serveConn reports whether the client may still lack something.
func (f *snapshotFeed) serveConn(m *member, now time.Time) (behind bool, err error) {
	switch {
	case !m.acks && now.Sub(f.populatedAt) > farewell:
		return false, nil
	case now.Before(m.nextAt):
		return true, nil
	}
	if err := f.look(m); err != nil {
		return false, err
	}
	f.traffic.add(len(f.buf), 1+plainEntity*f.inView(m))
	if len(f.buf) == 0 {
		return false, nil
	}
	m.sent(now)
	// A snapshot that finds no room is as good as lost, which the next one heals.
	if err = m.conn.Send(f.buf, snapshotOptions); errors.Is(err, peer.ErrQueueFull) || errors.Is(err, peer.ErrClosed) {
		err = nil
	}
	return true, err
}

// serveGuest plays the client's part, with an ack that is never lost. It takes the next
// snapshot only once the last has been passed on, so that nothing piles up.
func (f *snapshotFeed) serveGuest(m *member, _ time.Time) (behind bool, err error) {
	g := m.guest
	if !g.backlogged() {
		if err := f.look(m); err != nil || len(f.buf) == 0 {
			return false, err
		}
		if g.unshown, err = g.entities.Apply(f.buf); err != nil {
			return false, err
		}
		f.buf = g.entities.AppendAck(f.buf[:0])
		err = m.sender.Ack(f.buf)
	}
	g.showEntities()
	return true, err
}

func (v *viewer) sent(now time.Time) {
	if v.waitingSince.IsZero() {
		v.waitingSince = now
	}
	overdue := now.Sub(v.waitingSince)
	if v.acks {
		overdue -= ackPatience
	}
	v.nextAt = now.Add(min(overdue, longestGap))
}

func (v *viewer) ack(msg []byte) error {
	if v.sender == nil {
		return errUnaskedAck
	}
	err := v.sender.Ack(msg)
	if err == nil {
		v.acks, v.waitingSince, v.nextAt = true, time.Time{}, time.Time{}
	}
	return err
}
