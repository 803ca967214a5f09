//go:build !linux

package mysql

import "syscall"

func readNow(descriptor uintptr, data []byte) (int, error) {
	return syscall.Read(int(descriptor), data)
}

func writeNow(descriptor uintptr, data []byte) (int, error) {
	return syscall.Write(int(descriptor), data)
}

// peerClosed cannot tell here while input is unread.
func peerClosed(uintptr) bool { return false }
