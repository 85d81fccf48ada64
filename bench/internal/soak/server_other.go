//go:build !linux

package soak

import "syscall"

// tiedToParent is never reached, since the options' check fails first.
func tiedToParent() *syscall.SysProcAttr { return nil }
