package main

import "golang.org/x/sys/unix"

func machineMemory() byteSize {
	bytes, err := unix.SysctlUint64("hw.memsize")
	if err != nil {
		return assumedMemory
	}
	return byteSize(bytes)
}
