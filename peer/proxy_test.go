package peer

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/pires/go-proxyproto"
)

const proxyHost = "10.5.0.1"

var behindProxy = Config{TrustedProxies: []netip.Prefix{netip.MustParsePrefix("10.5.0.0/24")}}

func proxyHeader(t testing.TB, client, server net.Addr) []byte {
	header, err := proxyproto.HeaderProxyFromAddrs(2, client, server).Format()
	if err != nil {
		t.Error(err)
	}
	return header
}

// A proxiedConn is a proxy's socket towards the server, for one client.
type proxiedConn struct {
	net.PacketConn
	header []byte
	onAll  bool
}

func (c *proxiedConn) WriteTo(b []byte, to net.Addr) (int, error) {
	datagram := slices.Concat(c.header, b)
	if !c.onAll {
		c.header = nil
	}
	return c.PacketConn.WriteTo(datagram, to)
}

func (r *rig) headerFor(client string) []byte {
	address := net.UDPAddrFromAddrPort(netip.MustParseAddrPort(client))
	return proxyHeader(r, address, address)
}

func (r *rig) dialThrough(proxy, client string, onAll bool) (*Client, error) {
	c, err := DialOn(r.Context(), &proxiedConn{r.listen(proxy), r.headerFor(client), onAll}, r.socket.LocalAddr(), r.clientConfig)
	if err == nil {
		r.Cleanup(func() { halt(c.Endpoint) })
	}
	return c, err
}

func TestAProxyNamesTheClientOnItsFirstDatagramOrOnAll(t *testing.T) {
	config := behindProxy
	config.Login = func(_ context.Context, l Login) Verdict { return Verdict{Accept: true, UserData: l.Addr.String()} }
	for client, onAll := range map[string]bool{"192.0.2.7:4000": false, "192.0.2.8:4000": true, "[2001:db8::7]:4000": true} {
		onEachWire(t, clean, config, func(r *rig) {
			c, err := r.dialThrough(proxyHost+":0", client, onAll)
			r.must(err)
			_, err = r.dialThrough(proxyHost+":0", "198.51.100.1:1", onAll)
			r.must(err)
			r.must(c.Send(numbered(0, 20_000), Options{}))
			r.awaitMessages(r.heard, 1, time.Minute)
			if from := r.heard.of(Message)[0].Conn; from.RemoteAddr().String() != client || from.UserData != client {
				r.Errorf("the client is %v, and was %v at its login", from.RemoteAddr(), from.UserData)
			}

			ip := netip.MustParseAddrPort(client).Addr()
			r.must(r.server.Ban(netip.PrefixFrom(ip, ip.BitLen()), 0, ""))
			r.awaitEnd(r.heard, time.Second)
			if _, err := r.dialThrough(proxyHost+":0", client, onAll); !errors.Is(err, ErrBanned) || r.server.Len() != 1 {
				r.Errorf("a dial returned %v, and %d clients are left", err, r.server.Len())
			}
		})
	}
}

func TestTheLargestDatagramHasRoomForAHeader(t *testing.T) {
	config := behindProxy
	config.MaxDatagram = 1452
	for _, onAll := range []bool{false, true} {
		onEachWire(t, clean, config, func(r *rig) {
			r.clientConfig.MaxDatagram = config.MaxDatagram
			header, err := proxyproto.Read(bufio.NewReader(bytes.NewReader(r.headerFor("[2001:db8::7]:4000"))))
			r.must(err)
			r.must(header.SetTLVs([]proxyproto.TLV{{Type: proxyproto.PP2_TYPE_NOOP, Value: make([]byte, 73)}}))
			padded, err := header.Format() // 128 bytes
			r.must(err)
			c, err := DialOn(r.Context(), &proxiedConn{r.listen(proxyHost + ":0"), padded, onAll}, r.socket.LocalAddr(), r.clientConfig)
			r.must(err)
			defer halt(c.Endpoint)
			r.must(c.Send(numbered(0, 20_000), Options{}))
			r.awaitMessages(r.heard, 1, 10*time.Second)
		})
	}
}

func TestOnlyAListedProxyIsBelievedAndItMustNameItsClient(t *testing.T) {
	onEachWire(t, clean, behindProxy, func(r *rig) {
		r.join()
		if _, err := r.dialThrough(clientHost+":0", "192.0.2.7:4000", true); !errors.Is(err, ErrNoAnswer) {
			r.Errorf("with a stranger's header: %v", err)
		}
		if _, err := r.dial(proxyHost+":0", r.clientConfig); !errors.Is(err, ErrNoAnswer) || r.server.Stats().Limits["proxy_header"] == 0 {
			r.Errorf("without a header: %v", err)
		}
	})
}

func TestAClientCannotRenameItselfThroughAProxy(t *testing.T) {
	config := behindProxy
	config.Banned = []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}
	simulate(t, clean, config, func(r *rig) {
		const flow = proxyHost + ":7000"
		if _, err := r.dialThrough(flow, "192.0.2.7:4000", false); !errors.Is(err, ErrBanned) {
			r.Fatal(err)
		}
		if _, err := r.dialThrough(flow, "198.51.100.1:1", true); !errors.Is(err, ErrNoAnswer) || r.server.Stats().Limits["proxy_header"] == 0 {
			r.Errorf("with a second header: %v", err)
		}
		pass(20 * time.Second)
		if _, err := r.dialThrough(flow, "198.51.100.1:1", true); err != nil {
			r.Errorf("once the proxy may have given the port to another: %v", err)
		}
	})
}

func TestAProxyNamesTheClientOfATCPStream(t *testing.T) {
	loopback := netip.MustParsePrefix("127.0.0.0/8")
	server, err := Listen(t.Context(), "127.0.0.1:0", Config{Wires: []Wire{TCP}, TrustedProxies: []netip.Prefix{loopback}})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	front, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer front.Close()
	named := &net.TCPAddr{IP: net.IPv4(192, 0, 2, 7), Port: 4000}
	relay := func(near net.Conn) {
		defer near.Close()
		if far, err := net.Dial("tcp", server.LocalAddr().String()); err == nil {
			defer far.Close()
			_, _ = far.Write(proxyHeader(t, named, front.Addr()))
			go func() { _, _ = io.Copy(far, near); far.Close() }()
			_, _ = io.Copy(near, far)
		}
	}
	go func() {
		for near, err := front.Accept(); err == nil; near, err = front.Accept() {
			go relay(near)
		}
	}()

	tcp := Config{Wire: TCP, DialTimeout: time.Minute}
	client, err := Dial(t.Context(), front.Addr().String(), tcp)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if events, err := server.Wait(t.Context()); err != nil || events[0].Conn.RemoteAddr().String() != named.String() {
		t.Fatalf("got %+v, %v", events, err)
	}
	if err := server.Ban(netip.MustParsePrefix("192.0.2.7/32"), 0, ""); err != nil {
		t.Fatal(err)
	}
	<-client.Done()
	if _, err := Dial(t.Context(), front.Addr().String(), tcp); !errors.Is(err, ErrBanned) {
		t.Errorf("through the proxy: %v", err)
	}
	if _, err := Dial(t.Context(), server.LocalAddr().String(), tcp); !errors.Is(err, ErrNoAnswer) {
		t.Errorf("without a header: %v", err)
	}
}
