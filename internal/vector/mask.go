package vector

import (
	"iter"
	"math/bits"

	"tidemark/internal/vector/kernel"
)

// Mask is one bit per row. The bits past the last row are always clear.
type Mask []uint64

// MaskWords returns the length of a mask of n rows.
func MaskWords(n int) int { return (n + 63) >> 6 }

// NewMask returns a mask of n clear bits.
func NewMask(n int) Mask { return make(Mask, MaskWords(n)) }

// Resize returns a slice of length n with unspecified contents, in buf's memory if it has room.
func Resize[S ~[]T, T any](buf S, n int) S {
	if buf == nil || cap(buf) < n {
		return make(S, n)
	}
	return buf[:n]
}

// Cleared returns a mask of n clear bits, in m's memory if it has room.
func (m Mask) Cleared(n int) Mask {
	m = Resize(m, MaskWords(n))
	clear(m)
	return m
}

// Filled returns a mask of n set bits, in m's memory if it has room.
func (m Mask) Filled(n int) Mask {
	m = Resize(m, MaskWords(n))
	for i := range m {
		m[i] = ^uint64(0)
	}
	m.trim(n)
	return m
}

// CopyOfLive returns a copy of live, where nil stands for all n rows, in m's memory if it has room.
func (m Mask) CopyOfLive(live Mask, n int) Mask {
	if live == nil {
		return m.Filled(n)
	}
	m = Resize(m, len(live))
	copy(m, live)
	return m
}

func (m Mask) trim(n int) {
	if n&63 != 0 {
		m[len(m)-1] &= 1<<(n&63) - 1
	}
}

// Has reports whether bit i is set.
func (m Mask) Has(i int) bool { return m[i>>6]>>(i&63)&1 != 0 }

// Set sets bit i.
func (m Mask) Set(i int) { m[i>>6] |= 1 << (i & 63) }

// SetAll sets the listed bits.
func (m Mask) SetAll(positions []uint32) {
	for _, i := range positions {
		m[i>>6] |= 1 << (i & 63)
	}
}

// SetRange sets the bits from..to.
func (m Mask) SetRange(from, to int) {
	for from < to {
		n := min(to-from, 64-from&63)
		m[from>>6] |= ^uint64(0) >> (64 - n) << (from & 63)
		from += n
	}
}

// Unset clears bit i.
func (m Mask) Unset(i int) { m[i>>6] &^= 1 << (i & 63) }

// And keeps the bits that are also set in other.
func (m Mask) And(other Mask) {
	for i, word := range other {
		m[i] &= word
	}
}

// Or adds the bits of other.
func (m Mask) Or(other Mask) {
	for i, word := range other {
		m[i] |= word
	}
}

// AndNot clears the bits of other.
func (m Mask) AndNot(other Mask) {
	for i, word := range other {
		m[i] &^= word
	}
}

// Invert flips each of the mask's n bits.
func (m Mask) Invert(n int) {
	for i, word := range m {
		m[i] = ^word
	}
	m.trim(n)
}

// Count returns the number of set bits.
func (m Mask) Count() int { return kernel.CountBits(m) }

// Any reports whether some bit is set.
func (m Mask) Any() bool {
	for _, word := range m {
		if word != 0 {
			return true
		}
	}
	return false
}

// Rows returns the positions of the set bits, in buf's memory if it has room.
func (m Mask) Rows(buf []uint32) []uint32 {
	buf = Resize(buf, m.Count())
	kernel.SetBits(buf, m)
	return buf
}

// All iterates over the positions of the set bits.
func (m Mask) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range m {
			for ; word != 0; word &= word - 1 {
				if !yield(i<<6 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// Slice returns the bits from..to of src as a mask of their own, in m's memory if it has room.
func (m Mask) Slice(src Mask, from, to int) Mask {
	m = Resize(m, MaskWords(to-from))
	src, shift := src[from>>6:], from&63
	if shift == 0 {
		copy(m, src)
		m.trim(to - from)
		return m
	}
	for i := range m {
		m[i] = src[i] >> shift
		if i+1 < len(src) {
			m[i] |= src[i+1] << (64 - shift)
		}
	}
	m.trim(to - from)
	return m
}

// Within marks the rows of Ints that lie from least to greatest, in m's memory if it has room.
func (m Mask) Within(v *Vector, least, greatest int64) Mask {
	least, greatest = max(least, v.Min), min(greatest, v.Max)
	switch {
	case least > greatest:
		return m.Cleared(v.Len)
	case least == v.Min && greatest == v.Max:
		return m.Filled(v.Len)
	}
	m = Resize(m, MaskWords(v.Len))
	low, high := least-v.Base(), greatest-v.Base()
	switch v.Width {
	case 1:
		kernel.Between(m, As[uint8](v), uint8(low), uint8(high))
	case 2:
		kernel.Between(m, As[uint16](v), uint16(low), uint16(high))
	case 4:
		kernel.Between(m, As[uint32](v), uint32(low), uint32(high))
	default:
		kernel.Between(m, As[uint64](v), uint64(low), uint64(high))
	}
	return m
}
