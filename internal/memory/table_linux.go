package memory

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

const hugePage = 2 << 20

// MakeTable returns n zeros that will be used in random order. It asks for huge pages under a large
// table, which otherwise spends its time translating addresses.
func MakeTable[T any](n int) []T {
	array := make([]T, n)
	if size := n * int(unsafe.Sizeof(*new(T))); size >= hugePage {
		// This is only advice: the array works as well if the system declines it.
		_ = unix.Madvise(unsafe.Slice((*byte)(unsafe.Pointer(&array[0])), size), unix.MADV_HUGEPAGE)
	}
	return array
}
