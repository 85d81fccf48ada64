package core

// A Limit names a bound that input or a send can run into. docs/limits.md lists them.
type Limit string

func (l Limit) String() string { return string(l) }

// The limits that a link enforces.
const (
	limitMessageSize  Limit = "message_size"
	limitSendQueue    Limit = "send_queue"
	limitReceiveBytes Limit = "receive_bytes"
	limitFragments    Limit = "fragments"
	limitOpenSplits   Limit = "open_splits"
	limitExpansion    Limit = "expansion"
	limitUnread       Limit = "unread"
	limitStall        Limit = "stall"
)

var linkLimits = [...]Limit{
	limitMessageSize, limitSendQueue, limitReceiveBytes, limitFragments, limitOpenSplits, limitExpansion, limitUnread, limitStall,
}

// A Meter adds up the memory and the limits met of the links that share it, which
// must not be used concurrently. Its zero value is ready.
type Meter struct {
	bytes  int
	hits   map[Limit]uint64
	shares map[*byte]*share
}

// A share is the data of a Shared message, which counts once however many queues hold it.
type share struct {
	first       *byte
	size, users int
}

// Bytes is about how much memory the links hold in messages: queued, unacknowledged, unfinished or out of order.
func (m *Meter) Bytes() int { return m.bytes }

// Hit counts one meeting with a limit, which may be the caller's own.
func (m *Meter) Hit(l Limit) {
	if m.hits == nil {
		m.hits = make(map[Limit]uint64)
	}
	m.hits[l]++
}

// AddHits adds the counts to totals, and gives each of the links' limits an entry there.
func (m *Meter) AddHits(totals map[Limit]uint64) {
	for _, l := range linkLimits {
		totals[l] += 0
	}
	for l, n := range m.hits {
		totals[l] += n
	}
}

// hold takes data that is not empty.
func (m *Meter) hold(data []byte) *share {
	s := m.shares[&data[0]]
	if s == nil {
		if m.shares == nil {
			m.shares = make(map[*byte]*share)
		}
		s = &share{first: &data[0], size: len(data)}
		m.shares[s.first] = s
		m.bytes += s.size
	}
	s.users++
	return s
}

func (m *Meter) letGo(s *share) {
	if s.users--; s.users == 0 {
		delete(m.shares, s.first)
		m.bytes -= s.size
	}
}
