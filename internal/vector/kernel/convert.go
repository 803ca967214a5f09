package kernel

import "tidemark/internal/vector/kernel/simd"

//go:generate go run -C gen . convert

// Conversions are bound by memory, so AVX-512 gains nothing over AVX2.
const convertGroup = 16

// Widen sets dst[i] to base + src[i].
func Widen[T Unsigned](dst []int64, src []T, base int64) {
	dst = dst[:len(src)]
	if n := wholeGroups(len(src), convertGroup); n > 0 {
		simd.WidenAVX2(&dst[0], address(src), n, widthOf[T](), uint64(base))
		dst, src = dst[n:], src[n:]
	}
	for i, value := range src {
		dst[i] = base + int64(value)
	}
}

// Widen32 sets dst[i] to base + src[i], truncated to 32 bits.
func Widen32[T Unsigned](dst []uint32, src []T, base uint32) {
	dst = dst[:len(src)]
	if n := wholeGroups(len(src), convertGroup); n > 0 && widthOf[T]() <= 4 {
		simd.Widen32AVX2(&dst[0], address(src), n, widthOf[T](), uint64(base))
		dst, src = dst[n:], src[n:]
	}
	for i, value := range src {
		dst[i] = base + uint32(value)
	}
}

// Narrow sets dst[i] to src[i] - base, which must fit T.
func Narrow[T Unsigned](dst []T, src []int64, base int64) {
	dst = dst[:len(src)]
	if n := wholeGroups(len(src), convertGroup); n > 0 && widthOf[T]() <= 4 {
		simd.NarrowAVX2(address(dst), &src[0], n, widthOf[T](), base)
		dst, src = dst[n:], src[n:]
	}
	for i, value := range src {
		dst[i] = T(value - base)
	}
}
