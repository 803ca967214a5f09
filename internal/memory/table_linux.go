package memory

import (
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// heapStep is the unit in which Go's heap grows, and a multiple of the size of a huge page.
	heapStep = 4 << 20
	hugePage = 2 << 20
)

// advised remembers steps of the heap for which huge pages have been asked.
var advised [1 << 14]atomic.Uintptr

// MakeTable returns n zeros of bulk data. It asks for huge pages under a large table, which otherwise
// spends its time on faults and on translating addresses.
func MakeTable[T any](n int) []T {
	array := make([]T, n)
	if uintptr(n)*unsafe.Sizeof(*new(T)) >= hugePage {
		AskHugePages(array)
	}
	return array
}

// AskHugePages asks for huge pages under a new array and the heap around it. Go leaves fresh memory
// untouched, so many small arrays made in a row get them too. Each is cleared at once, which is a
// pause that only bulk work should take.
func AskHugePages[T any](array []T) {
	if size := uintptr(len(array)) * unsafe.Sizeof(*new(T)); size > 0 && ownsHeap.Load() {
		start := uintptr(unsafe.Pointer(unsafe.SliceData(array)))
		advise(start/heapStep, (start+size-1)/heapStep)
	}
}

func advise(first, last uintptr) {
	fresh := false
	for step := first; step <= last; step++ {
		if known := &advised[step%uintptr(len(advised))]; known.Load() != step {
			known.Store(step)
			fresh = true
		}
	}
	if fresh {
		// This is only advice: the memory works as well if the system declines it.
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, first*heapStep, (last-first+1)*heapStep, unix.MADV_HUGEPAGE)
	}
}
