package sprotogate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"

	"github.com/rakwire/rakwire/bitstream/sproto"
	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/peer/sprotogate/internal/schema"
	"github.com/rakwire/rakwire/peer/world"
)

// The codes of a refused auth, where the hook gives none.
const (
	codeRefused = 401
	codeBanned  = 403
	codeFull    = 503
)

var errNotAccepted = errors.New("it comes before auth")

func (s *session) handle(packet []byte) {
	var header sproto.Header
	body, err := sproto.OpenPacket(s.unpacked[:], packet, &header)
	if err != nil {
		s.reject(err)
		return
	}
	switch protocol := header.Type.Value; {
	case !header.Type.Present:
		// A response, though no push asks for one. It is a sign of life all the same.
	case protocol == schema.ProtocolAuth:
		err = s.auth(header, body)
	case protocol == schema.ProtocolHeartbeat:
		s.reply(header, nil)
	case protocol != schema.ProtocolPlayerMove && protocol != schema.ProtocolChat:
		err = errors.New("the server takes no such request")
	default:
		err = s.play(protocol, body)
		s.reply(header, nil)
	}
	if err != nil {
		s.reject(fmt.Errorf("protocol %d: %w", header.Type.Value, err))
	}
}

// reply sends a header alone for a nil body, which packs to the same bytes as an empty struct.
func (s *session) reply(request sproto.Header, body sproto.Message) {
	if request.Session.Present {
		s.send(sproto.Header{Session: request.Session}, body)
	}
}

// reject warns once for each client. Only a stranger whose bytes are not Sproto is closed.
func (s *session) reject(err error) {
	if s.open.Err() != nil {
		return
	}
	level := slog.LevelDebug
	if !s.warned {
		s.warned, level = true, slog.LevelWarn
	}
	s.gate.config.Logger.Log(context.Background(), level, "message refused", "client", s.conn.RemoteAddr().String(), "error", err)
	if s.guest == nil && (errors.Is(err, sproto.ErrMalformed) || errors.Is(err, sproto.ErrLimit)) {
		s.end(peer.Violation, err.Error())
	}
}

func (s *session) play(protocol int64, body []byte) error {
	if s.guest == nil {
		return errNotAccepted
	}
	if protocol == schema.ProtocolChat {
		var chat schema.ChatRequest
		if _, err := sproto.Decode(body, &chat); err != nil {
			return err
		}
		return s.guest.Say(s.open, chat.Text.Value)
	}
	var move schema.PlayerMoveRequest
	if _, err := sproto.Decode(body, &move); err != nil {
		return err
	}
	s.guest.Move(world.Point{X: narrow(move.X.Value), Y: narrow(move.Y.Value), Z: narrow(move.Z.Value)})
	return nil
}

// narrow keeps a huge coordinate out of bounds, where a conversion could wrap it into them.
func narrow(v int64) int32 { return int32(max(math.MinInt32, min(v, math.MaxInt32))) }

func (s *session) auth(header sproto.Header, body []byte) error {
	var request schema.AuthRequest
	if _, err := sproto.Decode(body, &request); err != nil {
		return err
	}
	verdict := s.judge(peer.Login{Wire: peer.TCP, Addr: s.conn.RemoteAddr(), Token: request.Token.Value, GameVersion: request.Version.Value})
	pushes := &outlet{session: s, auth: header}
	switch {
	case s.open.Err() != nil:
	case !verdict.Accept:
		s.refuse(header, cmp.Or(verdict.Code, codeRefused), verdict.Reason)
	case s.guest != nil:
		pushes.Admitted()
	default:
		guest, err := s.gate.world.Admit(s.conn.RemoteAddr(), "sproto", pushes)
		if err != nil {
			s.refuse(header, codeFull, err.Error())
			break
		}
		s.guest = guest
		s.loginTimer.Stop()
		<-s.gate.strangers
		// A ban that came during the login found no guest to kick.
		if s.banned() {
			guest.Kick(peer.ErrBanned.Error())
		}
	}
	return nil
}

func (s *session) refuse(request sproto.Header, code int32, reason string) {
	s.reply(request, &schema.AuthResponse{Code: sproto.Some(int64(code))})
	s.end(peer.Refused, reason)
}
