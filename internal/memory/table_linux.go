package memory

import (
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// heapStep is the unit in which Go's heap grows, and a multiple of the size of a huge page.
	heapStep = 4 << 20
	// minAdvised is the size from which arrays can be what makes the heap grow fast.
	minAdvised = 4 << 10
)

// advised remembers steps of the heap for which huge pages have been asked.
var advised [1 << 14]atomic.Uintptr

// MakeTable returns n zeros of bulk data, and asks for huge pages under them and the heap around
// them. Go leaves fresh memory untouched, so it then costs one fault for 2 MiB in place of 512, and
// random access spends less time translating addresses.
func MakeTable[T any](n int) []T {
	array := make([]T, n)
	if size := uintptr(n) * unsafe.Sizeof(*new(T)); size >= minAdvised {
		start := uintptr(unsafe.Pointer(unsafe.SliceData(array)))
		advise(start/heapStep, (start+size-1)/heapStep)
	}
	return array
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
