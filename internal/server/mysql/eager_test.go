package mysql

import (
	"sync/atomic"
	"testing"
)

func TestOnlyASoleQuickClientIsPolledFor(t *testing.T) {
	var latest atomic.Pointer[eagerness]
	a, b := &eagerness{latest: &latest}, &eagerness{latest: &latest}
	polls := func(commands int, quick bool, turns ...*eagerness) (count int) {
		for i := range commands {
			polled := false
			turns[i%len(turns)].poll(func() bool { polled = true; return quick })
			if polled {
				count++
			}
		}
		return count
	}
	if n := polls(1000, true, a, b); n != 0 {
		t.Errorf("two clients in turn were polled for %d times", n)
	}
	if n := polls(1000, true, a); n != 1000-soleCommands {
		t.Errorf("a quick client was polled for %d times", n)
	}
	if n := polls(10*maxRest, false, a); n > 25 {
		t.Errorf("a slow client was polled for %d times", n)
	}
}
