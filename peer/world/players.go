package world

import (
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/peer/snapshot"
)

// FirstPlayerID is the lowest entity ID of a player. Those below it are bots.
const FirstPlayerID = 1_000_000

const (
	bound    = 8000 * Unit // on each axis, either way
	maxSpeed = 10          // units a second
	// savedStride is how much unused speed a player keeps, so that moves which the network
	// held back and delivers together still pass.
	savedStride = 2 * maxSpeed
)

// SendMove tells the server where the client stands. The first move makes it a player.
// A move that the server refuses comes back as View.OnCorrection.
func SendMove(client *peer.Client, to Point) error {
	msg := to.message(moveID)
	return client.Send(msg[:], positionOptions)
}

// A player is a member's body. A member without one looks on from the origin.
type player struct {
	id      uint32 // 0 until the first accepted move
	shownAs uint32 // its entity's ID: on a gateway the hub's for it, and otherwise id
	index   int    // in the roster
	at      Point
	stride  float64 // the units that it could still go at movedAt
	movedAt time.Time
}

// step moves the player if the rules allow it. The first move may lead anywhere in bounds.
func (p *player) step(to Point, now time.Time) bool {
	if min(to.X, to.Y, to.Z) < -bound || max(to.X, to.Y, to.Z) > bound {
		return false
	}
	stride := float64(savedStride)
	if p.id != 0 {
		stride = min(stride, p.stride+maxSpeed*now.Sub(p.movedAt).Seconds()) - p.at.distance(to)
	}
	if stride < 0 {
		return false
	}
	p.at, p.stride, p.movedAt = to, stride, now
	return true
}

// A roster is the players.
type roster struct {
	players []*player
	issued  uint64
	// changes counts moves and departures, so that a gateway knows when to report.
	changes atomic.Uint64
}

func (r *roster) add(p *player) {
	const ids = math.MaxUint32 - FirstPlayerID + 1
	for {
		id := FirstPlayerID + uint32(r.issued%ids)
		r.issued++
		if r.issued <= ids || !slices.ContainsFunc(r.players, func(other *player) bool { return other.id == id }) {
			p.id, p.index = id, len(r.players)
			r.players = append(r.players, p)
			return
		}
	}
}

func (r *roster) remove(p *player) {
	r.players[len(r.players)-1].index = p.index
	r.players = swapOut(r.players, p.index)
	r.changes.Add(1)
}

func (r *roster) appendEntities(dst []snapshot.Entity) []snapshot.Entity {
	for _, p := range r.players {
		dst = append(dst, p.at.entity(p.id))
	}
	return dst
}

// swapOut puts the last element in the place of the one at i.
func swapOut[T any](s []T, i int) []T {
	last := len(s) - 1
	s[i] = s[last]
	clear(s[last:])
	return s[:last]
}

// move takes a member's move, or tells it where it still stands.
func (w *World) move(m *member, to Point) {
	switch accepted := m.step(to, time.Now()); {
	case accepted:
		if m.id == 0 {
			w.roster.add(&m.player)
			if w.gateway == nil {
				m.shownAs = m.id
			}
		}
		w.roster.changes.Add(1)
	case m.guest != nil:
		m.guest.outlet.Correct(m.at)
	default:
		msg := m.at.message(correctionID)
		_ = m.conn.Send(msg[:], positionOptions) // without room for it, the next refused move asks again
	}
}
