package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/peer/world"
)

type connectCommand struct {
	Address string `arg:"" name:"addr" help:"The server, such as 127.0.0.1:8011."`

	Wire          string         `default:"kcp" enum:"kcp,raknet" help:"The wire to use: kcp, or raknet, which is not encrypted."`
	RakNetVersion *int           `name:"raknet-version" placeholder:"N" help:"RakNet protocol version (default 6, which is RakNet 4's; others use 10 or 11)."`
	JSON          bool           `help:"Print every event as one JSON object a line."`
	Duration      time.Duration  `placeholder:"D" help:"Leave after this long, such as 10s. By default, stay."`
	ServerKey     peer.PublicKey `placeholder:"KEY" help:"Refuse a server that does not hold this public key, which serve logs."`
	DialTimeout   time.Duration  `default:"5s" help:"How long to wait for the server to answer."`

	Link linkFlags `embed:"" set:"liveness=5s and 15s"`
}

func (c *connectCommand) AfterApply() error {
	if c.Duration < 0 {
		return fmt.Errorf("--duration is %v, and must not be negative", c.Duration)
	}
	return cmp.Or(
		checkAddress("the address", c.Address),
		within("--dial-timeout", c.DialTimeout, shortestWait, longestWait),
		c.Link.check(),
		c.checkWire(),
	)
}

// checkWire refuses a flag that the chosen wire would ignore.
func (c *connectCommand) checkWire() error {
	switch rakNet := wires[c.Wire] == peer.RakNet; {
	case rakNet && c.ServerKey != peer.PublicKey{}:
		return errors.New("--server-key needs --wire kcp: a RakNet server has no key")
	case !rakNet && c.Link.Password != "":
		return errors.New("--password needs --wire raknet")
	case !rakNet && c.RakNetVersion != nil:
		return errors.New("--raknet-version needs --wire raknet")
	case c.RakNetVersion != nil:
		return within("--raknet-version", *c.RakNetVersion, 1, highestVersion)
	}
	return nil
}

func (c *connectCommand) Run() error {
	interrupted := interruptible()
	log := c.Link.logger(os.Stderr)
	client, err := c.dial(interrupted, log)
	if err != nil {
		if interrupted.Err() != nil {
			return nil
		}
		return err
	}
	log.Debug("connected", "local", client.LocalAddr().String(), "server_key", client.ServerKey().String())

	leaving, leave := context.WithCancel(interrupted)
	defer leave()
	if c.Duration > 0 {
		defer time.AfterFunc(c.Duration, leave).Stop()
	}
	out := &output{to: os.Stdout, onFailure: leave}
	chat := newInput(standardInput())
	go chat.each(log, func(line string) error { return world.Say(context.Background(), client, line, 0) })
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		closeWhen(leaving, interrupted, client, chat, log)
	}()
	shown := make(chan error, 1)
	go func() { shown <- c.show(leaving, client, out, log) }()

	select {
	case err := <-shown:
		return err
	case <-interrupted.Done():
	}
	// After a signal, a reader that has stalled must not hold up the exit.
	<-closed
	select {
	case err := <-shown:
		return err
	case <-time.After(flushTime):
		return nil
	}
}

func (c *connectCommand) dial(ctx context.Context, log *slog.Logger) (*peer.Client, error) {
	config := c.Link.config(log)
	config.Wire, config.ServerKey, config.DialTimeout = wires[c.Wire], c.ServerKey, c.DialTimeout
	if c.RakNetVersion != nil {
		config.RakNet.Version = *c.RakNetVersion
	}
	client, err := peer.Dial(ctx, c.Address, config)
	switch {
	case errors.Is(err, peer.ErrEncryption):
		err = fmt.Errorf("%w; give --plaintext to both ends or to neither", err)
	case errors.Is(err, peer.ErrPassword):
		err = fmt.Errorf("%w; see --password", err)
	case errors.Is(err, peer.ErrVersion), errors.Is(err, peer.ErrNoAnswer):
		err = fmt.Errorf("%w; rakwire ping shows what answers there", err)
	}
	return client, err
}

// closeWhen closes the connection once leaving ends, after the pending chat. That may take
// as long as the server keeps acknowledging it, but only shutdownTime once interrupted ends.
func closeWhen(leaving, interrupted context.Context, client *peer.Client, chat *input, log *slog.Logger) {
	<-leaving.Done()
	if !chat.settle() {
		log.Warn("leaving before the end of the input")
	}
	client.Conn().Close("")
	select {
	case <-client.Done():
	case <-interrupted.Done():
		shutDown(client.Endpoint, "", log)
	}
}

// show prints the connection's events until its end, and returns what makes that a failure.
func (c *connectCommand) show(leaving context.Context, client *peer.Client, out *output, log *slog.Logger) error {
	var d display = &textDisplay{out: out}
	if c.JSON {
		d = newJSONDisplay(out)
	}
	d.connected(client.Conn())
	view := world.View{OnBoss: d.boss, OnChat: d.chat, OnEntities: d.entities, OnOther: d.other}
	end, err := view.Watch(client)
	if err != nil {
		return err
	}
	d.disconnected(end)
	switch {
	case out.err != nil && !readerLeft(out.err):
		return out.err
	case end.Cause == peer.Closed:
		return nil
	case leaving.Err() != nil && end.Cause == peer.Aborted && !end.Remote:
		log.Warn("the server did not acknowledge the last messages")
		return nil
	}
	return fmt.Errorf("connection to %s lost: %s", c.Address, describe(end))
}
