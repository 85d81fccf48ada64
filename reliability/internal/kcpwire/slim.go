package kcpwire

import (
	"fmt"
	"reflect"
	"sync"
	"unsafe"

	kcp "github.com/xtaci/kcp-go/v5"

	"github.com/rakwire/rakwire/reliability/internal/cache"
)

// NewKCP gives each connection 20 KB of queues and buffer, and Send gives each segment 1.5 KB.
// Most of that is never used here, or only during a call, and with thousands of clients each
// use of it misses the cache. So this file, and no other, sets unexported fields of kcp-go's.
// Their names and types are checked at start-up.

// firstSegments is the size at which the ring of unacknowledged segments starts. kcp-go grows it.
const firstSegments = 4

var (
	// template's empty receive queues are only read, so all connections share them.
	template = newTemplate()

	kcpType = reflect.TypeFor[kcp.KCP]()

	outputField   = field(kcpType, "output", reflect.Func)
	bufferField   = field(kcpType, "buffer", reflect.Slice)
	unsentField   = field(kcpType, "snd_queue", reflect.Pointer)
	inFlightField = field(kcpType, "snd_buf", reflect.Pointer)

	ringType   = inFlightField.Type.Elem()
	headField  = field(ringType, "head", reflect.Int)
	tailField  = field(ringType, "tail", reflect.Int)
	slotsField = field(ringType, "elements", reflect.Slice)
	dataField  = field(slotsField.Type.Elem(), "data", reflect.Slice)

	// segmentRingType is a kcp.RingBuffer of segments, followed by its first slots.
	segmentRingType = reflect.StructOf([]reflect.StructField{
		{Name: "Ring", Type: ringType}, {Name: "Slots", Type: reflect.ArrayOf(firstSegments, slotsField.Type.Elem())},
	})
	segmentRingSize = segmentRingType.Size()
	firstSlotAt     = segmentRingType.Field(1).Offset
)

func field(of reflect.Type, name string, kind reflect.Kind) reflect.StructField {
	f, ok := of.FieldByName(name)
	if !ok || f.Type.Kind() != kind {
		panic(fmt.Sprintf("rakwire needs kcp-go v5.7.6, whose %v has a %v named %s", of, kind, name))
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

func newSegmentRing() unsafe.Pointer {
	both := reflect.New(segmentRingType)
	slots := both.Elem().Field(0).FieldByIndex(slotsField.Index)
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
	cache.Prefetch(*fieldOf[unsafe.Pointer](k, &inFlightField), segmentRingSize)
}

// flushQueued is flush for the one queued segment alone. flush walks every segment in flight,
// which for each segment of a transfer costs more than encrypting it. It reports false, and
// does nothing, if the ring would have to grow.
func flushQueued(k *kcp.KCP) bool {
	ring := *fieldOf[unsafe.Pointer](k, &inFlightField)
	head, tail := (*int)(unsafe.Add(ring, headField.Offset)), *(*int)(unsafe.Add(ring, tailField.Offset))
	oldest, slots := *head, len(*(*[]struct{})(unsafe.Add(ring, slotsField.Offset)))
	if (tail+1)%slots == oldest {
		return false
	}
	*head = tail
	flush(k, kcp.IKCP_FLUSH_FULL)
	*head = oldest
	return true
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

// sendInPlace is Send for a segment that stays unchanged until it is acknowledged.
func (w *workspace) sendInPlace(segment []byte) {
	*(*[]byte)(unsafe.Add(w.unsent, firstSlotAt+dataField.Offset)) = segment
	*(*int)(unsafe.Add(w.unsent, headField.Offset)), *(*int)(unsafe.Add(w.unsent, tailField.Offset)) = 0, 1
}

// takeBack leaves k with the template's empty queue, for WaitSnd to read.
func (w *workspace) takeBack(k *kcp.KCP) {
	*fieldOf[unsafe.Pointer](k, &unsentField), *fieldOf[[]byte](k, &bufferField) = *fieldOf[unsafe.Pointer](template, &unsentField), nil
	workspaces.Put(w)
}
