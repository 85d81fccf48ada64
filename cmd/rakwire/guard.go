package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/peer/world"
)

// codeFull refuses a login for want of room.
const codeFull = 503

type loginHook = func(context.Context, peer.Login) peer.Verdict

// checkGuards refuses a secret that would leave another way in open to anyone.
func (c *serveCommand) checkGuards() error {
	rakNet := slices.Contains(c.Wires, "raknet")
	others := slices.DeleteFunc(slices.Clone(c.Wires), func(wire string) bool { return wire == "raknet" })
	switch token, password := c.Link.Token != "", c.Link.Password != ""; {
	case token && !password && rakNet && len(others) == 0:
		return errors.New("--token does not guard the RakNet wire, and would leave it open to anyone: add --password")
	case token && !password && rakNet:
		return fmt.Errorf("--token does not guard the RakNet wire, and would leave it open to anyone: add --password, or --wires %s",
			strings.Join(others, ","))
	case password && !token && c.Sproto != "":
		return errors.New("--password guards only the RakNet wire, and would leave --sproto open to anyone: add --token")
	case password && !token && len(others) > 0:
		return fmt.Errorf("--password guards only the RakNet wire, and would leave %s open to anyone: add --wires raknet, or --token",
			strings.Join(others, " and "))
	}
	return nil
}

// tokenHook is nil without a token. RakNet's clients have shown their password by the time it runs.
func (c *serveCommand) tokenHook() loginHook {
	if c.Link.Token == "" {
		return nil
	}
	require := peer.RequireToken(c.Link.Token)
	return func(ctx context.Context, login peer.Login) peer.Verdict {
		if login.Wire == peer.RakNet {
			return peer.Verdict{Accept: true}
		}
		return require(ctx, login)
	}
}

// whileRoom refuses a login once Sproto clients have taken the last places. A RakNet client would
// take that for a wrong password, so it is left for the world to close.
func whileRoom(next loginHook, full func() bool) loginHook {
	return func(ctx context.Context, login peer.Login) peer.Verdict {
		switch {
		case login.Wire != peer.RakNet && full():
			return peer.Verdict{Code: codeFull, Reason: world.ErrFull.Error()}
		case next != nil:
			return next(ctx, login)
		}
		return peer.Verdict{Accept: true}
	}
}
