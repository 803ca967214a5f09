package kernel

import "tidemark/internal/vector/kernel/simd"

//go:generate go run -C gen . tags

// BucketSlots is how many slots fill a cache line.
const BucketSlots = 8

// Bucket is part of a hash table of 32-bit tags. Its slots fill in order, an entry of 0 marks a
// free one, and a full bucket overflows into the next. A table always has a free slot.
type Bucket struct {
	Tags, Entries [BucketSlots]uint32
}

// Home returns the bucket at which the search for a tag starts. It ascends with the tag.
func Home(tag uint32, buckets int) int { return int(uint64(tag) * uint64(buckets) >> 32) }

// seekTag returns the first slot that holds tag, or else the free one where it belongs.
func seekTag(buckets []Bucket, tag uint32) (bucket *Bucket, slot int) {
	for at := Home(tag, len(buckets)); ; at = (at + 1) % len(buckets) {
		bucket = &buckets[at]
		for slot, entry := range &bucket.Entries {
			if entry == 0 || bucket.Tags[slot] == tag {
				return bucket, slot
			}
		}
	}
}

// lookahead is how many tags past the current one assembly reads, to prefetch their buckets.
const lookahead = 32

// FindTags replaces each tag by the entry of the first slot that holds it, or by 0.
func FindTags(buckets []Bucket, tags []uint32) {
	if n := wholeGroups(len(tags)-lookahead, 1); n > 0 {
		simd.FindTagsAVX2(&buckets[0].Tags[0], len(buckets), &tags[0], n, lookahead)
		tags = tags[n:]
	}
	for i, tag := range tags {
		bucket, slot := seekTag(buckets, tag)
		tags[i] = bucket.Entries[slot]
	}
}

// AddTags replaces each tag by its entry minus one. A tag that the table lacks is added with the
// entry count+1, and its position is appended to fresh, which must be empty and have room for one
// more than all. The table must have room for all.
func AddTags(buckets []Bucket, tags []uint32, count int, fresh []uint32) []uint32 {
	done := wholeGroups(len(tags)-lookahead, 1)
	if done > 0 {
		fresh = fresh[:len(tags)+1]
		fresh = fresh[:simd.AddTagsAVX2(&buckets[0].Tags[0], len(buckets), &tags[0], done, lookahead, count, &fresh[0])-count]
	}
	for i := done; i < len(tags); i++ {
		bucket, slot := seekTag(buckets, tags[i])
		if bucket.Entries[slot] == 0 {
			fresh = append(fresh, uint32(i))
			bucket.Tags[slot], bucket.Entries[slot] = tags[i], uint32(count+len(fresh))
		}
		tags[i] = bucket.Entries[slot] - 1
	}
	return fresh
}

// Scramble replaces each value by a hash of it. Different values stay different.
func Scramble(values []uint32, seed uint32) {
	const first, second = 0x9e3779b1, 0x85ebca6b // odd, so that multiplying loses nothing
	if n := wholeGroups(len(values), 8); n > 0 {
		simd.ScrambleAVX2(&values[0], n, uint64(seed), first, second)
		values = values[n:]
	}
	for i, value := range values {
		value = (value ^ seed) * first
		values[i] = (value ^ value>>16) * second
	}
}
