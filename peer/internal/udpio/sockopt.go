package udpio

import (
	"net"
	"syscall"
)

func withDescriptor(conn syscall.Conn, use func(fd uintptr) error) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	if controlErr := raw.Control(func(fd uintptr) { err = use(fd) }); controlErr != nil {
		return controlErr
	}
	return err
}

// sizeBuffers gets as close to size as the system allows. Linux caps a request that is
// too large, but the BSDs refuse it.
func sizeBuffers(pc net.PacketConn, size int) {
	conn, ok := pc.(interface {
		SetReadBuffer(int) error
		SetWriteBuffer(int) error
	})
	if !ok {
		return
	}
	for _, set := range []func(int) error{conn.SetReadBuffer, conn.SetWriteBuffer} {
		for try := size; try > 0 && set(try) != nil; {
			try /= 2
		}
	}
}
