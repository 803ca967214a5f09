package system

import (
	"slices"
	"sync"
)

// ring keeps the latest entries of a log. Writers are spread over shards, so that they seldom share a lock.
type ring[E any] struct {
	shards   []shard[E]
	perShard int
}

type shard[E any] struct {
	mu      sync.Mutex
	entries []E
	// oldest is the next to be overwritten, once the shard is full.
	oldest int
	_      [128]byte // keeps neighbours off each other's cache lines
}

func newRing[E any](shards, perShard int) ring[E] {
	return ring[E]{shards: make([]shard[E], shards), perShard: perShard}
}

// add keeps an entry in a writer's shard.
func (r *ring[E]) add(writer uint32, entry *E) {
	s := &r.shards[writer%uint32(len(r.shards))]
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.entries) < r.perShard {
		s.entries = append(s.entries, *entry)
		return
	}
	s.entries[s.oldest] = *entry
	if s.oldest++; s.oldest == r.perShard {
		s.oldest = 0
	}
}

// sorted returns a copy of the entries.
func (r *ring[E]) sorted(compare func(a, b E) int) (all []E) {
	for i := range r.shards {
		s := &r.shards[i]
		s.mu.Lock()
		all = append(append(all, s.entries[s.oldest:]...), s.entries[:s.oldest]...)
		s.mu.Unlock()
	}
	slices.SortStableFunc(all, compare)
	return all
}
