package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/alecthomas/kong"

	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/peer/sprotogate"
	"github.com/rakwire/rakwire/peer/world"
)

// mostUnread bounds how far a client's chat can run ahead of its rate before the world holds it back.
const mostUnread = 256 << 10

var motions = map[string]world.Motion{"patrol": world.Patrol, "move": world.Move, "stand": world.Stand}

type serveCommand struct {
	Listen     string `default:"127.0.0.1:8011" help:"UDP and TCP address. :8011 is every interface, and port 0 picks a free port."`
	Tick       int    `default:"30" help:"Ticks a second."`
	Boss       string `default:"patrol" enum:"patrol,move,stand" help:"What the boss does: patrol (walk and rest), move (on every tick) or stand."`
	Bots       int    `placeholder:"N" help:"Number of walkers, sent as snapshots."`
	MaxClients int    `default:"10000" help:"Most connections at once."`
	Loops      int    `placeholder:"N" help:"Event loops that share the port (default one a core, up to 16)."`
	KeyFile    string `placeholder:"FILE" help:"The server's key, created if missing. Without it, each start has a new key."`

	Wires          []string `default:"kcp,raknet,tcp" enum:"kcp,raknet,tcp" placeholder:"WIRE" help:"Wires that the port accepts (default ${default}). RakNet is not encrypted."`
	RakNetVersions []int    `name:"raknet-versions" default:"6,10,11" placeholder:"N" help:"RakNet protocol versions to accept (default ${default})."`
	NoCookie       bool     `help:"Admit RakNet clients that cannot echo a cookie. Forged handshakes can then take slots."`
	PongData       string   `placeholder:"TEXT" help:"What RakNet's ping is answered with, such as the server's name."`

	Sproto         string        `placeholder:"ADDR" help:"TCP address of a gate for Sproto clients, which is not encrypted."`
	NoSprotoPushes bool          `help:"Send Sproto clients no boss, chat or moves, for those that know only protocols 1 to 3."`
	LoginTimeout   time.Duration `default:"10s" help:"How long a client has to log in."`

	Operator operatorFlags `embed:""`
	Cluster  clusterFlags  `embed:""`
	Link     linkFlags     `embed:"" set:"liveness=7s and 20s"`
}

func (c *serveCommand) Help() string { return consoleHelp }

func (c *serveCommand) AfterApply(line *kong.Context) error {
	return cmp.Or(
		c.Cluster.check(line),
		checkAddress("--listen", c.Listen),
		within("--tick", c.Tick, 1, world.MaxTick),
		within("--bots", c.Bots, 0, world.MaxBots),
		within("--max-clients", c.MaxClients, 1, mostClients),
		within("--loops", c.Loops, 0, mostLoops),
		c.Link.check(),
		within("--login-timeout", c.LoginTimeout, shortestWait, longestWait),
		c.checkWires(),
		c.checkSproto(),
		c.checkGuards(),
		c.Operator.check(),
	)
}

func (c *serveCommand) checkWires() error {
	if len(c.Wires) == 0 {
		return errors.New("--wires must name at least one of kcp, raknet and tcp")
	}
	err := within("the number of --raknet-versions", len(c.RakNetVersions), 1, mostVersions)
	for _, version := range c.RakNetVersions {
		err = cmp.Or(err, within("one of --raknet-versions", version, 1, highestVersion))
	}
	return err
}

func (c *serveCommand) checkSproto() error {
	switch {
	case c.Sproto != "":
		return checkAddress("--sproto", c.Sproto)
	case c.NoSprotoPushes:
		return errors.New("--no-sproto-pushes needs --sproto")
	}
	return nil
}

func (c *serveCommand) Run() (err error) {
	// The tick loop writes to both, and must not wait for whoever reads them.
	logs, chat := newSpool(os.Stderr), newSpool(os.Stdout)
	operator := newOperator(&c.Operator, &c.Link, logs)
	defer logs.flush()
	defer chat.flush()

	if c.Cluster.Role != "" {
		if operator.bus, err = c.Cluster.dial(operator.log); err != nil {
			return err
		}
		defer operator.bus.Close()
	}
	config := operator.observe(world.Config{MaxClients: c.MaxClients, Logger: operator.log, OnChat: chatPrinter(chat, operator.log)})
	if c.Cluster.Role != gatewayRole {
		config.Tick, config.Boss, config.Bots = c.Tick, motions[c.Boss], c.Bots
	}
	if c.Cluster.Role == worldRole {
		return c.serveGateways(operator, config)
	}
	return c.serveClients(operator, config)
}

// serveClients is serve for one process, and for --role gateway.
func (c *serveCommand) serveClients(operator *operator, config world.Config) error {
	ctx, log := operator.ctx, operator.log
	var running atomic.Pointer[world.World]
	server, err := c.listen(ctx, log, func() bool { return running.Load() != nil && running.Load().Full() })
	if err != nil {
		return err
	}
	var game *world.World
	if c.Cluster.Role == gatewayRole {
		game, err = world.NewGateway(server, operator.bus, config)
	} else {
		game, err = world.New(server, config)
	}
	if err != nil {
		return errors.Join(err, server.Close())
	}
	running.Store(game)
	attrs := []any{
		"address", server.LocalAddr().String(), "public_key", server.PublicKey().String(),
		"wires", strings.Join(c.Wires, ","), "plaintext", c.Link.Plaintext,
	}
	if c.Sproto != "" {
		gate, address, err := c.openGate(game, server, log)
		if err != nil {
			shutDown(server.Endpoint, "the server failed", log)
			return explainListen("--sproto", err)
		}
		attrs = append(attrs, "sproto", address.String())
		// The gate closes alongside the server, so that both keep to one deadline.
		closeGate := sync.OnceFunc(func() { inShutdownTime(log, gate.Shutdown) })
		context.AfterFunc(ctx, closeGate)
		defer closeGate()
	}
	httpAttrs, err := operator.start(game, server)
	if err != nil {
		shutDown(server.Endpoint, "the server failed", log)
		return err
	}
	defer operator.close()
	log.Info("listening", slices.Concat(attrs, c.Cluster.attrs(), httpAttrs)...)

	go operator.readConsole()
	go func() {
		<-ctx.Done()
		log.Info("shutting down", "clients", server.Len())
		shutDown(server.Endpoint, "the server is shutting down", log)
	}()
	if err := game.Run(); err != nil {
		shutDown(server.Endpoint, "the server failed", log)
		return cmp.Or(operator.busFailure(), err)
	}
	operator.logTotals()
	return nil
}

func (c *serveCommand) listen(ctx context.Context, log *slog.Logger, full func() bool) (server *peer.Server, err error) {
	config := c.Link.config(log)
	config.MaxClients, config.Loops, config.MaxUnreadBytes = c.MaxClients, c.Loops, mostUnread
	c.Operator.configure(&config)
	config.Login, config.LoginTimeout = c.tokenHook(), c.LoginTimeout
	if c.Sproto != "" {
		config.Login = whileRoom(config.Login, full)
	}
	config.RakNet.Versions, config.RakNet.NoCookie = c.RakNetVersions, c.NoCookie
	for _, name := range c.Wires {
		config.Wires = append(config.Wires, wires[name])
	}
	if c.KeyFile != "" {
		if config.Key, err = peer.LoadOrCreateKey(c.KeyFile); err != nil {
			return nil, err
		}
	}
	if server, err = peer.Listen(context.WithoutCancel(ctx), c.Listen, config); err != nil {
		return nil, explainListen("--listen", err)
	}
	if err := server.SetPongData([]byte(c.PongData)); err != nil {
		return nil, errors.Join(fmt.Errorf("--pong-data: %w", err), server.Close())
	}
	return server, nil
}

func (c *serveCommand) openGate(game *world.World, server *peer.Server, log *slog.Logger) (*sprotogate.Gate, net.Addr, error) {
	listener, err := net.Listen("tcp", c.Sproto)
	if err != nil {
		return nil, nil, err
	}
	link := c.Link.config(log)
	gate, err := sprotogate.Open(listener, game, sprotogate.Config{
		Login: c.tokenHook(), LoginTimeout: c.LoginTimeout, PingInterval: link.PingInterval, Timeout: link.Timeout,
		NoPushes: c.NoSprotoPushes, Server: server, TrustedProxies: prefixes(c.Operator.TrustedProxies), Logger: log,
	})
	if err != nil {
		return nil, nil, errors.Join(err, listener.Close())
	}
	return gate, listener.Addr(), nil
}

// chatPrinter warns once for each stretch of lines that standard output does not take.
func chatPrinter(out *spool, log *slog.Logger) func(net.Addr, string) {
	failing := false
	return func(_ net.Addr, text string) {
		_, err := fmt.Fprintln(out, text)
		if err != nil && !failing {
			log.Warn("chat is not reaching standard output", "error", err)
		}
		failing = err != nil
	}
}
