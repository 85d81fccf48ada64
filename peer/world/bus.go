package world

import "net"

// A Bus carries messages among one hub and its gateways. It may lose any of them. Subjects are
// words of letters and digits, joined by dots; two worlds must not share them.
type Bus interface {
	// Publish sends msg, of up to 64 KiB, to the subject's subscribers, and reports false if it
	// knows that it cannot. It must not block, retain msg, or call a subscriber.
	Publish(subject string, msg []byte) bool
	// Subscribe has receive called with the subject's messages, one at a time. It does not retain them.
	Subscribe(subject string, receive func(msg []byte)) error
	// Done is closed when the Bus has ended for good.
	Done() <-chan struct{}
}

// A node is a World's end of a Bus.
type node interface {
	Say(from, text string)
	CutOff() bool
	Lost() uint64
}

// A farAddr is the address of a speaker in another process.
type farAddr string

func (farAddr) Network() string  { return "bus" }
func (a farAddr) String() string { return string(a) }

// consoleAddr stands for the speaker of World.Say in other processes.
const consoleAddr = farAddr("console")

// tellOthers passes a chat line to the other processes, if there are any.
func (w *World) tellOthers(from net.Addr, text string) {
	if w.node != nil {
		w.node.Say(from.String(), text)
	}
}

// hear takes a chat line from another process, which has held its speaker to the rate.
func (w *World) hear(from, text string) error {
	msg, err := chatMessage(text)
	if err != nil {
		return err
	}
	w.playing.Lock()
	defer w.playing.Unlock()
	if w.config.OnChat != nil {
		w.config.OnChat(farAddr(from), text)
	}
	return w.broadcastChat(&member{}, msg, text)
}
