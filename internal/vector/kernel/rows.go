package kernel

import (
	"math/bits"

	"tidemark/internal/vector/kernel/simd"
)

//go:generate go run -C gen . rows

// Gather sets dst[i] to src[rows[i]]. It panics if a row is out of range. The processors'
// own gather instructions are barely faster than this loop, even without that check.
func Gather[T Unsigned](dst, src []T, rows []uint32) {
	dst = dst[:len(rows)]
	for i, row := range rows {
		dst[i] = src[row]
	}
}

// CountBits returns the number of set bits. Go's own loop asks at each word whether the processor can count.
func CountBits(mask []uint64) (count int) {
	if n := wholeGroups(len(mask), 4); n > 0 {
		count, mask = simd.CountBits(&mask[0], n), mask[n:]
	}
	for _, word := range mask {
		count += bits.OnesCount64(word)
	}
	return count
}

// SetBits writes the positions of mask's set bits to dst, ascending, and returns their count.
// dst must have room for all of them, and is scratch space past them.
func SetBits(dst []uint32, mask []uint64) int {
	words, count := 0, 0
	if len(dst) >= 64 {
		switch CurrentLevel() {
		case AVX512:
			words, count = simd.SetBitsAVX512(dst, mask)
		case AVX2:
			words, count = simd.SetBitsAVX2(dst, mask)
		}
	}
	for i := words; i < len(mask); i++ {
		for word := mask[i]; word != 0; word &= word - 1 {
			dst[count] = uint32(i<<6 + bits.TrailingZeros64(word))
			count++
		}
	}
	return count
}

// Compress copies the values whose bit is set to the start of dst, and returns their count. dst may
// be src, is as long, and is scratch space past them.
func Compress[T Unsigned](dst, src []T, mask []uint64) int {
	dst, mask = dst[:len(src)], mask[:(len(src)+63)/64]
	done, count := 0, 0
	if CompressIsCheap() && len(src) >= 64 {
		done = wholeGroups(len(src), 64)
		count = simd.CompressAVX512(address(dst), address(src), &mask[0], done, widthOf[T]())
	}
	for i := done / 64; i < len(mask); i++ {
		for word := mask[i]; word != 0; word &= word - 1 {
			dst[count] = src[i<<6+bits.TrailingZeros64(word)]
			count++
		}
	}
	return count
}

// CompressIsCheap reports whether Compress runs about as fast as a copy.
func CompressIsCheap() bool { return CurrentLevel() == AVX512 }

// Prefetch hints that table[row] will soon be read, for each of rows. It is only a hint: a row out
// of range is harmless. It serves best with 16 to 32 rows, issued that far ahead of their use.
func Prefetch[T any](table []T, rows []uint32) {
	if n := wholeGroups(len(rows), 1); n > 0 {
		simd.Prefetch(address(table), widthOf[T](), &rows[0], n)
	}
}

// PrefetchStrings hints that each of a few strings will soon be read. It takes their first and last lines.
func PrefetchStrings(strings [][]byte) {
	if n := wholeGroups(len(strings), 1); n > 0 {
		simd.PrefetchStrings(address(strings), n)
	}
}
