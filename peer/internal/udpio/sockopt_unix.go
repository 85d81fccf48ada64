//go:build unix

package udpio

import (
	"runtime"
	"syscall"
)

func grantedReceiveBuffer(fd uintptr) int {
	size, err := syscall.GetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF)
	if err != nil {
		return 0
	}
	if runtime.GOOS == "linux" || runtime.GOOS == "android" {
		return size / 2 // Linux doubles the request to cover its bookkeeping
	}
	return size
}
