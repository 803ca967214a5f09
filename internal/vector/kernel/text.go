package kernel

import (
	"encoding/binary"

	"tidemark/internal/vector/kernel/simd"
)

//go:generate go run -C gen . text

// MatchBytes sets bit i of dst to whether src[i] is a or b. It overwrites ceil(len(src)/64) words
// and leaves the bits past len(src) clear.
func MatchBytes(dst []uint64, src []byte, a, b byte) {
	if n := wholeGroups(len(src), 64); n > 0 {
		_ = dst[n/64-1]
		simd.MatchBytesAVX2(&dst[0], &src[0], n, uint64(a), uint64(b))
		dst, src = dst[n/64:], src[n:]
	}
	for word := 0; len(src) > 0; word++ {
		var group [64]byte
		n := copy(group[:], src)
		var found uint64
		for at := 0; at < len(group); at += 8 {
			found |= matchEight(binary.LittleEndian.Uint64(group[at:]), a, b) << at
		}
		dst[word] = found & (1<<n - 1)
		src = src[n:]
	}
}

// matchEight returns a bit for each byte of text that is a or b.
func matchEight(text uint64, a, b byte) uint64 {
	const (
		each   = 0x0101010101010101
		low    = 0x7f * each
		gather = 0x0002040810204081 // moves the top bit of every byte into the last byte
	)
	x, y := text^uint64(a)*each, text^uint64(b)*each
	differs := (x&low + low | x) & (y&low + low | y)
	return ^(differs | low) * gather >> 56
}
