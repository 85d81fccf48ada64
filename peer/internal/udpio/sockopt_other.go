//go:build !unix && !windows

package udpio

// grantedReceiveBuffer is unknown where there are no socket options to ask.
func grantedReceiveBuffer(uintptr) int { return 0 }
