package memory

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

const (
	// Garbage between collections is a quarter of the live heap, but no less than minGarbage.
	garbageShare = 4
	minGarbage   = 96 << 20
	// maxGarbagePercent keeps an idle process small.
	maxGarbagePercent = 400
)

// ownsHeap is set by TuneCollector. Until then the heap may be another program's, and gets no huge pages.
var ownsHeap atomic.Bool

// TuneCollector fits Go's garbage collector to a process that may occupy processLimit bytes.
//
// By default the heap doubles between collections. Ours is mostly cached pages, which cost almost
// nothing to mark, while each fresh page of memory costs a fault. So it is collected far sooner.
func TuneCollector(processLimit int64) {
	// The collector's limit is soft and leaves out the program's code. A lower GOMEMLIMIT stands.
	debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), processLimit/10*9))
	if !ownsHeap.Swap(true) {
		pace(struct{}{})
	}
}

// pace sets the size of the next collection, and runs again after it.
func pace(struct{}) {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	live := max(sample[0].Value.Uint64(), 1)
	debug.SetGCPercent(int(min(100*max(live/garbageShare, minGarbage)/live, maxGarbagePercent)))
	runtime.AddCleanup(new(*byte), pace, struct{}{})
}
