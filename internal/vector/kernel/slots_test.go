package kernel

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func checkSlotWidth[T Unsigned](t *testing.T) {
	t.Run("AddScaled", func(t *testing.T) {
		sameAtEveryLevel(t, func(random *rand.Rand) []uint16 {
			digits, _ := column[T](random, random.IntN(100))
			slots, buffer := column[uint16](random, len(digits))
			AddScaled(slots, digits, edgy[uint16](random))
			return buffer
		})
	})
	t.Run("SumMasked", func(t *testing.T) {
		sameAtEveryLevel(t, func(random *rand.Rand) uint64 {
			values, _ := column[T](random, random.IntN(300))
			mask, _ := randomMask(random, (len(values)+63)/64, 0.5)
			return SumMasked(values, mask)
		})
	})
	t.Run("Tally", func(t *testing.T) {
		random, banks := rand.New(rand.NewPCG(1, 2)), new(Banks)
		for _, slots := range []int{1, 3, bankedSlots, bankedSlots + 1, MaxSlots} {
			values, _ := column[T](random, 500+random.IntN(8))
			slotOf, sums, counts := make([]uint16, len(values)), make([]uint64, slots), make([]uint64, slots)
			for i, value := range values {
				slotOf[i] = uint16(random.IntN(slots))
				sums[slotOf[i]] += uint64(value) + 5
				counts[slotOf[i]] += 5
			}
			if !slices.Equal(Tally(banks, slots, slotOf, values, 5), sums) {
				t.Errorf("wrong sums in %d slots", slots)
			}
			if !slices.Equal(Count(banks, slots, slotOf, 5), counts) {
				t.Errorf("wrong counts in %d slots", slots)
			}
		}
	})
}

func TestSlotKernels(t *testing.T) {
	t.Run("1", checkSlotWidth[uint8])
	t.Run("2", checkSlotWidth[uint16])
	t.Run("4", checkSlotWidth[uint32])
	t.Run("8", checkSlotWidth[uint64])
}

func keepTrial[T uint16 | uint32](random *rand.Rand) []T {
	values, buffer := column[T](random, random.IntN(300))
	mask, _ := randomMask(random, (len(values)+63)/64, 0.5)
	Keep(values, mask)
	return buffer
}

func TestKeep(t *testing.T) {
	sameAtEveryLevel(t, keepTrial[uint16])
	sameAtEveryLevel(t, keepTrial[uint32])
}

func TestGatherBits(t *testing.T) {
	sameAtEveryLevel(t, func(random *rand.Rand) []uint64 {
		src, _ := randomMask(random, 4, 0.5)
		rows := make([]uint32, random.IntN(200))
		for i := range rows {
			rows[i] = random.Uint32N(256)
		}
		dst, buffer := column[uint64](random, (len(rows)+63)/64)
		GatherBits(dst, src, rows)
		return buffer
	})
}

func TestScramble(t *testing.T) {
	sameAtEveryLevel(t, func(random *rand.Rand) []uint32 {
		values, buffer := column[uint32](random, random.IntN(100))
		Scramble(values, random.Uint32())
		return buffer
	})
}

// The edgy tags crowd the first and last buckets, so that searches overflow and wrap around.
func TestTags(t *testing.T) {
	type outcome struct {
		Buckets      []Bucket
		Added, Found []uint32
	}
	sameAtEveryLevel(t, func(random *rand.Rand) outcome {
		added, addedBuffer := column[uint32](random, random.IntN(200))
		sought, soughtBuffer := column[uint32](random, len(added)+random.IntN(100))
		copy(sought, added)
		buckets := make([]Bucket, len(added)/BucketSlots+1)
		distinct := len(slices.Compact(slices.Sorted(slices.Values(added))))
		fresh := AddTags(buckets, added, 0, make([]uint32, 0, len(added)+1))
		if len(fresh) != distinct {
			t.Fatalf("added %d tags of %d", len(fresh), distinct)
		}
		for number, row := range fresh {
			if first := slices.Index(added, uint32(number)); first != int(row) {
				t.Fatalf("number %d is first in row %d, not %d", number, first, row)
			}
		}
		FindTags(buckets, sought)
		for i, number := range added {
			if sought[i] != number+1 {
				t.Fatalf("tag %d was added as %d and found as %d", i, number, sought[i])
			}
		}
		return outcome{buckets, addedBuffer, soughtBuffer}
	})
}
