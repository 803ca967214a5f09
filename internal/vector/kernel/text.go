package kernel

import (
	"encoding/binary"

	"tidemark/internal/vector/kernel/simd"
)

//go:generate go run -C gen . text

// MatchBytes sets bit i of dst to whether src[i] is a or b. It overwrites ceil(len(src)/64) words
// and leaves the bits past len(src) clear.
func MatchBytes(dst []uint64, src []byte, a, b byte) { MatchBytesOrLess(dst, src, a, b, 0) }

// MatchBytesOrLess is MatchBytes that also finds the bytes less than below, which is at most 128.
func MatchBytesOrLess(dst []uint64, src []byte, a, b, below byte) {
	if n := wholeGroups(len(src), 64); n > 0 {
		_ = dst[n/64-1]
		simd.MatchBytesAVX2(&dst[0], &src[0], n, uint64(a), uint64(b), uint64(below))
		dst, src = dst[n/64:], src[n:]
	}
	for word := 0; len(src) > 0; word++ {
		var group [64]byte
		n := copy(group[:], src)
		var found uint64
		for at := 0; at < len(group); at += 8 {
			found |= matchEight(binary.LittleEndian.Uint64(group[at:]), a, b, below) << at
		}
		dst[word] = found & (1<<n - 1)
		src = src[n:]
	}
}

// matchEight returns a bit for each byte of text that is a or b, or is less than below.
func matchEight(text uint64, a, b, below byte) uint64 {
	const (
		each   = 0x0101010101010101
		low    = 0x7f * each
		gather = 0x0002040810204081 // moves the top bit of every byte into the last byte
	)
	x, y := text^uint64(a)*each, text^uint64(b)*each
	differs := (x&low + low | x) & (y&low + low | y) & (text&low + uint64(0x80-below)*each | text)
	return ^(differs | low) * gather >> 56
}

// StringSlack is the room that GatherStrings may overwrite after the last string.
const StringSlack = 128

// GatherStrings copies src[offsets[row]:offsets[row+1]], for each of rows, to dst from a position on,
// and sets ends to where each ends there. The rows must be in range.
func GatherStrings(dst []byte, ends []uint32, at int, src []byte, offsets, rows []uint32) {
	const (
		ahead = 12
		word  = 32 // a short string is copied as one fixed-size word, which is inlined
		// In less text, too many strings are near its end.
		minBytes = 32 * StringSlack
	)
	ends = ends[:len(rows)]
	for i := 0; i < len(rows); i++ {
		if n := wholeGroups(len(rows)-i-ahead, 1); n > 0 && len(src) >= minBytes {
			if done := simd.GatherStringsAVX2(&dst[0], &ends[i], at, &src[0], len(src)-StringSlack, &offsets[0], &rows[i], n); done > 0 {
				i += done
				at = int(ends[i-1])
			}
		}
		from, to := int(offsets[rows[i]]), int(offsets[rows[i]+1])
		if to-from <= word && from+word <= len(src) {
			moved := [word]byte(src[from:])
			*(*[word]byte)(dst[at:]) = moved
		} else {
			copy(dst[at:], src[from:to])
		}
		at += to - from
		ends[i] = uint32(at)
	}
}
