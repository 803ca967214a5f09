package mysql

import (
	"syscall"
	"unsafe"
)

// The descriptors never block, so the scheduler is not told of these calls. Told, it hands the
// processor to another thread whenever the kernel lets the client run in the middle of one.

func readNow(descriptor uintptr, data []byte) (int, error) {
	return transfer(syscall.SYS_READ, descriptor, data)
}

func writeNow(descriptor uintptr, data []byte) (int, error) {
	return transfer(syscall.SYS_WRITE, descriptor, data)
}

func transfer(call, descriptor uintptr, data []byte) (int, error) {
	n, _, errno := syscall.RawSyscall(call, descriptor, uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)))
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
