package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rakwire/rakwire/peer"
	"github.com/rakwire/rakwire/peer/world"
)

// A visit is connect from its first connection to its exit.
type visit struct {
	command *connectCommand
	client  *peer.Client
	log     *slog.Logger
	status  *statusLine

	input     *input
	speaker   *speaker
	walker    *walker
	connected atomic.Bool
	drained   bool // belongs to show
}

func newVisit(c *connectCommand, client *peer.Client, status *statusLine, log *slog.Logger) *visit {
	v := &visit{command: c, client: client, log: log, status: status, input: newInput(standardInput()), speaker: newSpeaker(client, log)}
	v.walker = &walker{send: func(to world.Point) error { return world.SendMove(client, to) }}
	if c.At != nil {
		v.walker.jump(world.Point(*c.At))
	}
	if c.Walk {
		v.walker.roam()
	}
	return v
}

func (v *visit) run(interrupted context.Context) error {
	leaving, leave := context.WithCancel(interrupted)
	var background sync.WaitGroup
	defer v.speaker.reportKept()
	defer background.Wait()
	defer leave()
	if v.command.Duration > 0 {
		defer time.AfterFunc(v.command.Duration, leave).Stop()
	}
	background.Go(func() { v.status.follow(leaving, v.client, v.connected.Load) })
	go v.walker.run(leaving)
	go v.input.each(v.log, v.obey)
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		<-leaving.Done()
		v.close(interrupted)
	}()
	shown := make(chan error, 1)
	go func() {
		shown <- v.show(leaving, interrupted, &output{to: v.status.above(os.Stdout), onFailure: leave})
	}()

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

func (v *visit) obey(line string) error {
	v.status.refresh()
	if command, err := v.walker.obey(line); command {
		return err
	}
	return v.speaker.say(line)
}

// close ends the client after the pending chat. That may take as long as the connection
// lives, but only shutdownTime once interrupted ends.
func (v *visit) close(interrupted context.Context) {
	select {
	case <-v.client.Done():
		return
	default:
	}
	if !v.input.settle() {
		v.log.Warn("leaving before the end of the input")
	}
	v.speaker.awaitReceipts(interrupted)
	go v.client.Close() // show reports how it went
	select {
	case <-v.client.Done():
	case <-interrupted.Done():
		shutDown(v.client.Endpoint, "", v.log)
	}
}

// show prints the client's events until its end, and returns what makes that a failure.
func (v *visit) show(leaving, interrupted context.Context, out *output) error {
	var d display = newTextDisplay(out)
	if v.command.JSON {
		d = newJSONDisplay(out)
	}
	view := world.View{
		OnBoss: d.boss, OnChat: d.chat, OnEntities: d.entities, OnOther: d.other,
		OnEvent: func(e peer.Event) { v.observe(e, d) },
		OnCorrection: func(at world.Point) {
			v.walker.correct(at)
			d.corrected(at)
		},
	}
	switch end, err := view.Watch(v.client); {
	case out.err != nil && !readerLeft(out.err):
		return out.err
	case err != nil:
		return fmt.Errorf("connection to %s lost: %s, and not regained: %w", v.serverName(), describe(end), explainDial(err))
	case end.Cause == peer.Closed:
		return nil
	case leaving.Err() != nil && end.Cause == peer.Aborted && !end.Remote:
		v.log.Warn("the server did not acknowledge the last messages")
		return nil
	case interrupted.Err() != nil:
		return nil
	default:
		return fmt.Errorf("connection to %s lost: %s", v.serverName(), describe(end))
	}
}

// serverName is the address as it was typed, unless a drain may have led elsewhere.
func (v *visit) serverName() string {
	if v.drained {
		return v.client.Conn().RemoteAddr().String()
	}
	return v.command.Address
}

func (v *visit) observe(e peer.Event, d display) {
	v.speaker.observe(e)
	switch e.Kind {
	case peer.Connected:
		v.connected.Store(true)
		d.connected(e.Conn)
	case peer.Disconnected:
		v.connected.Store(false)
		v.walker.rejoin()
		d.disconnected(e.Ending)
	case peer.Draining:
		v.drained = true
		d.draining(string(e.Data))
	case peer.Reconnecting:
		d.reconnecting(e.Attempt, e.Delay)
	case peer.AlarmRaised, peer.AlarmCleared:
		d.health(e.Alarm, e.Kind == peer.AlarmRaised, v.client.Stats())
	}
}
