package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"
	"unicode"
)

const commandList = "/clients, /kick ADDR [REASON], /ban IP|PREFIX [DURATION] [REASON], /unban IP|PREFIX, /bans and /drain [ADDR]"

var commands = map[string]func(o *operator, arguments string) error{
	"/clients": (*operator).listClients,
	"/kick":    (*operator).kick,
	"/ban":     (*operator).ban,
	"/unban":   (*operator).unban,
	"/bans":    (*operator).listBans,
	"/drain":   (*operator).drainTo,
}

// command carries out a console line that starts with a slash. One that is mistyped is not chat,
// since it may hold a player's address.
func (o *operator) command(line string) error {
	name, arguments := cutWord(line)
	name = strings.ToLower(name)
	run, known := commands[name]
	switch {
	case !known:
		return fmt.Errorf("%.40q is not a command: there are %s; start with // to say a line that starts with /", name, commandList)
	case o.server == nil && name != "/drain":
		return fmt.Errorf("%s: this process holds no clients; give the command to each gateway", name)
	}
	if err := run(o, arguments); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func cutWord(text string) (word, rest string) {
	text = strings.TrimSpace(text)
	if end := strings.IndexFunc(text, unicode.IsSpace); end >= 0 {
		return text[:end], strings.TrimSpace(text[end:])
	}
	return text, ""
}

func (o *operator) listClients(arguments string) (err error) {
	var prefix netip.Prefix
	if arguments != "" {
		if prefix, err = parsePrefix(arguments); err != nil {
			return err
		}
	}
	clients := o.clients(prefix)
	for _, c := range clients {
		o.answers.Info("client", c.attrs()...)
	}
	o.answers.Info("clients", "count", len(clients))
	return nil
}

func (o *operator) kick(arguments string) error {
	target, reason := cutWord(arguments)
	clients, err := o.clientsAt(target)
	if err != nil {
		return err
	}
	if len(clients) == 0 {
		return fmt.Errorf("no client is at %s; /clients lists them", target)
	}
	reason = cmp.Or(reason, "kicked")
	for _, c := range clients {
		c.Kick(reason)
	}
	o.answers.Info("kicked", "target", target, "clients", len(clients), "reason", reason)
	return nil
}

// clientsAt takes an address with its port, an IP address or a prefix.
func (o *operator) clientsAt(target string) ([]listedClient, error) {
	if address, err := netip.ParseAddrPort(target); err == nil {
		address = netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
		return slices.DeleteFunc(o.clients(netip.Prefix{}), func(c listedClient) bool { return c.address != address }), nil
	}
	prefix, err := parsePrefix(target)
	if err != nil {
		return nil, fmt.Errorf("%.80q is not a client's address, such as 192.0.2.7:50123, an IP address or a prefix", target)
	}
	return o.clients(prefix), nil
}

func (o *operator) ban(arguments string) error {
	target, rest := cutWord(arguments)
	prefix, err := parsePrefix(target)
	if err != nil {
		return err
	}
	term, reason, err := cutTerm(rest)
	if err != nil {
		return err
	}
	reason = cmp.Or(reason, "banned")
	count := len(o.clients(prefix))
	if err := o.server.Ban(prefix, term, reason); err != nil {
		return err
	}
	// The server has kicked its own. The gate is listed anew, since only now does it admit no more.
	for _, c := range o.clients(prefix) {
		if c.isGuest() {
			c.Kick(reason)
		}
	}
	o.answers.Info("banned", "prefix", prefix.String(), "left", termText(term), "clients", count, "reason", reason)
	return nil
}

// cutTerm takes a first word that starts like a number for a duration, so that a mistyped one
// does not become the reason of a ban for ever.
func cutTerm(text string) (term time.Duration, reason string, err error) {
	word, rest := cutWord(text)
	if strings.IndexAny(strings.TrimLeft(word, "+-."), "0123456789") != 0 {
		return 0, text, nil
	}
	if term, err = time.ParseDuration(word); err != nil || term <= 0 {
		return 0, "", fmt.Errorf("%.40q is not a duration such as 30m or 48h; leave it out to ban for ever", word)
	}
	return term, rest, nil
}

func termText(left time.Duration) string {
	if left == 0 {
		return "forever"
	}
	return max(time.Second, left.Round(time.Second)).String()
}

func (o *operator) unban(arguments string) error {
	prefix, err := parsePrefix(arguments)
	if err != nil {
		return err
	}
	if !o.server.Unban(prefix) {
		return fmt.Errorf("there is no ban of exactly %s; /bans lists them", prefix)
	}
	o.answers.Info("unbanned", "prefix", prefix.String())
	return nil
}

func (o *operator) listBans(arguments string) error {
	if arguments != "" {
		return errors.New("it takes no arguments")
	}
	bans := o.server.Bans()
	for _, b := range bans {
		o.answers.Info("ban", "prefix", b.Prefix.String(), "left", termText(b.Left), "reason", b.Reason)
	}
	o.answers.Info("bans", "count", len(bans))
	return nil
}

func (o *operator) drainTo(elsewhere string) error {
	if err := checkElsewhere("the address", elsewhere); err != nil {
		return err
	}
	return o.drain(cmp.Or(elsewhere, o.flags.DrainTo))
}
