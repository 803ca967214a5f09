package jointable

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"tidemark/internal/exec/hashtable"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

const (
	// A part is crowded if its rows would fill more than crowdedTenths of its buckets. The keys of the
	// others overflow into fewer than partStride parts after their own, so those that far apart can be
	// filled at once.
	crowdedTenths, partStride = 7, 4
)

// seed keeps anyone from choosing keys that collide.
var seed = rand.Uint64()

// hashIndex finds the entries of integers by their tags, which are hashes of 32 bits.
type hashIndex struct {
	buckets []kernel.Bucket
	// words holds each entry's key. It is nil for a narrow range, in which each key has a tag of its own.
	words []uint64
}

func tagOf(word, seed uint64) uint32 {
	high, low := bits.Mul64(word^seed, 0x9e3779b97f4a7c15)
	return uint32((high ^ low) * 0xd6e8feb86659fd93 >> 32)
}

// tagAll sets the tags of Ints, and returns them as words unless their range is narrow.
func tagAll(tags []uint32, keys keyRange, key *vector.Vector, s *scratch) []uint64 {
	if keys.narrow() {
		keys.find(tags, key, s)
		kernel.Scramble(tags, uint32(seed))
		return nil
	}
	words, seed := wordsOf(key.Int64s(&s.ints)), seed
	for i, word := range words[:len(tags)] {
		tags[i] = tagOf(word, seed)
	}
	return words
}

func wordsOf(values []int64) []uint64 { return vector.Cast[uint64](vector.Raw(values)) }

// find replaces each tag by its entry, or by 0. words is what tagAll returned.
func (h *hashIndex) find(tags []uint32, words []uint64) {
	kernel.FindTags(h.buckets, tags)
	for i := h.firstClash(tags, words); i < len(words); i += h.firstClash(tags[i:], words[i:]) {
		bucket, slot := h.seek(words[i])
		tags[i] = bucket.Entries[slot]
	}
}

// firstClash returns the first row whose entry is that of another key, or the number of words.
func (h *hashIndex) firstClash(entries []uint32, words []uint64) int {
	stored := h.words
	for i, entry := range entries[:len(words)] {
		// The mask spares a branch on whether the key was found.
		if (stored[entry]^words[i])&uint64(-int64(entry)>>63) != 0 {
			return i
		}
	}
	return len(words)
}

// seek returns the slot that holds a key, or the free one where it belongs.
func (h *hashIndex) seek(word uint64) (*kernel.Bucket, int) {
	tag := tagOf(word, seed)
	for at := kernel.Home(tag, len(h.buckets)); ; at = (at + 1) % len(h.buckets) {
		bucket := &h.buckets[at]
		for slot, entry := range &bucket.Entries {
			if entry == 0 || bucket.Tags[slot] == tag && h.words[entry] == word {
				return bucket, slot
			}
		}
	}
}

// add replaces each tag by its entry. It gives new keys the entries after last, and returns the last then.
func (h *hashIndex) add(tags []uint32, words []uint64, last int, s *scratch) int {
	s.numbers = kernel.AddTags(h.buckets, tags, last, vector.Resize(s.numbers, len(tags)+1)[:0])
	kernel.Widen32(tags, tags, 1)
	if len(words) > 0 {
		kernel.Gather(h.words[last+1:], words, s.numbers)
	}
	if last += len(s.numbers); len(s.numbers) == len(tags) {
		return last
	}
	for i := h.firstClash(tags, words); i < len(words); i += h.firstClash(tags[i:], words[i:]) {
		bucket, slot := h.seek(words[i])
		if bucket.Entries[slot] == 0 {
			last++
			bucket.Tags[slot], bucket.Entries[slot], h.words[last] = tagOf(words[i], seed), uint32(last), words[i]
		}
		tags[i] = bucket.Entries[slot]
	}
	return last
}

// fillHashed makes the index, sets each row's place to its entry, and returns how many keys differ.
func (c *construction) fillHashed() (distinct int, err error) {
	t, h := c.table, &c.table.hashed
	if h.buckets, err = takeZeros[kernel.Bucket](c.crew, &t.memory, hashtable.BucketsFor(t.rows)); err != nil {
		return 0, err
	}
	var words []uint64
	if !t.packing.narrow() {
		if h.words, err = take[uint64](c.crew, &t.memory, t.rows+1); err != nil {
			return 0, err
		}
		if words, err = take[uint64](c.crew, &c.temporary, t.rows); err != nil {
			return 0, err
		}
	}
	err = c.fillPlaces(func(chunk int, tags []uint32, s *scratch) {
		if own := tagAll(tags, t.packing.keyRange, c.packedKey(chunk, s), s); own != nil {
			copy(words[c.firstRows[chunk]:], own)
		}
	})
	if err != nil {
		return 0, err
	}
	return c.addByParts(words)
}

// addByParts adds the tags in places. Buckets are in the order of their tags, so each part has its own.
func (c *construction) addByParts(words []uint64) (int, error) {
	parts, err := c.splitPlaces(math.MaxUint32)
	if err != nil {
		return 0, err
	}
	tags, err := spread(parts, &c.temporary, c.places)
	if err == nil && words != nil {
		words, err = spread(parts, &c.temporary, words)
	}
	if err != nil {
		return 0, err
	}
	distinct, err := c.fillParts(parts.bounds, func(part int, step func() error) (int, error) {
		first, end := parts.bounds[part], parts.bounds[part+1]
		last, s := first, scratches.Get().(*scratch)
		defer scratches.Put(s)
		err := inPieces(first, end, vector.BatchRows, step, func(from, to int) {
			last = c.table.hashed.add(tags[from:to], words[min(from, len(words)):min(to, len(words))], last, s)
		})
		return last - first, err
	})
	if err != nil {
		return 0, err
	}
	return distinct, parts.collect(tags)
}

// fillParts has fill put each part of the rows into its buckets, and adds up the keys that it reports.
func (c *construction) fillParts(bounds []int, fill func(part int, step func() error) (keys int, err error)) (int, error) {
	var distinct atomic.Int64
	for _, round := range rounds(bounds, hashtable.BucketsFor(c.rows)) {
		err := c.crew.run(len(round), func(task int, step func() error) error {
			keys, err := fill(round[task], step)
			distinct.Add(int64(keys))
			return err
		})
		if err != nil {
			return 0, err
		}
	}
	return int(distinct.Load()), nil
}

// rounds lists groups of parts that can be filled at once.
func rounds(bounds []int, buckets int) [][]int {
	parts := len(bounds) - 1
	rounds, slots := make([][]int, partStride), (buckets/parts-2)*kernel.BucketSlots
	for part := range parts {
		if 10*(bounds[part+1]-bounds[part]) > crowdedTenths*slots {
			rounds = append(rounds, []int{part})
		} else {
			rounds[part%partStride] = append(rounds[part%partStride], part)
		}
	}
	return slices.DeleteFunc(rounds, func(round []int) bool { return len(round) == 0 })
}
