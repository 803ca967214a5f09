package storage

import (
	"context"
	"time"
)

const (
	// workSlice is about how long a paced compaction works between rests.
	workSlice = time.Millisecond
	// busyPeriod is how long after a commit the store counts as busy.
	busyPeriod = time.Second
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
	// The more rowsets pile up, the shorter the rest.
	if slack := urgentRowsets - len(p.tablet.head().Rowsets); slack > 0 && p.tablet.store.busy() {
		_ = sleep(p.ctx, worked*time.Duration(slack)/2) // the compaction sees the cancellation itself
	}
	p.woke = time.Now()
}

func (s *Store) busy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.pins) > 0 || s.current.Load().holders.Load() > 1 || time.Since(s.committedAt) < busyPeriod
}
