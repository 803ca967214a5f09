package mysql

import (
	"sync/atomic"
	"time"
)

const (
	// eagerTime is how long a connection polls for its next command. Going to sleep and being woken
	// cost several times as much as a lookup.
	eagerTime = 100 * time.Microsecond
	// soleCommands is how many commands in a row a connection must have had the server to itself.
	soleCommands = 8
	// maxRest is the most commands for which a connection that polled in vain does not try again.
	maxRest = 1024
)

// eagerness decides when a connection polls before it sleeps: while no other needs the processor,
// and its client has been answering that quickly.
type eagerness struct {
	// latest is shared by all connections, and names the one that last waited for a command.
	latest *atomic.Pointer[eagerness]
	// wait counts down the commands until the next try, and rest is what a failed one sets it to.
	wait, rest int
}

// poll may call ready for a short while, and reports whether that returned true.
func (e *eagerness) poll(ready func() bool) bool {
	if e.latest.Load() != e {
		e.latest.Store(e)
		e.wait = max(e.wait, soleCommands)
	}
	if e.wait > 0 {
		e.wait--
		return false
	}
	for start, due := time.Now(), true; due; due = time.Since(start) < eagerTime {
		if ready() {
			e.rest /= 2
			return true
		}
	}
	e.wait, e.rest = e.rest, min(2*e.rest+1, maxRest)
	return false
}
