package engine

import (
	"flag"
	"log"
	"runtime"
	"strconv"
	"testing"
)

// TestMain runs more tests at once than there are cores, since those of clusters mostly wait. -parallel overrides it.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", strconv.Itoa(max(runtime.GOMAXPROCS(0), 5))); err != nil {
		log.Fatal(err)
	}
	m.Run()
}
