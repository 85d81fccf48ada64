package peer

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net"
	"runtime/debug"
	"time"

	"github.com/rakwire/rakwire/reliability"
)

const (
	// MaxToken is the longest Config.Token. It must fit what a server buffers before a login.
	MaxToken       = 2560
	maxGameVersion = 255

	// mostBeforeLogin is what a server buffers for a client that it has not accepted.
	// Each message counts earlyCost more than its length.
	mostBeforeLogin = 4096
	earlyCost       = 32
	// mostBeforeVerdict is the least that a client buffers, since the server's messages may overtake its
	// verdict. Refusing them would refuse the verdict too, so this is well over a full window.
	mostBeforeVerdict = 4 << 20
)

// A Login is a client asking to be let in. Its strings are untrusted.
type Login struct {
	Wire Wire
	Addr net.Addr
	// Token is the client's Config.Token. On the RakNet wire it is the password, which has
	// already matched the server's RakNet.Password if that is set.
	Token string
	// GameVersion is the client's Config.GameVersion, and empty on the RakNet wire.
	GameVersion string
}

// A Verdict answers a Login. The zero value refuses.
type Verdict struct {
	Accept bool
	// Code and Reason, cut to 200 bytes, go to the client. A RakNet client learns only
	// that it is in, or that its password is wrong.
	Code   int32
	Reason string
	// UserData becomes the Conn's.
	UserData any
}

// RequireToken returns a Config.Login that accepts this one token, compared in constant time.
func RequireToken(token string) func(context.Context, Login) Verdict {
	want := sha256.Sum256([]byte(token)) // so that not even the length shows
	return func(_ context.Context, l Login) Verdict {
		if got := sha256.Sum256([]byte(l.Token)); subtle.ConstantTimeCompare(got[:], want[:]) == 1 {
			return Verdict{Accept: true}
		}
		return Verdict{Code: 1, Reason: "wrong token"}
	}
}

// A RefusedError is a dial that the server's Login turned down. Reason is untrusted text.
type RefusedError struct {
	Code   int32
	Reason string
}

func (e *RefusedError) Error() string {
	return fmt.Sprintf("the server refused the login: %q (code %d)", e.Reason, e.Code)
}

// A Welcome is the server's answer to a login that it accepted.
type Welcome struct {
	// Code is the Verdict's. It is 0 where the server has no Login, and on the RakNet wire.
	Code int32
	// ServerTime is the server's Endpoint.Now at that moment: for rakwire, Unix milliseconds.
	ServerTime uint64
}

// Welcome returns the server's answer to the current connection's login.
func (c *Client) Welcome() Welcome { return c.visit().welcome }

// login is a connection's state between its handshake and its Connected event.
type login struct {
	// early holds the game's messages meanwhile, up to room bytes.
	early []reliability.Message
	room  int

	// At a server.
	expires time.Duration
	asked   *Login
	stop    context.CancelFunc // set once the game has been asked

	// At a server the game's, and at a client the server's.
	verdict    *Verdict
	serverTime uint64
	settled    bool // refused, and the link is ending
}

func (l *login) atServer() bool { return l.expires != 0 }

func (l *login) deadline() time.Duration {
	if l == nil || !l.atServer() || l.settled {
		return reliability.Never
	}
	return l.expires
}

func (l *login) cancel() {
	if l != nil {
		l.early = nil
		if l.stop != nil {
			l.stop()
		}
	}
}

// take only notes a message. It runs inside the link, so advanceLogin does the rest.
func (l *login) take(m *reliability.Message) {
	switch kind := controlKind(m); {
	case l.settled:
	case kind == controlLogin && l.atServer() && l.asked == nil:
		l.asked = parseLogin(m.Data)
	case kind == controlVerdict && !l.atServer() && l.verdict == nil:
		l.verdict, l.serverTime = parseVerdict(m.Data)
	default:
		if l.atServer() || l.verdict == nil { // after it, only the rest of one batch can come
			l.room -= len(m.Data) + earlyCost
		}
		if l.room >= 0 {
			m.Data = bytes.Clone(m.Data)
			l.early = append(l.early, *m)
		}
	}
}

func (c *Conn) demandLogin(now time.Duration) {
	c.login.expires, c.login.room = now+c.loop.endpoint.config.LoginTimeout, mostBeforeLogin
	c.link.SetMaxReceiveBytes(mostBeforeLogin)
}

func (c *Conn) offerLogin(now time.Duration) {
	config := &c.loop.endpoint.config
	c.login.room = max(config.MaxUnreadBytes, mostBeforeVerdict)
	c.sendControl(now, loginMessage(config.Token, config.GameVersion))
}

// sendControl sends a message that the connection cannot do without.
func (c *Conn) sendControl(now time.Duration, data []byte) {
	if err := c.link.Send(now, reliability.Message{Data: data, Priority: Immediate, Control: true}); err != nil {
		c.link.Abort(Overflow, "the login does not fit the send queue")
	}
}

// advanceLogin takes the next step that what has arrived, or the time, allows.
func (c *Conn) advanceLogin(now time.Duration) {
	switch l := c.login; {
	case l.room < 0 && c.link.State() != reliability.Ended:
		c.loop.meter.Hit(limitLoginBytes)
		c.link.Abort(Overflow, "too many messages before the login")
	case l.room < 0:
	case !l.atServer() && l.verdict != nil && l.verdict.Accept: // even if the close has come with it
		c.passLogin()
	case l.settled || c.link.State() > reliability.Open:
		l.settled = true
	case !l.atServer() && l.verdict != nil:
		c.link.Abort(Refused, "")
	case !l.atServer():
	case l.verdict != nil:
		c.answerLogin(now, l.verdict)
	case now >= l.expires:
		c.loop.meter.Hit(limitLoginTime)
		c.answerLogin(now, &Verdict{Code: -1, Reason: "the login took too long"})
	default:
		c.link.SetMaxReceiveBytes(max(l.room, 1))
		c.askGame()
	}
}

// askGame calls the game's hook, once the client has given its token.
func (c *Conn) askGame() {
	l, loop := c.login, c.loop
	if link, ok := c.link.(reliability.RakNetLink); ok && l.asked == nil {
		if password, waiting := link.Password(); waiting {
			l.asked = &Login{Token: password}
		}
	}
	if l.asked == nil || l.stop != nil {
		return
	}
	asked := *l.asked
	asked.Wire, asked.Addr = c.wire, c.remoteAddr()
	var ctx context.Context
	ctx, l.stop = context.WithCancel(context.Background())
	go func() {
		verdict := Verdict{Code: -1, Reason: "the server failed to check the login"}
		defer func() {
			// The game cannot recover on this goroutine, and a stranger chose the hook's input.
			if cause := recover(); cause != nil {
				loop.endpoint.config.Logger.Error("the login hook panicked", "panic", cause, "stack", string(debug.Stack()))
			}
			loop.do(func() {
				l.verdict = &verdict
				loop.touch(c)
			})
		}()
		verdict = loop.endpoint.config.Login(ctx, asked)
	}()
}

func (c *Conn) answerLogin(now time.Duration, v *Verdict) {
	if link, ok := c.link.(reliability.RakNetLink); ok {
		link.Decide(now, v.Accept)
	} else {
		c.sendControl(now, verdictMessage(v, uint64(now.Milliseconds())))
	}
	if v.Accept {
		c.UserData = v.UserData
		c.link.SetMaxReceiveBytes(c.loop.endpoint.config.MaxReceiveBytes)
		c.passLogin()
		return
	}
	c.login.settled = true
	c.login.cancel()
	if c.wire != RakNet || c.login.asked == nil {
		c.link.Close(now, "")
	}
}

// passLogin opens the connection, unless its handshake has a last step to go, and delivers what has waited.
func (c *Conn) passLogin() {
	early := c.login.early
	if c.linked {
		c.open()
	}
	c.login.cancel()
	c.login = nil
	for _, m := range early {
		(*receiver)(c).Deliver(m)
	}
}
