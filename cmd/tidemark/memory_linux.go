package main

import "golang.org/x/sys/unix"

func machineMemory() byteSize {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return assumedMemory
	}
	return byteSize(info.Totalram) * byteSize(info.Unit)
}
