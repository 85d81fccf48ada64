package cache

import "unsafe"

// Prefetch starts loading size bytes at p, which need not be valid, and does not wait for them.
//
//go:noescape
func Prefetch(p unsafe.Pointer, size uintptr)
