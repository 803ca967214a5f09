package segment

import (
	"hash/maphash"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"tidemark/internal/memory"
	"tidemark/internal/vector"
)

// Use says why a page is read, as the number of times that it then escapes eviction.
type Use int32

// The uses.
const (
	// Once is for compaction, which will not read the page again and leaves the cache as it is.
	Once Use = 0
	// Scan is for queries.
	Scan Use = 1
	// Lookup is for finding keys, which every commit does and no scan should slow.
	Lookup Use = 8
)

// extent is some bytes of a file.
type extent struct {
	offset         int64
	size, checksum uint32
}

// pageSlot is a page's place in its file and in the cache.
type pageSlot struct {
	extent

	decoded atomic.Pointer[vector.Vector]
	lives   atomic.Int32
	entry   int32 // position in its shard while decoded is set
	// missedAt is the cache's clock when a scan last missed the page, or 0.
	missedAt atomic.Uint32
}

// cache keeps decoded pages in whatever memory the budget has to spare. It picks victims at random:
// under least-recently-used, a repeated scan slightly larger than the cache would never hit.
// Readers that still hold an evicted page keep it alive themselves.
type cache struct {
	budget *memory.Budget
	shards [cacheShards]cacheShard
	// reads is spread, so that workers seldom count on one line of the processor's cache.
	reads [cacheShards]readCounts
	// clock is about how many bytes of pages have been read, cached or not.
	clock atomic.Int64
}

type readCounts struct {
	hits, misses atomic.Int64
	_            [48]byte
}

// cacheShards is enough that workers which fill the cache seldom meet.
const cacheShards = 64

// readSampling is how many reads each one that is counted stands for.
const readSampling = 16

type cacheShard struct {
	mu      sync.Mutex
	entries []*pageSlot
	_       [32]byte // a line of the processor's cache for each
}

func (c *cache) shardOf(slot *pageSlot) *cacheShard {
	return &c.shards[maphash.Comparable(shardSeed, slot)%cacheShards]
}

var shardSeed = maphash.MakeSeed()

func newCache(budget *memory.Budget) *cache {
	c := &cache{budget: budget}
	budget.SetCache(c.evict)
	return c
}

// hasRoom reports whether a page could be added without evicting another.
func (c *cache) hasRoom() bool { return c.budget.Used() < c.budget.Limit()/8*7 }

// admits decides whether a page that is not cached is to be. A full cache takes in only a few, so
// that it drifts toward what is in use.
func (c *cache) admits(use Use) bool {
	const chances = 32
	return c.hasRoom() || rand.IntN(chances) < int(use)
}

// tickBytes is the unit of the clock in a slot, which may wrap around.
const tickBytes = 64 << 10

// admitsScanned is admits for a scan. It also takes a page that was last missed so recently that all which has been
// read since would fit in half of the cache, so that a new working set soon replaces an old one.
func (c *cache) admitsScanned(slot *pageSlot, use Use, decodedBytes int) bool {
	if use == Once || c.hasRoom() {
		return c.admits(use)
	}
	now := uint32(c.clock.Add(int64(decodedBytes))/tickBytes) | 1
	before := slot.missedAt.Swap(now)
	return before != 0 && int64(now-before)*tickBytes < c.budget.Limit()/2 || c.admits(use)
}

// find returns nil if a page is not cached. It is the whole of a hit, and takes no lock.
func (c *cache) find(slot *pageSlot, use Use) *vector.Vector {
	v := slot.decoded.Load()
	if v != nil && slot.lives.Load() < int32(use) {
		slot.lives.Store(int32(use))
	}
	c.count(v)
	return v
}

// count takes a sample, since counting every read would be much of the cost of a hit.
func (c *cache) count(found *vector.Vector) {
	draw := rand.Uint32()
	if draw%readSampling != 0 {
		return
	}
	if reads := &c.reads[draw/readSampling%cacheShards]; found != nil {
		c.clock.Add(readSampling * int64(found.Size()))
		reads.hits.Add(readSampling)
	} else {
		reads.misses.Add(readSampling)
	}
}

// CacheReads estimates how often a page has been found in the cache, and how often not.
func (d *Directory) CacheReads() (hits, misses int64) {
	for i := range d.cache.reads {
		hits, misses = hits+d.cache.reads[i].hits.Load(), misses+d.cache.reads[i].misses.Load()
	}
	return hits, misses
}

// get returns the slot's page, which create makes if it is not cached.
func (c *cache) get(slot *pageSlot, use Use, create func() (*vector.Vector, error)) (*vector.Vector, error) {
	if v := c.find(slot, use); v != nil {
		return v, nil
	}
	v, err := create()
	if err == nil {
		c.add(slot, v, use)
	}
	return v, err
}

func (c *cache) add(slot *pageSlot, v *vector.Vector, use Use) {
	defer c.budget.Fit()
	shard := c.shardOf(slot)
	shard.mu.Lock()
	defer shard.mu.Unlock()
	if !slot.decoded.CompareAndSwap(nil, v) {
		return
	}
	c.budget.Cached(int64(v.Size()))
	slot.lives.Store(int32(use))
	slot.entry = int32(len(shard.entries))
	shard.entries = append(shard.entries, slot)
}

// evict tries one page of each shard in turn, until it has freed the bytes or found all shards empty.
func (c *cache) evict(bytes int64) {
	for at, empty := rand.IntN(cacheShards), 0; bytes > 0 && empty < cacheShards; at++ {
		shard := &c.shards[at%cacheShards]
		shard.mu.Lock()
		if empty++; len(shard.entries) > 0 {
			empty = 0
			if slot := shard.entries[rand.IntN(len(shard.entries))]; slot.lives.Add(-1) < 0 {
				bytes -= c.removeLocked(shard, slot)
			}
		}
		shard.mu.Unlock()
	}
}

// forget drops the pages of a segment that no one can read any more.
func (c *cache) forget(pages []pageSlot) {
	for block := range pages {
		if slot := &pages[block]; slot.decoded.Load() != nil {
			shard := c.shardOf(slot)
			shard.mu.Lock()
			c.removeLocked(shard, slot)
			shard.mu.Unlock()
		}
	}
}

func (c *cache) removeLocked(shard *cacheShard, slot *pageSlot) (freed int64) {
	v := slot.decoded.Swap(nil)
	if v == nil {
		return 0
	}
	last := len(shard.entries) - 1
	moved := shard.entries[last]
	shard.entries[slot.entry], moved.entry = moved, slot.entry
	shard.entries[last] = nil
	shard.entries = shard.entries[:last]
	c.budget.Cached(-int64(v.Size()))
	return int64(v.Size())
}
