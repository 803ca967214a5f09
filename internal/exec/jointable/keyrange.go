package jointable

import (
	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// keyRange gives the integers from least to greatest places from 1, which fit 32 bits. Place 0
// stands for all other integers.
type keyRange struct{ least, greatest int64 }

// places returns how many there are, with place 0.
func (r keyRange) places() int { return int(r.greatest-r.least) + 2 }

// place sets dst to the place of each of Ints. That of a value outside the range is unspecified.
func (r keyRange) place(dst []uint32, key *vector.Vector) {
	switch shift := uint32(key.Min - r.least + 1); key.Width {
	case 0:
		fillWith(dst, shift)
	case 1:
		kernel.Widen32(dst, vector.As[uint8](key), shift)
	case 2:
		kernel.Widen32(dst, vector.As[uint16](key), shift)
	case 4:
		kernel.Widen32(dst, vector.As[uint32](key), shift)
	default:
		kernel.Narrow(dst, vector.As[int64](key), r.least-1)
	}
}

// find sets dst to the place of each of Ints or Wides, and reports whether the bounds prove that
// all are in the range.
func (r keyRange) find(dst []uint32, key *vector.Vector, scratch *vector.Mask) (allInRange bool) {
	if key.Layout == vector.Wides {
		for row, wide := range vector.As[types.Int128](key) {
			dst[row] = 0
			if value, fits := wide.Int64(); fits && value >= r.least && value <= r.greatest {
				dst[row] = uint32(value-r.least) + 1
			}
		}
		return false
	}
	r.place(dst, key)
	if key.Min >= r.least && key.Max <= r.greatest {
		return true
	}
	*scratch = scratch.Within(key, r.least, r.greatest)
	kernel.Keep(dst, *scratch)
	return false
}
