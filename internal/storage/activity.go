package storage

import (
	"context"
	"sync/atomic"
	"time"
)

// Activity is what a store holds, and has done since it was opened.
type Activity struct {
	Compactions, FailedCompactions int64
	CompactionTime                 time.Duration

	Tablets, FailedTablets, MostRowsets int
	Unflushed                           int64
	CacheHits, CacheMisses              int64
}

type compactionCounts struct {
	ended, failed, nanoseconds atomic.Int64
}

// count takes no compaction for failed that was told to stop.
func (c *compactionCounts) count(ctx context.Context, start time.Time, err error) {
	c.ended.Add(1)
	if c.nanoseconds.Add(int64(time.Since(start))); err != nil && ctx.Err() == nil {
		c.failed.Add(1)
	}
}

// Activity looks at every tablet.
func (s *Store) Activity() Activity {
	a := Activity{
		Compactions: s.compactions.ended.Load(), FailedCompactions: s.compactions.failed.Load(),
		CompactionTime: time.Duration(s.compactions.nanoseconds.Load()), Unflushed: s.resident.Load(),
	}
	a.CacheHits, a.CacheMisses = s.segments.CacheReads()
	for _, t := range s.allTablets() {
		t.mu.Lock()
		if a.Tablets++; t.failure != nil || t.checkpointErr != nil {
			a.FailedTablets++
		} else {
			a.MostRowsets = max(a.MostRowsets, len(t.states[len(t.states)-1].Rowsets))
		}
		t.mu.Unlock()
	}
	return a
}
