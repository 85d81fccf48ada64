package udpio

import "net"

func platformTransport(conn *net.UDPConn) transport {
	if reportDestinations(conn) {
		return &wildcardTransport{conn: conn}
	}
	return udpTransport{conn}
}

// A wildcardTransport lets the portable path reply from the address that was dialled.
type wildcardTransport struct {
	conn *net.UDPConn
	// Each direction has its own goroutine, so they share nothing.
	in, out struct {
		control controlBuffer
		zones   zoneCache
	}
}

func (t *wildcardTransport) receive(buffer []byte) (int, Path, error) {
	n, controlLength, _, from, err := t.conn.ReadMsgUDPAddrPort(buffer, t.in.control.bytes[:])
	if err != nil {
		return 0, Path{}, err
	}
	return n, Path{Remote: canonical(from), Local: t.in.control.destination(controlLength, &t.in.zones)}, nil
}

func (t *wildcardTransport) send(d Datagram) error {
	if !d.Path.isUDP() {
		return errNoAddress
	}
	length := t.out.control.putSource(d.Path.Local, &t.out.zones)
	_, _, err := t.conn.WriteMsgUDPAddrPort(d.Data, t.out.control.bytes[:length], d.Path.Remote)
	return err
}
