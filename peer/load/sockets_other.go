//go:build !linux

package load

import (
	"errors"
	"fmt"
	"net"
)

func openSockets(*net.UDPAddr, int) (sockets, error) {
	return nil, fmt.Errorf("the load generator needs Linux, for epoll: %w", errors.ErrUnsupported)
}
