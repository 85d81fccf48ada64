package peer

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/rakwire/rakwire/reliability"
)

// A Ban is a range of addresses that a server refuses. Bans are not stored: they end with the server.
type Ban struct {
	Prefix netip.Prefix
	// Left is the time until it expires, or 0 if it never does.
	Left   time.Duration
	Reason string
}

// Ban refuses the addresses in prefix on every wire for d, or for ever if d is 0, and kicks their
// connections with the reason. A dial from there fails with ErrBanned. It replaces a ban of the same prefix.
func (s *Server) Ban(prefix netip.Prefix, d time.Duration, reason string) error {
	if !prefix.IsValid() {
		return fmt.Errorf("%w: the prefix to ban is not valid", ErrInvalid)
	}
	if d < 0 {
		return fmt.Errorf("%w: a ban cannot last %v", ErrInvalid, d)
	}
	prefix = plainPrefix(prefix)
	s.bans.add(s.clock.now(), prefix, d, reason)
	for _, l := range s.loops {
		l.do(func() {
			for _, c := range l.conns {
				if c != nil && prefix.Contains(c.origin.Addr().WithZone("")) {
					c.kick(reason)
				}
			}
		})
	}
	return nil
}

// Unban lifts the ban of exactly this prefix, and reports whether there was one.
func (s *Server) Unban(prefix netip.Prefix) bool {
	return s.bans.remove(s.clock.now(), plainPrefix(prefix))
}

// Bans returns those in force, in the order of their addresses.
func (s *Server) Bans() []Ban { return s.bans.list(s.clock.now()) }

// plainPrefix gives a prefix the spelling that addresses have here: IPv4 is never mapped into IPv6.
func plainPrefix(p netip.Prefix) netip.Prefix {
	const mappingBits = 96
	if p.Addr().Is4In6() && p.Bits() >= mappingBits {
		p = netip.PrefixFrom(p.Addr().Unmap(), p.Bits()-mappingBits)
	}
	return p.Masked()
}

func plainPrefixes(field string, prefixes []netip.Prefix) ([]netip.Prefix, error) {
	plain := make([]netip.Prefix, len(prefixes))
	for i, p := range prefixes {
		if !p.IsValid() {
			return nil, fmt.Errorf("%s holds an invalid prefix", field)
		}
		plain[i] = plainPrefix(p)
	}
	return plain, nil
}

type banEntry struct {
	until  time.Duration
	reason string
}

// A banList answers in one lookup for each length of prefix, however long it is.
type banList struct {
	mu      sync.RWMutex
	entries map[netip.Prefix]banEntry
	lengths []int
	sweepAt int // the size at which expired entries are removed
}

func (b *banList) add(now time.Duration, prefix netip.Prefix, d time.Duration, reason string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.entries == nil {
		b.entries = make(map[netip.Prefix]banEntry)
	}
	if len(b.entries) >= b.sweepAt {
		maps.DeleteFunc(b.entries, func(_ netip.Prefix, e banEntry) bool { return e.until <= now })
		b.sweepAt = 2 * len(b.entries)
	}
	entry := banEntry{reliability.Never, reason}
	if d != 0 && d < reliability.Never-now {
		entry.until = now + d
	}
	b.entries[prefix] = entry
	if !slices.Contains(b.lengths, prefix.Bits()) {
		b.lengths = append(b.lengths, prefix.Bits())
	}
}

func (b *banList) remove(now time.Duration, prefix netip.Prefix) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer delete(b.entries, prefix)
	return b.entries[prefix].until > now
}

func (b *banList) covers(now time.Duration, ip netip.Addr) bool {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return slices.ContainsFunc(b.lengths, func(bits int) bool {
		prefix, err := ip.Prefix(bits)
		return err == nil && b.entries[prefix].until > now
	})
}

func (b *banList) list(now time.Duration) (bans []Ban) {
	b.mu.RLock()
	for prefix, e := range b.entries {
		if e.until == reliability.Never {
			bans = append(bans, Ban{prefix, 0, e.reason})
		} else if e.until > now {
			bans = append(bans, Ban{prefix, e.until - now, e.reason})
		}
	}
	b.mu.RUnlock()
	slices.SortFunc(bans, func(a, b Ban) int { return a.Prefix.Compare(b.Prefix) })
	return bans
}
