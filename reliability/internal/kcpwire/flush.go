package kcpwire

import (
	_ "unsafe" // for go:linkname

	kcp "github.com/xtaci/kcp-go/v5"
)

// flush makes k send what is due, and returns the milliseconds until it should be called again.
//
// The exported Update flushes at most once per interval, which would delay a
// message by up to 50 ms. The linker cannot check this signature, so a test
// pins the version of kcp-go that it was read from.
//
//go:linkname flush github.com/xtaci/kcp-go/v5.(*KCP).flush
func flush(k *kcp.KCP, kind kcp.FlushType) uint32
