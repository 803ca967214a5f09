package kernel

import (
	"math"

	"tidemark/internal/vector/kernel/simd"
)

//go:generate go run -C gen . compare

// Between sets bit i of dst to whether src[i]-lo <= hi-lo in wrapping arithmetic, which is
// lo <= src[i] <= hi, also for signed values cast to uint64. It overwrites ceil(len(src)/64)
// words and leaves the bits past len(src) clear.
func Between[T Unsigned](dst []uint64, src []T, lo, hi T) {
	span := hi - lo
	if n := wholeGroups(len(src), 64); n > 0 {
		_ = dst[n/64-1]
		if CurrentLevel() == AVX512 {
			simd.BetweenAVX512(&dst[0], address(src), n, widthOf[T](), uint64(lo), uint64(span))
		} else {
			simd.BetweenAVX2(&dst[0], address(src), n, widthOf[T](), uint64(lo), uint64(span))
		}
		dst, src = dst[n/64:], src[n:]
	}
	for word := 0; len(src) > 0; word++ {
		chunk := src[:min(64, len(src))]
		var found uint64
		for i, value := range chunk {
			var bit uint64
			if value-lo <= span {
				bit = 1
			}
			found |= bit << (i & 63)
		}
		dst[word] = found
		src = src[len(chunk):]
	}
}

// MinMax returns the least and greatest of src, which must not be empty.
func MinMax(src []int64) (least, greatest int64) {
	least, greatest = math.MaxInt64, math.MinInt64
	if n := wholeGroups(len(src), 32); n > 0 {
		if CurrentLevel() == AVX512 {
			least, greatest = simd.MinMaxAVX512(&src[0], n)
		} else {
			least, greatest = simd.MinMaxAVX2(&src[0], n)
		}
		src = src[n:]
	}
	for _, value := range src {
		least, greatest = min(least, value), max(greatest, value)
	}
	return least, greatest
}
