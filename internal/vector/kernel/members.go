package kernel

import (
	"math"
	"math/bits"

	"tidemark/internal/vector/kernel/simd"
)

//go:generate go run -C gen . members

// MinMarkWords is the least length of a bitmap with which KeepMarked is fast.
const MinMarkWords = 16

// KeepMarked clears bit i of mask unless bitmap has the bit keys[i] + shift, which wraps at 32 bits
// and may lie beyond the bitmap. It is fastest if the bitmap is small or the keys ascend.
func KeepMarked[T uint8 | uint16 | uint32](mask []uint64, keys []T, shift uint32, bitmap []uint64) {
	mask = mask[:(len(keys)+63)/64]
	n := wholeGroups(len(keys), 64)
	switch last := min(64*uint64(len(bitmap))-1, math.MaxUint32); {
	case n == 0 || len(bitmap) < MinMarkWords:
		n = 0
	case CurrentLevel() == AVX512:
		simd.KeepMarkedAVX512(&mask[0], address(keys), n, widthOf[T](), uint64(shift), &bitmap[0], last)
	default:
		simd.KeepMarkedAVX2(&mask[0], address(keys), n, widthOf[T](), uint64(shift), &bitmap[0], last)
	}
	for ; n < len(keys); n += 64 {
		var found uint64
		for i, key := range keys[n:min(n+64, len(keys))] {
			if place := uint32(key) + shift; int(place>>6) < len(bitmap) {
				found |= bitmap[place>>6] >> (place & 63) & 1 << (i & 63)
			}
		}
		mask[n/64] &= found
	}
}

// Rank sets dst[i] to the number of bits of bitmap up to and with bit places[i]. before counts the
// bits that precede each word. dst may be places.
func Rank(dst, places []uint32, bitmap []uint64, before []uint32) {
	dst, before = dst[:len(places)], before[:len(bitmap)]
	for i, place := range places {
		dst[i] = before[place>>6] + uint32(bits.OnesCount64(bitmap[place>>6]<<(^place&63)))
	}
}

const bloomFactor = 0x9e3779b97f4a7c15

// BloomBits returns the three bits that stand for a key in a Bloom filter of the given words, which
// are fewer than 2^32, and the word that holds them.
func BloomBits(key uint64, words int) (word int, pattern uint64) {
	hash := key * bloomFactor
	hash = (hash ^ hash>>32) * bloomFactor
	return int(hash >> 32 * uint64(words) >> 32), 1<<(hash>>14&63) | 1<<(hash>>20&63) | 1<<(hash>>26&63)
}

// KeepInBloom clears bit i of mask unless the Bloom filter has the BloomBits of keys[i].
func KeepInBloom(mask, keys, bloom []uint64) {
	mask, done := mask[:(len(keys)+63)/64], 0
	if CurrentLevel() == AVX512 && len(keys) >= 8 {
		done = wholeGroups(len(keys), 8)
		simd.KeepInBloomAVX512(&mask[0], &keys[0], done, &bloom[0], len(bloom), bloomFactor)
	}
	for i := done; i < len(keys); i++ {
		word, pattern := BloomBits(keys[i], len(bloom))
		missing := pattern &^ bloom[word]
		mask[i>>6] &^= (missing | -missing) >> 63 << (i & 63)
	}
}

// SpareMaskWords is how much longer than its bits need the packed mask of Deposit and Extract must be.
const SpareMaskWords = 2

// Deposit keeps the i-th of mask's set bits only if bit i of packed is set.
func Deposit(mask, packed []uint64) {
	if wholeGroups(len(mask), 1) > 0 {
		_ = packed[countBits(mask)/64+1]
		simd.Deposit(&mask[0], len(mask), &packed[0])
		return
	}
	taken := 0
	for i, word := range mask {
		for ; word != 0; word &= word - 1 {
			mask[i] &^= word & -word & (packed[taken>>6]>>(taken&63)&1 - 1)
			taken++
		}
	}
}

// Extract overwrites packed with those bits of src that are set in mask.
func Extract(packed, src, mask []uint64) {
	clear(packed)
	src = src[:len(mask)]
	if wholeGroups(len(mask), 1) > 0 {
		_ = packed[countBits(mask)/64+1]
		simd.Extract(&packed[0], &src[0], &mask[0], len(mask))
		return
	}
	filled := 0
	for i, word := range mask {
		for ; word != 0; word &= word - 1 {
			packed[filled>>6] |= src[i] >> bits.TrailingZeros64(word) & 1 << (filled & 63)
			filled++
		}
	}
}

func countBits(mask []uint64) (count int) {
	for _, word := range mask {
		count += bits.OnesCount64(word)
	}
	return count
}
