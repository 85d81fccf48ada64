//go:build !amd64

package cache

import "unsafe"

// Prefetch does nothing where its gain has not been measured.
func Prefetch(unsafe.Pointer, uintptr) {}
