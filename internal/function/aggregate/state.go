package aggregate

import (
	"unsafe"

	"tidemark/internal/memory"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// State is the running value of one function for each group. It belongs to one goroutine while it
// changes; after that any number may read it.
type State interface {
	// Grow makes the number of groups at least n.
	Grow(n int)
	// Add adds row i of args to groups[i]. No argument is NULL.
	Add(args []*vector.Vector, groups []uint32) error
	// AddSlots adds a whole batch, NULLs included, slot by slot. It reports false, and does
	// nothing, if that is no cheaper than Add.
	AddSlots(args []*vector.Vector, slots *Slots) bool
	// Merge adds group from[i] of another state of the same function to group into[i].
	Merge(other State, from, into []uint32)
	// Finish appends the results of the groups from..to.
	Finish(dst *vector.Builder, from, to int) error
	// Size returns the bytes that the state occupies.
	Size() int
}

// compactState marks the states of the functions that are Compact.
type compactState interface{ compact() }

func (*counts) compact()           {}
func (*exactSums) compact()        {}
func (*floatSums) compact()        {}
func (*wordExtremes) compact()     {}
func (*wideExtremes) compact()     {}
func (*textExtremes) compact()     {}
func (*variances) compact()        {}
func (*covariances) compact()      {}
func (*weightedAverages) compact() {}
func (*bitFolds) compact()         {}
func (*retentions) compact()       {}
func (*choices[K, V]) compact()    {}

// renewable is a state that can forget its groups and keep its memory.
type renewable interface{ renew() }

func (c *counts) renew()       { c.empty() }
func (s *floatSums) renew()    { s.empty() }
func (e *wordExtremes) renew() { e.empty() }
func (e *wideExtremes) renew() { e.empty() }

func (s *exactSums) renew() {
	s.empty()
	s.highs.empty()
}

func (e *textExtremes) renew() {
	e.empty()
	e.arena.empty()
}

// cells holds one value for each group.
type cells[T any] struct{ of []T }

// Grow implements State. New groups hold zero.
func (c *cells[T]) Grow(n int) {
	if n > cap(c.of) {
		c.of = append(memory.MakeTable[T](max(n, 2*cap(c.of)))[:0], c.of...)
	}
	c.of = c.of[:max(n, len(c.of))]
}

func (c *cells[T]) empty() {
	clear(c.of)
	c.of = c.of[:0]
}

// inChunks calls update on consecutive ranges of groups. If the cells exceed the cache, it prefetches
// each range while the one before is updated.
func (c *cells[T]) inChunks(groups []uint32, update func(from, to int)) {
	const cacheBytes, chunk = 512 << 10, 32
	from := 0
	if c.Size() > cacheBytes {
		for ; from+2*chunk <= len(groups); from += chunk {
			kernel.Prefetch(c.of, groups[from+chunk:from+2*chunk])
			update(from, from+chunk)
		}
	}
	update(from, len(groups))
}

// Size implements State.
func (c *cells[T]) Size() int { return cap(c.of) * int(unsafe.Sizeof(*new(T))) }

// AddSlots implements State for those that have no use for slots.
func (*cells[T]) AddSlots([]*vector.Vector, *Slots) bool { return false }
