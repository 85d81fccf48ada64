package main

import (
	"time"
)

// drainPoll is how often a drain looks whether the last client has left.
const drainPoll = 50 * time.Millisecond

// drainOnRequest leaves a drain that is under way as it is, with the address that the console gave it.
func (o *operator) drainOnRequest() {
	select {
	case <-o.drainRequests:
	case <-o.ctx.Done():
		return
	}
	if o.draining.Load() {
		return
	}
	if err := o.drain(o.flags.DrainTo); err != nil {
		o.log.Error("the clients cannot be sent to --drain-to", "error", err)
		_ = o.drain("") // only an address can be wrong
	}
}

// drain may be called again to name another server, which keeps the first deadline.
func (o *operator) drain(elsewhere string) error {
	if o.server != nil {
		if err := o.server.Drain(elsewhere); err != nil {
			return err
		}
	}
	first := !o.draining.Swap(true)
	o.answers.Info("draining", "clients", o.clientCount(), "to", elsewhere)
	if first {
		go o.stopWhenEmpty()
	}
	return nil
}

func (o *operator) stopWhenEmpty() {
	defer o.stop()
	for deadline := time.After(o.flags.DrainTimeout); o.clientCount() > 0; {
		select {
		case <-time.After(drainPoll):
		case <-deadline:
			o.log.Warn("the drain is out of time", "clients", o.clientCount(), "after", o.flags.DrainTimeout)
			return
		case <-o.ctx.Done():
			return
		}
	}
}
