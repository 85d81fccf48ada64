package rig

import "github.com/xtaci/kcp-go/v5"

// FastMode gives a kcp-go session its authors' settings for the lowest latency: no delay,
// a 10 ms clock, a resend after two later acks, and no congestion control.
func FastMode(s *kcp.UDPSession) {
	s.SetNoDelay(1, 10, 2, 1)
	s.SetWindowSize(256, 256)
}
