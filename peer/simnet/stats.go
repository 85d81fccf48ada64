package simnet

// Stats counts datagrams and their payload bytes, without IP and UDP headers.
type Stats struct {
	// Sent counts what was handed to the network, whether or not it arrived.
	Sent, SentBytes int64
	// Received counts what arrived, duplicates included, whether or not it has been read.
	Received, ReceivedBytes int64
	// Dropped counts those of Sent that were lost: to the conditions, to a filter, to a
	// full buffer, or because nobody listened.
	Dropped int64
}

func (s *Stats) countSent(size int) {
	s.Sent++
	s.SentBytes += int64(size)
}

func (s *Stats) countReceived(size int) {
	s.Received++
	s.ReceivedBytes += int64(size)
}
