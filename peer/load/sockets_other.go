//go:build !linux

package load

import (
	"context"
	"errors"
	"fmt"
	"net"
)

func openSockets(context.Context, *net.UDPAddr, *Options) (sockets, error) {
	return nil, fmt.Errorf("the load generator needs Linux, for epoll: %w", errors.ErrUnsupported)
}
