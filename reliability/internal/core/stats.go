package core

import "time"

// Stats describes one connection. Bytes are UDP payload, without the IP and UDP headers.
type Stats struct {
	// RTT is the smoothed round trip, and Jitter its mean deviation.
	RTT, Jitter time.Duration
	// Loss is the recent share of incoming datagrams that went missing, before repair.
	Loss float64

	BytesSent, BytesReceived         uint64
	DatagramsSent, DatagramsReceived uint64
	MessagesSent, MessagesReceived   uint64

	// DatagramsLost were sent and not acknowledged in time.
	DatagramsLost uint64
	// DatagramsRepaired went missing on their way here and were rebuilt from parity.
	DatagramsRepaired uint64
	// DatagramsRejected arrived malformed, forged or replayed.
	DatagramsRejected uint64
	// BytesResent and BytesParity are the parts of BytesSent spent on resends and on repair.
	BytesResent, BytesParity uint64

	// MessagesReplaced gave way to a newer one with the same key.
	MessagesReplaced uint64
	// MessagesExpired were unreliable, and dropped after a second in the queue.
	MessagesExpired uint64
	// QueuedBytes is how much of the send queue is in use.
	QueuedBytes int
	// HeldBytes is that, and the messages that are unacknowledged, unfinished or out of order.
	HeldBytes int
}

// Loss is averaged over the first number of datagrams at first, and later over the second.
const (
	briefLossMemory = 32
	longLossMemory  = 256
)

// A LossMeter estimates loss from the gaps in the numbers of incoming datagrams.
type LossMeter struct {
	share  float64
	memory int
}

// Arrived notes a datagram, after missing others that did not come.
func (m *LossMeter) Arrived(missing uint64) {
	// An outage says little about the path that comes back.
	for range min(missing, briefLossMemory) {
		m.add(1)
	}
	m.add(0)
}

// Late notes that a datagram counted as missing has come after all.
func (m *LossMeter) Late() {
	m.share = max(0, m.share-1/float64(max(m.memory, briefLossMemory)))
}

func (m *LossMeter) add(lost float64) {
	m.memory = min(m.memory+1, longLossMemory)
	m.share += (lost - m.share) / float64(max(m.memory, briefLossMemory))
	if m.share < 1e-6 {
		m.share = 0 // decay would end in denormals, which are slow
	}
}

// Share is the estimate, from 0 to 1.
func (m *LossMeter) Share() float64 { return m.share }
