// Package hashtable numbers distinct keys, for grouping, DISTINCT and joins. Nothing in it that
// grows with the keys holds a pointer.
package hashtable

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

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

// Table numbers keys of a fixed number of words from 0. Its buckets hold a 32-bit hash of each key,
// the tag, beside its number; the keys themselves lie in order of number and settle whether equal
// tags mean equal keys. A table of no words takes 32-bit keys, each of which has a tag of its own.
// Call Reset before use.
type Table struct {
	words   int
	count   int
	buckets []kernel.Bucket
	keys    []uint64 // a key of zeros, which stands for "absent", and then the keys
	clashes []uint32
}

// Reset empties the table for keys of the given words, and keeps its memory.
func (t *Table) Reset(words int) {
	t.words, t.count, t.buckets = words, 0, t.buckets[:0]
	t.keys = vector.Resize(t.keys, words)
	clear(t.keys)
}

// Len returns the number of keys.
func (t *Table) Len() int { return t.count }

// Size returns the bytes that the table occupies.
func (t *Table) Size() int { return bucketBytes*cap(t.buckets) + 8*cap(t.keys) }

// SizeFor returns the bytes that a table reserved for n keys of the given words occupies.
func SizeFor(n, words int) int { return n * (bucketBytes/keysPerBucket + 8*words) }

// Growth returns the bytes that Reserve(n) would allocate.
func (t *Table) Growth(n int) int {
	need, bytes := t.count+n, 0
	if words := (need + 1) * t.words; words > cap(t.keys) {
		bytes += 8 * t.grownWords(words)
	}
	if need >= maxKeysPerBucket*len(t.buckets) {
		bytes += (bucketBytes + 1) * t.grownBuckets(need)
	}
	return bytes
}

func (t *Table) grownWords(words int) int { return max(words, 2*cap(t.keys)) }

func (t *Table) grownBuckets(keys int) int { return max(keys/keysPerBucket+1, 2*len(t.buckets)) }

// Keys returns the words of the keys, in order of number.
func (t *Table) Keys() []uint64 { return t.keys[t.words:] }

// Reserve makes room for n more keys.
func (t *Table) Reserve(n int) {
	need := t.count + n
	if need >= math.MaxInt32 {
		panic(sqlerr.New(sqlerr.OutOfMemory, "a hash table exceeds the limit of %d keys", math.MaxInt32))
	}
	if words := (need + 1) * t.words; words > cap(t.keys) {
		t.keys = append(memory.MakeTable[uint64](t.grownWords(words))[:0], t.keys...)
	}
	if need < maxKeysPerBucket*len(t.buckets) {
		return
	}
	old, size := t.buckets, t.grownBuckets(need)
	if t.count == 0 && size <= cap(old) {
		t.buckets = old[:size]
		clear(t.buckets)
		return
	}
	// Buckets are in order of tag, so moving them writes the new ones in order too.
	t.buckets = memory.MakeTable[kernel.Bucket](size)
	filled := make([]uint8, size)
	for i := range old {
		for slot, entry := range &old[i].Entries {
			if entry != 0 {
				t.place(old[i].Tags[slot], entry, filled)
			}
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

// Widen adds words of zeros to the end of every key.
func (t *Table) Widen(extra int) {
	old, oldWords := t.keys, t.words
	t.words += extra
	t.keys = memory.MakeTable[uint64]((t.count + 1) * t.words)
	clear(t.buckets)
	filled := make([]uint8, len(t.buckets))
	for entry := 1; entry <= t.count; entry++ {
		key := t.key(uint32(entry))
		copy(key, old[entry*oldWords:][:oldWords])
		t.place(tagOf(key), uint32(entry), filled)
	}
}

// key returns the key of an entry, which is its number plus one.
func (t *Table) key(entry uint32) []uint64 { return t.keys[int(entry)*t.words:][:t.words] }

// mix folds a word into a hash.
func mix(hash, word uint64) uint64 {
	high, low := bits.Mul64(hash^word, 0x9e3779b97f4a7c15)
	return (high ^ low) * 0xd6e8feb86659fd93
}

func tagOf(key []uint64) uint32 {
	hash := seed
	for _, word := range key {
		hash = mix(hash, word)
	}
	return uint32(hash >> 32)
}

func (t *Table) tagAll(tags []uint32, keys []uint64) {
	if t.words > 1 {
		for i := range tags {
			tags[i] = tagOf(keys[i*t.words:][:t.words])
		}
		return
	}
	start := seed
	for i, key := range keys[:len(tags)] {
		tags[i] = uint32(mix(start, key) >> 32)
	}
}

// Add sets numbers[i] to the number of the i-th key, adding those that are new.
func (t *Table) Add(numbers []uint32, keys []uint64) {
	t.Reserve(len(numbers))
	t.tagAll(numbers, keys)
	next := uint32(t.count)
	t.count = kernel.AddTags(t.buckets, numbers, t.count)
	t.keys, t.clashes = t.keys[:(t.count+1)*t.words], t.clashes[:0]
	words, stored := t.words, t.Keys()
	for i, number := range numbers {
		switch {
		case number == next && words == 1:
			stored[number] = keys[i]
			next++
		case number == next:
			copy(stored[int(number)*words:], keys[i*words:][:words])
			next++
		case words == 1 && stored[number] == keys[i]:
		case !slices.Equal(stored[int(number)*words:][:words], keys[i*words:][:words]):
			t.clashes = append(t.clashes, uint32(i))
		}
	}
	for _, i := range t.clashes {
		key := keys[int(i)*words:][:words]
		bucket, slot := t.seek(key)
		if bucket.Entries[slot] == 0 {
			t.count++
			t.keys = append(t.keys, key...)
			bucket.Tags[slot], bucket.Entries[slot] = tagOf(key), uint32(t.count)
		}
		numbers[i] = bucket.Entries[slot] - 1
	}
}

// seek returns the slot that holds key, or the free one where it belongs.
func (t *Table) seek(key []uint64) (bucket *kernel.Bucket, slot int) {
	tag := tagOf(key)
	for at := kernel.Home(tag, len(t.buckets)); ; at = (at + 1) % len(t.buckets) {
		bucket = &t.buckets[at]
		for slot, entry := range &bucket.Entries {
			if entry == 0 || bucket.Tags[slot] == tag && slices.Equal(t.key(entry), key) {
				return bucket, slot
			}
		}
	}
}

// Find sets entries[i] to the number of the i-th key plus one, or to 0 if it is absent. It only
// reads the table.
func (t *Table) Find(entries []uint32, keys []uint64) {
	if t.count == 0 {
		clear(entries)
		return
	}
	t.tagAll(entries, keys)
	kernel.FindTags(t.buckets, entries)
	if t.words > 1 {
		for i, entry := range entries {
			if key := keys[i*t.words:][:t.words]; entry != 0 && !slices.Equal(t.key(entry), key) {
				entries[i] = t.findSlowly(key)
			}
		}
		return
	}
	keys = keys[:len(entries)]
	for i := firstClash(entries, keys, t.keys); i < len(entries); i += firstClash(entries[i:], keys[i:], t.keys) {
		entries[i] = t.findSlowly(keys[i : i+1])
	}
}

// firstClash returns the first row whose entry is that of another key, or the number of rows.
func firstClash(entries []uint32, keys, stored []uint64) int {
	keys = keys[:len(entries)]
	for i, entry := range entries {
		// The mask spares a branch on whether the key was found.
		if (stored[entry]^keys[i])&uint64(-int64(entry)>>63) != 0 {
			return i
		}
	}
	return len(entries)
}

func (t *Table) findSlowly(key []uint64) uint32 {
	bucket, slot := t.seek(key)
	return bucket.Entries[slot]
}

// AddNarrow replaces each 32-bit key by its number, adding those that are new.
func (t *Table) AddNarrow(keys []uint32) {
	t.Reserve(len(keys))
	kernel.Scramble(keys, uint32(seed))
	t.count = kernel.AddTags(t.buckets, keys, t.count)
}

// FindNarrow replaces each 32-bit key by its number plus one, or by 0 if it is absent. The table
// must not be empty, and is only read.
func (t *Table) FindNarrow(keys []uint32) {
	kernel.Scramble(keys, uint32(seed))
	kernel.FindTags(t.buckets, keys)
}
