package main

import (
	"math"
	"testing"
	"testing/fstest"
)

func TestSizes(t *testing.T) {
	for text, want := range map[string]byteSize{
		"512MiB": 512 << 20, "1.5GiB": 3 << 29, "2g": 2 << 30, "1 GB": 1e9, "67108864": 64 << 20,
	} {
		var got byteSize
		if err := got.Set(text); err != nil || got != want {
			t.Errorf("%q: got %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "GiB", "-1GiB", "512", "1e9", "1..2G", "5 parsecs", "99999999TiB"} {
		var got byteSize
		if got.Set(text) == nil {
			t.Errorf("%q was taken as %d", text, got)
		}
	}
}

func TestCgroupMemory(t *testing.T) {
	check := func(name string, want byteSize, files map[string]string) {
		root := fstest.MapFS{}
		for path, text := range files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := cgroupMemory(root); got != want {
			t.Errorf("%s: got %d, want %d", name, got, want)
		}
	}
	check("no control groups", math.MaxInt64, nil)
	check("a limit on the parent", 1000, map[string]string{
		"proc/self/cgroup":             "0::/a/b\n",
		"sys/fs/cgroup/a/b/memory.max": "max\n",
		"sys/fs/cgroup/a/memory.max":   "1000\n",
		"sys/fs/cgroup/memory.max":     "2000\n",
	})
	check("version 1, in a container that sees its group as the root", 3000, map[string]string{
		"proc/self/cgroup":                           "5:cpu:/x\n4:memory:/docker/f00\n",
		"sys/fs/cgroup/memory/memory.limit_in_bytes": "3000\n",
	})
}
