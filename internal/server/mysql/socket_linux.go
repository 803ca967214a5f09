package mysql

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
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

// peerClosed reports whether the other end has closed, even if input is unread.
func peerClosed(descriptor uintptr) bool {
	polled := []unix.PollFd{{Fd: int32(descriptor), Events: unix.POLLRDHUP}}
	n, err := unix.Poll(polled, 0)
	return err == nil && n > 0
}
