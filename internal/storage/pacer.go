package storage

import (
	"context"
	"time"
)

const (
	// A paced compaction works for about workSlice, and then rests restFactor times as long.
	workSlice  = time.Millisecond
	restFactor = 4
	// busyPeriod is how long after a commit the store counts as busy.
	busyPeriod = time.Second
	// urgentRowsets is the number of rowsets at which a tablet's compactions no longer rest.
	urgentRowsets = 32
)

// pacer spreads a compaction that can wait over time, so that it takes a small, even share of the
// processors from queries and loads and not a large one now and then.
type pacer struct {
	tablet *tablet
	ctx    context.Context
	woke   time.Time
}

func (p *pacer) pace() {
	if p.woke.IsZero() {
		p.woke = time.Now()
	}
	worked := time.Since(p.woke)
	if worked < workSlice {
		return
	}
	if p.tablet.store.busy() && len(p.tablet.head().rowsets) < urgentRowsets {
		_ = sleep(p.ctx, restFactor*worked) // the compaction sees the cancellation itself
	}
	p.woke = time.Now()
}

func (s *Store) busy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.pins) > 0 || time.Since(s.committedAt) < busyPeriod
}
