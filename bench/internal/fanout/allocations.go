package fanout

import (
	"math"
	"runtime"
	"strings"
)

// allocationSampling is the mean number of bytes between samples: enough of them to tell
// whose the allocations are, and too few to show in the time.
const allocationSampling = 32 << 10

// An allocationSample estimates numbers of allocations from the runtime's profile.
type allocationSample struct{ all, kcpGo float64 }

// sampleAllocations covers those up to the last collection.
func sampleAllocations() (s allocationSample) {
	var records []runtime.MemProfileRecord
	n, complete := runtime.MemProfile(nil, true)
	for !complete {
		records = make([]runtime.MemProfileRecord, 2*n)
		n, complete = runtime.MemProfile(records, true)
	}
	for _, r := range records[:n] {
		if r.AllocObjects == 0 {
			continue
		}
		// A large object is likelier to be sampled.
		size := float64(r.AllocBytes) / float64(r.AllocObjects)
		count := float64(r.AllocObjects) / -math.Expm1(-size/allocationSampling)
		s.all += count
		if madeByKCPGo(r.Stack()) {
			s.kcpGo += count
		}
	}
	return s
}

// madeByKCPGo blames the innermost of our code and kcp-go's.
func madeByKCPGo(stack []uintptr) bool {
	frames := runtime.CallersFrames(stack)
	for {
		frame, more := frames.Next()
		if strings.HasPrefix(frame.Function, "github.com/xtaci/kcp-go/") {
			return true
		}
		if !more || strings.HasPrefix(frame.Function, "github.com/rakwire/rakwire/") {
			return false
		}
	}
}

func (s allocationSample) kcpGoShareSince(earlier allocationSample) *float64 {
	const oneSample = 0.5 // any sample counts for at least 1, and less is rounding
	if s.all-earlier.all < oneSample {
		return nil
	}
	return new(min(1, max(0, s.kcpGo-earlier.kcpGo)/(s.all-earlier.all)))
}
