package main

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strconv"
	"time"

	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/reliability"
)

const (
	// shortestWait leaves room for the three pings that a timeout is divided into.
	shortestWait = 10 * time.Millisecond
	longestWait  = 24 * time.Hour
)

// The limits of peer.Config, repeated here so that an error can name the flag.
const (
	mostClients     = 1 << 23
	mostLoops       = 255
	mostVersions    = 8
	highestVersion  = 255
	longestPassword = 255
)

var wires = map[string]peer.Wire{"auto": peer.Auto, "kcp": peer.KCP, "raknet": peer.RakNet, "tcp": peer.TCP}

// linkFlags are the flags that serve and connect share.
type linkFlags struct {
	Token             string         `placeholder:"T" help:"The secret that KCP, TCP and Sproto clients log in with."`
	Password          string         `placeholder:"P" help:"RakNet's password, which travels in clear."`
	Plaintext         bool           `help:"Turn the KCP and TCP wires' encryption off. Both ends must agree."`
	PingInterval      *time.Duration `placeholder:"D" help:"Time between pings. This and --timeout are ${liveness} by default."`
	Timeout           *time.Duration `placeholder:"D" help:"Silence that ends a connection. With only --ping-interval given, four intervals."`
	Repair            repairFlag     `default:"auto" help:"Parity sent on the KCP wire: auto, off, or a number of symbols a datagram."`
	MaxDatagram       int            `default:"1200" help:"Largest UDP payload in bytes."`
	PipelineFragments bool           `help:"Send large messages at full speed to RakNet peers below version 10. Stock RakNet 4.081 scrambles them under loss."`
	LogLevel          slog.Level     `default:"info" help:"Least that is logged: debug, info, warn or error."`
	LogFormat         string         `default:"text" enum:"text,json" help:"How logs are written: text or json."`
}

func (f *linkFlags) check() error {
	err := cmp.Or(
		within("--max-datagram", f.MaxDatagram, reliability.SmallestDatagram, reliability.LargestDatagram),
		within("the length of --token", len(f.Token), 0, peer.MaxToken),
		within("the length of --password", len(f.Password), 0, longestPassword),
	)
	if f.PingInterval != nil {
		err = cmp.Or(err, within("--ping-interval", *f.PingInterval, shortestWait, longestWait))
	}
	if f.Timeout != nil {
		err = cmp.Or(err, within("--timeout", *f.Timeout, shortestWait, longestWait))
	}
	if err == nil && f.PingInterval != nil && f.Timeout != nil && *f.Timeout <= *f.PingInterval {
		err = fmt.Errorf("--timeout (%v) must be longer than --ping-interval (%v)", *f.Timeout, *f.PingInterval)
	}
	return err
}

func (f *linkFlags) config(log *slog.Logger) peer.Config {
	config := peer.Config{Plaintext: f.Plaintext, Repair: peer.Repair(f.Repair), MaxDatagram: f.MaxDatagram, Logger: log}
	config.RakNet = peer.RakNetConfig{Password: f.Password, PipelineFragments: f.PipelineFragments}
	if f.PingInterval != nil {
		config.PingInterval = *f.PingInterval
	}
	if f.Timeout != nil {
		config.Timeout = *f.Timeout
	}
	return config
}

func (f *linkFlags) logger(w io.Writer) *slog.Logger { return newLogger(w, f.LogFormat, f.LogLevel) }

type repairFlag peer.Repair

func (r *repairFlag) UnmarshalText(text []byte) error {
	switch n, err := strconv.Atoi(string(text)); {
	case string(text) == "auto":
		*r = repairFlag(peer.RepairAuto)
	case string(text) == "off", err == nil && n == 0:
		*r = repairFlag(peer.RepairOff)
	case err == nil && n >= 1 && n <= int(peer.MaxRepair):
		*r = repairFlag(n)
	default:
		return fmt.Errorf("%q is not auto, off or a number from 1 to %d", text, peer.MaxRepair)
	}
	return nil
}

func within[T cmp.Ordered](flag string, v, lowest, highest T) error {
	if v < lowest || v > highest {
		return fmt.Errorf("%s is %v, and must be from %v to %v", flag, v, lowest, highest)
	}
	return nil
}

func checkAddress(name, address string) error {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return fmt.Errorf("%s is %q, and must be a host and a port, such as 127.0.0.1:8011 or [::1]:8011", name, address)
	}
	return nil
}
