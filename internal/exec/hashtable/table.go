// Package hashtable numbers distinct keys, for grouping, DISTINCT and joins, and sets rows aside by
// their hash when the keys are too many for the cache. Nothing in it that grows with the keys holds
// a pointer.
package hashtable

import (
	"math"
	"math/rand/v2"

	"tidemark/internal/memory"
	"tidemark/internal/sqlerr"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

const (
	// A table is built for keysPerBucket keys in each bucket, and grows beyond maxKeysPerBucket.
	keysPerBucket    = 4
	maxKeysPerBucket = 6
	bucketBytes      = 8 * kernel.BucketSlots
)

// seed keeps anyone from choosing keys that collide.
var seed = rand.Uint64()

// Table numbers 32-bit tags from 0. A tag is the hash of a key of a KeySet. The zero value is empty.
type Table struct {
	count   int
	buckets []kernel.Bucket
	fresh   []uint32
}

// Len returns the number of keys.
func (t *Table) Len() int { return t.count }

// Size returns the bytes that the table occupies.
func (t *Table) Size() int { return bucketBytes * len(t.buckets) }

// BucketsFor returns the buckets of a table that is reserved for n keys.
func BucketsFor(n int) int { return n/keysPerBucket + 1 }

// SizeFor returns the bytes that a table reserved for n keys occupies.
func SizeFor(n int) int { return n * bucketBytes / keysPerBucket }

// clear keeps the buckets, unless the keys were so few that clearing them costs more than new ones.
func (t *Table) clear() {
	const sparse, few = 4, 1 << 10
	if len(t.buckets) > sparse*t.count+few {
		t.buckets = nil
	}
	t.count = 0
	clear(t.buckets)
}

// growth returns the bytes that Reserve(n) would allocate.
func (t *Table) growth(n int) int {
	if need := t.count + n; need >= maxKeysPerBucket*len(t.buckets) {
		return (bucketBytes + 1) * t.grownBuckets(need)
	}
	return 0
}

func (t *Table) grownBuckets(keys int) int { return max(BucketsFor(keys), 2*len(t.buckets)) }

// Reserve makes room for n more keys.
func (t *Table) Reserve(n int) {
	need := t.count + n
	if need >= math.MaxInt32 {
		panic(sqlerr.New(sqlerr.OutOfMemory, "a hash table exceeds the limit of %d keys", math.MaxInt32))
	}
	if need < maxKeysPerBucket*len(t.buckets) {
		return
	}
	old := t.buckets
	t.buckets = memory.MakeTable[kernel.Bucket](t.grownBuckets(need))
	if t.count == 0 {
		return
	}
	// Buckets are in order of tag, so moving them writes the new ones in order too.
	filled := make([]uint8, len(t.buckets))
	for i := range old {
		for slot, entry := range &old[i].Entries {
			if entry == 0 {
				break
			}
			t.place(old[i].Tags[slot], entry, filled)
		}
	}
}

// place stores an entry that is not in the table, given how many slots of each bucket are filled.
func (t *Table) place(tag, entry uint32, filled []uint8) {
	at := kernel.Home(tag, len(t.buckets))
	for filled[at] == kernel.BucketSlots {
		at = (at + 1) % len(t.buckets)
	}
	t.buckets[at].Tags[filled[at]], t.buckets[at].Entries[filled[at]] = tag, entry
	filled[at]++
}

// seek returns the slot with the tag whose entry matches, or else the free one where it belongs.
func (t *Table) seek(tag uint32, matches func(entry uint32) bool) (bucket *kernel.Bucket, slot int) {
	for at := kernel.Home(tag, len(t.buckets)); ; at = (at + 1) % len(t.buckets) {
		bucket = &t.buckets[at]
		for slot, entry := range &bucket.Entries {
			if entry == 0 || bucket.Tags[slot] == tag && matches(entry) {
				return bucket, slot
			}
		}
	}
}

// add replaces each tag by its number, and returns the positions of the new. There must be room.
func (t *Table) add(tags []uint32) []uint32 {
	t.fresh = kernel.AddTags(t.buckets, tags, t.count, vector.Resize(t.fresh, len(tags)+1)[:0])
	t.count += len(t.fresh)
	return t.fresh
}
