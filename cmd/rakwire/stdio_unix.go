//go:build unix

package main

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

const foregroundPoll = 250 * time.Millisecond

// standardInput keeps a job in the background running: reading its terminal would stop it.
func standardInput() io.Reader {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return os.Stdin
	}
	signal.Ignore(syscall.SIGTTIN)
	return terminal{}
}

// A terminal's reads wait until the job is in the foreground.
type terminal struct{}

func (terminal) Read(p []byte) (int, error) {
	for {
		if n, err := os.Stdin.Read(p); !errors.Is(err, syscall.EIO) {
			return n, err
		}
		time.Sleep(foregroundPoll)
	}
}

func readerLeft(err error) bool { return errors.Is(err, syscall.EPIPE) }

func enableEscapes(*os.File) bool { return true }

func inForeground(tty *os.File) bool {
	foreground, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0) // a process can always ask about itself
	return err == nil && foreground == own
}
