// Package itoa writes the decimal digits of integers, eight at a time.
package itoa

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

const (
	wordDigits = 8
	wordLimit  = 100_000_000
	zeroDigits = 0x3030303030303030
)

// digitsOf returns the eight digits of v, which is below wordLimit, one in each byte and the first in the
// lowest. Each step halves every lane at once, by multiplying with a reciprocal.
func digitsOf(v uint64) uint64 {
	fours := v/10000 | v%10000<<32
	high := fours * 10486 >> 20 & 0x0000007f0000007f
	twos := high | (fours-100*high)<<16
	high = twos * 103 >> 10 & 0x000f000f000f000f
	return high | (twos-10*high)<<8
}

// appendLast appends the last n of eight digits.
func appendLast(dst []byte, digits uint64, n int) []byte {
	at := len(dst)
	dst = slices.Grow(dst, wordDigits)
	binary.LittleEndian.PutUint64(dst[at:at+wordDigits], (digits|zeroDigits)>>(-8*n&63))
	return dst[:at+n]
}

// AppendUint appends the decimal digits of v. It may overwrite spare capacity beyond them.
func AppendUint(dst []byte, v uint64) []byte {
	if v >= wordLimit {
		return appendLast(AppendUint(dst, v/wordLimit), digitsOf(v%wordLimit), wordDigits)
	}
	digits := digitsOf(v)
	return appendLast(dst, digits, wordDigits-bits.TrailingZeros64(digits|1<<63)/8)
}

// AppendInt is AppendUint for a signed number.
func AppendInt(dst []byte, v int64) []byte {
	if v < 0 {
		return AppendUint(append(dst, '-'), -uint64(v))
	}
	return AppendUint(dst, uint64(v))
}

// AppendPadded appends exactly the last width digits of v.
func AppendPadded(dst []byte, v uint64, width int) []byte {
	if width > wordDigits {
		dst, width = AppendPadded(dst, v/wordLimit, width-wordDigits), wordDigits
	}
	return appendLast(dst, digitsOf(v%wordLimit), width)
}
