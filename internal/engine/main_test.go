package engine

import (
	"flag"
	"log"
	"runtime"
	"runtime/debug"
	"strconv"
	"testing"
)

// TestMain runs more tests at once than there are cores, since those of clusters mostly wait. -parallel overrides it.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", strconv.Itoa(max(runtime.GOMAXPROCS(0), 5))); err != nil {
		log.Fatal(err)
	}
	debug.SetGCPercent(300) // the heaps are small and short-lived
	m.Run()
}
