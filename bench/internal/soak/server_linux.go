package soak

import "syscall"

// tiedToParent keeps the terminal's Ctrl-C from a child, and kills it if its parent dies.
func tiedToParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
