package fanout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/rakwire/rakwire/peer/load"
)

// A job tells a child what to be: a server, or the load generator if it has an Address.
type job struct {
	Row              string
	Clients, Rate    int
	Address          string
	SharedSocket     bool
	Warmup, Duration time.Duration
	Profile          string // the start of the files' paths
}

func (j *job) loadOptions() load.Options {
	c := contenderNamed(j.Row)
	return load.Options{
		Address: j.Address, Clients: j.Clients, Rate: j.Rate, Warmup: j.Warmup, Duration: j.Duration,
		SharedSocket: j.SharedSocket, Wire: c.wire, Plaintext: c.plaintext, NewClient: c.newClient,
	}
}

var errParentGone = errors.New("the benchmark that started this process has gone")

// Child is the whole work of a process that Run starts, given its standard input and output.
// When it returns, the process must exit, and print any error as its last line.
func Child(input io.Reader, output io.Writer) error {
	requests, replies := json.NewDecoder(input), json.NewEncoder(output)
	var j job
	if err := requests.Decode(&j); err != nil {
		return fmt.Errorf("this is only for the fanout benchmark to start: %w", err)
	}
	// Whichever of these ends first ends the process.
	ended := make(chan error, 3)
	spans := make(chan time.Duration, 1)
	go func() {
		for span := time.Duration(0); requests.Decode(&span) == nil; {
			spans <- span
		}
		ended <- errParentGone
	}()
	if j.Address != "" {
		go func() { ended <- generate(&j, replies) }()
		return <-ended
	}
	s, err := contenderNamed(j.Row).start(demand{j.Clients, j.Rate})
	if err != nil {
		return err
	}
	go func() { ended <- s.run() }()
	go func() { ended <- observe(s, j.Profile, spans, replies) }()
	return <-ended
}

// generate replies with how long it measures, as it starts to, and then with its report.
func generate(j *job, replies *json.Encoder) error {
	o := j.loadOptions()
	o.OnMeasure = func(d time.Duration) { _ = replies.Encode(d) } // if this fails, so does the report
	report, err := load.Run(context.Background(), o)
	if err != nil {
		return err
	}
	return replies.Encode(report)
}

// observe replies with the server's address. Told how long to measure, it replies with the
// cost, and told how long to wait for the clients to be gone, with the aftermath.
func observe(s *server, profile string, spans <-chan time.Duration, replies *json.Encoder) error {
	g, err := newGauge(s, profile)
	if err != nil {
		return err
	}
	if err := replies.Encode(s.address); err != nil {
		return err
	}
	c, err := g.measure(<-spans)
	if err != nil {
		return err
	}
	if err := replies.Encode(c); err != nil {
		return err
	}
	after, err := g.settle(<-spans)
	if err != nil {
		return err
	}
	return replies.Encode(after)
}
