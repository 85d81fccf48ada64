package kcpwire

import (
	"fmt"
	"reflect"
	"sync"
	"unsafe"

	kcp "github.com/xtaci/kcp-go/v5"

	"github.com/rakwire/rakwire/reliability/internal/cache"
)

// NewKCP gives each connection 20 KB of queues and buffer. Most of it is either never used
// here or only during a call, and with thousands of clients each use of it misses the cache.
// So this file sets four unexported fields. Their names and types are checked at start-up.

// firstSegments is the size at which the ring of unacknowledged segments starts. kcp-go grows it.
const firstSegments = 4

var (
	// template's empty receive queues are only read, so all connections share them.
	template = newTemplate()

	outputField   = kcpField("output", reflect.Func)
	bufferField   = kcpField("buffer", reflect.Slice)
	unsentField   = kcpField("snd_queue", reflect.Pointer)
	inFlightField = kcpField("snd_buf", reflect.Pointer)
)

func kcpField(name string, kind reflect.Kind) reflect.StructField {
	f, ok := reflect.TypeFor[kcp.KCP]().FieldByName(name)
	if !ok || f.Type.Kind() != kind {
		panic(fmt.Sprintf("rakwire needs kcp-go v5.7.6, whose KCP has a %v named %s", kind, name))
	}
	return f
}

func fieldOf[T any](k *kcp.KCP, f *reflect.StructField) *T {
	return (*T)(unsafe.Add(unsafe.Pointer(k), f.Offset))
}

func newTemplate() *kcp.KCP {
	k := kcp.NewKCP(0, func([]byte, int) {})
	// kcp-go's own congestion window falls to one segment at every timeout; package pace replaces it.
	k.NoDelay(1, resendMargin, 2, 1)
	k.WndSize(segmentWindow, 0)
	// It assumes a window of 32 at the other end until told otherwise.
	k.Input(appendControlSegment(nil, kcp.IKCP_CMD_WINS, 0, 0, 0), kcp.IKCP_PACKET_REGULAR, false)
	return k
}

// segmentRingType is a kcp.RingBuffer of kcp-go's unexported segments, followed by its first slots.
var segmentRingType = func() reflect.Type {
	ring := inFlightField.Type.Elem()
	slots, _ := ring.FieldByName("elements")
	return reflect.StructOf([]reflect.StructField{
		{Name: "Ring", Type: ring}, {Name: "Slots", Type: reflect.ArrayOf(firstSegments, slots.Type.Elem())},
	})
}()

func newSegmentRing() unsafe.Pointer {
	both := reflect.New(segmentRingType)
	slots := both.Elem().Field(0).FieldByName("elements")
	reflect.NewAt(slots.Type(), slots.Addr().UnsafePointer()).Elem().Set(both.Elem().Field(1).Slice(0, firstSegments))
	return both.UnsafePointer()
}

// initKCP readies k, which needs a workspace for each call of Send, Input or flush.
func initKCP(k *kcp.KCP, output func([]byte, int)) {
	*k = *template
	reflect.NewAt(outputField.Type, unsafe.Pointer(fieldOf[byte](k, &outputField))).Elem().Set(reflect.ValueOf(output))
	*fieldOf[unsafe.Pointer](k, &inFlightField) = newSegmentRing()
	*fieldOf[[]byte](k, &bufferField) = nil
}

func prefetchSegments(k *kcp.KCP) {
	cache.Prefetch(*fieldOf[unsafe.Pointer](k, &inFlightField), segmentRingType.Size())
}

// A workspace is the memory that a KCP needs only during a call.
type workspace struct {
	unsent unsafe.Pointer // empty after each flush, since Send is called only when the window has room
	buffer []byte
	input  []byte
}

var workspaces = sync.Pool{New: func() any {
	return &workspace{unsent: newSegmentRing(), buffer: make([]byte, len(*fieldOf[[]byte](template, &bufferField)))}
}}

func lendWorkspace(k *kcp.KCP) *workspace {
	w := workspaces.Get().(*workspace)
	*fieldOf[unsafe.Pointer](k, &unsentField), *fieldOf[[]byte](k, &bufferField) = w.unsent, w.buffer
	return w
}

// takeBack leaves k with the template's empty queue, for WaitSnd to read.
func (w *workspace) takeBack(k *kcp.KCP) {
	*fieldOf[unsafe.Pointer](k, &unsentField), *fieldOf[[]byte](k, &bufferField) = *fieldOf[unsafe.Pointer](template, &unsentField), nil
	workspaces.Put(w)
}
