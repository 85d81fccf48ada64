package soak

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rakwire/rakwire/bench/internal/rig"
	"github.com/rakwire/rakwire/peer"
)

// bots make the server send snapshots even while no client is a player.
const bots = 5

var (
	listeningLine = regexp.MustCompile(` msg=listening .*\baddress=(\S+)`)
	arrivalLine   = regexp.MustCompile(` msg="client connected"`)
	departureLine = regexp.MustCompile(` msg="client disconnected" .*?\breason=(\w+)`)
)

// A server is the process under test.
type server struct {
	cmd     *exec.Cmd
	address net.Addr
	console io.Writer
	// These count lines of its log. vanished are the ended that it was not told of.
	connected, ended, vanished atomic.Int64

	stopping atomic.Bool
	gone     chan struct{}
}

// startServer calls died, which must end ctx, if the server exits by itself.
func startServer(ctx context.Context, r *run, died context.CancelCauseFunc) (*server, error) {
	s := &server{gone: make(chan struct{})}
	s.cmd = exec.Command(r.Serve[0], slices.Concat(r.Serve[1:], []string{
		"--listen", rig.Loopback, "--wires", "kcp,raknet", "--tick", strconv.Itoa(r.Tick), "--bots", strconv.Itoa(bots),
		"--max-clients", strconv.Itoa(relaySockets),
		"--log-level", "debug", // so that no arrival or departure is left out
	})...)
	// These variables would set its other flags.
	s.cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "RAKWIRE_") })
	s.cmd.SysProcAttr = tiedToParent()
	console, err := s.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	chat, err := s.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	log, err := s.cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := s.cmd.Start(); err != nil {
		return nil, fmt.Errorf("cannot start the server: %w", err)
	}
	s.console = console

	listening := make(chan string, 1)
	go func() {
		defer close(s.gone)
		var reader sync.WaitGroup
		reader.Go(func() {
			for lines := bufio.NewScanner(chat); lines.Scan(); {
				if err := r.printed.hear(lines.Text()); err != nil {
					r.tally.fault(ctx, "the server %v", err)
				}
			}
		})
		complaint := s.readLog(ctx, log, listening, &r.tally)
		reader.Wait()
		_ = s.cmd.Wait() // the state says it all
		if !s.stopping.Load() || s.cmd.ProcessState.Exited() {
			died(fmt.Errorf("the server ended (%v): %.300q", s.cmd.ProcessState, complaint))
		}
	}()

	select {
	case address := <-listening:
		s.address, err = net.ResolveUDPAddr("udp", address)
	case <-time.After(usualPatience):
		err = fmt.Errorf("the server did not listen within %v", usualPatience)
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		s.stop()
		return nil, err
	}
	return s, nil
}

// readLog returns the first line that is no log record, such as a panic's.
func (s *server) readLog(ctx context.Context, log io.Reader, listening chan<- string, t *tally) (complaint string) {
	for lines := bufio.NewScanner(log); lines.Scan(); {
		line := lines.Text()
		if found := departureLine.FindStringSubmatch(line); found != nil {
			switch found[1] {
			case peer.Closed.String():
			case peer.Timeout.String(), peer.Replaced.String(): // a later client may get a crashed one's port
				s.vanished.Add(1)
			default:
				t.fault(ctx, "the server logged %.300q", line)
			}
			s.ended.Add(1)
		} else if arrivalLine.MatchString(line) {
			s.connected.Add(1)
		} else if found := listeningLine.FindStringSubmatch(line); found != nil && listening != nil {
			listening <- found[1]
			listening = nil
		} else if strings.Contains(line, " level=WARN ") || strings.Contains(line, " level=ERROR ") {
			t.warn(line)
		} else if complaint == "" && !strings.Contains(line, " level=") {
			complaint = line
		}
	}
	return complaint
}

// stop may be called again.
func (s *server) stop() {
	s.stopping.Store(true)
	_ = s.cmd.Process.Kill() // it may have ended already
	<-s.gone
}
