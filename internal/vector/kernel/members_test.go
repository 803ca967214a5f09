package kernel

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func checkKeepMarked[T uint8 | uint16 | uint32](t *testing.T) {
	sameAtEveryLevel(t, func(random *rand.Rand) []uint64 {
		keys, _ := column[T](random, random.IntN(400))
		bitmap, _ := column[uint64](random, 12+random.IntN(1<<random.IntN(8)))
		if random.IntN(4) > 0 {
			for i := range keys {
				keys[i] = T(random.IntN(80 * len(bitmap)))
			}
		}
		if random.IntN(2) == 0 {
			slices.Sort(keys)
		}
		mask, buffer := column[uint64](random, (len(keys)+63)/64)
		KeepMarked(mask, keys, uint32(random.IntN(400)-200), bitmap)
		return buffer
	})
}

func TestKeepMarked(t *testing.T) {
	checkKeepMarked[uint8](t)
	checkKeepMarked[uint16](t)
	checkKeepMarked[uint32](t)
}

func TestBloomKeepsItsKeysAndFewOthers(t *testing.T) {
	sameAtEveryLevel(t, func(random *rand.Rand) []uint64 {
		keys, bloom, mask := make([]uint64, 1+random.IntN(300)), make([]uint64, 64), slices.Repeat([]uint64{^uint64(0)}, 5)
		stride := random.IntN(50)
		for i := range keys {
			keys[i] = uint64(i) << stride
			if word, pattern := BloomBits(keys[i], len(bloom)); i%2 == 0 {
				bloom[word] |= pattern
			}
		}
		KeepInBloom(mask, keys, bloom)
		others := 0
		for i := range keys {
			kept := int(mask[i/64] >> (i % 64) & 1)
			if others += kept * (i % 2); i%2 == 0 && kept == 0 {
				t.Fatalf("key %d is lost", i)
			}
		}
		if others > 10 {
			t.Fatalf("%d other keys of stride 2^%d pass", others, stride)
		}
		return mask
	})
}

func TestDepositUndoesExtract(t *testing.T) {
	sameAtEveryLevel(t, func(random *rand.Rand) []uint64 {
		mask, _ := column[uint64](random, random.IntN(9))
		src, _ := column[uint64](random, len(mask))
		packed, buffer := column[uint64](random, (countBits(mask)+63)/64+SpareMaskWords)
		Extract(packed, src, mask)
		kept := slices.Clone(mask)
		Deposit(kept, packed)
		for i, word := range kept {
			if word != mask[i]&src[i] {
				t.Fatalf("word %d is %x, of %x and %x", i, word, mask[i], src[i])
			}
		}
		return buffer
	})
}
