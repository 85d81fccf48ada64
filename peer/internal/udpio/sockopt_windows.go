package udpio

import "syscall"

func grantedReceiveBuffer(fd uintptr) int {
	size, err := syscall.GetsockoptInt(syscall.Handle(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF)
	if err != nil {
		return 0
	}
	return size
}
