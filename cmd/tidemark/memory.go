package main

import (
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

// assumedMemory stands in when the system does not say how much it has.
const assumedMemory = 4 * gibibyte

// defaultMemoryLimit leaves a quarter of the memory to the page cache and other programs.
func defaultMemoryLimit() byteSize {
	return max(min(machineMemory(), cgroupMemory(os.DirFS("/")))/4*3, leastMemory)
}

// cgroupMemory returns the lowest limit on this process's control group and those above it.
func cgroupMemory(root fs.FS) byteSize {
	lowest := byteSize(math.MaxInt64)
	groups, _ := fs.ReadFile(root, "proc/self/cgroup") // absent on a system that has none
	for line := range strings.Lines(string(groups)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3) // id, controllers, path
		if len(fields) < 3 {
			continue
		}
		mount, file := "sys/fs/cgroup", "memory.max"
		if slices.Contains(strings.Split(fields[1], ","), "memory") {
			mount, file = "sys/fs/cgroup/memory", "memory.limit_in_bytes" // version 1
		} else if fields[1] != "" {
			continue
		}
		for group := path.Join("/", fields[2]); ; group = path.Dir(group) {
			text, _ := fs.ReadFile(root, path.Join(mount, group, file)) // absent or "max": no limit
			if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
				lowest = min(lowest, byteSize(limit))
			}
			if group == "/" {
				break
			}
		}
	}
	return lowest
}
