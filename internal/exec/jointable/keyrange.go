package jointable

import (
	"math"
	"math/bits"

	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// keyRange is the integers from least to greatest. If it is narrow they have places from 1, which
// fit 32 bits, and place 0 stands for all other integers.
type keyRange struct{ least, greatest int64 }

func (r keyRange) span() uint64 { return uint64(r.greatest - r.least) }

func (r keyRange) narrow() bool { return r.span() < math.MaxUint32-2 }

// places returns how many there are, with place 0.
func (r keyRange) places() int { return int(r.span()) + 2 }

func (r keyRange) covers(key *vector.Vector) bool { return key.Min >= r.least && key.Max <= r.greatest }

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

// find sets dst to the place of each of Ints.
func (r keyRange) find(dst []uint32, key *vector.Vector, s *scratch) {
	if r.place(dst, key); !r.covers(key) {
		s.mask = s.mask.Within(key, r.least, r.greatest)
		kernel.Keep(dst, s.mask)
	}
}

// keepWithin takes out of rows those of Ints that lie outside the range.
func (r keyRange) keepWithin(rows vector.Mask, key *vector.Vector, s *scratch) {
	if !r.covers(key) {
		s.mask = s.mask.Within(key, r.least, r.greatest)
		rows.And(s.mask)
	}
}

// keepMarked takes out of rows those of Ints whose place is not marked.
func (r keyRange) keepMarked(rows vector.Mask, key *vector.Vector, marks vector.Mask, s *scratch) {
	all := keyRange{min(key.Min, r.least), max(key.Max, r.greatest)}
	switch {
	case key.Max < r.least || key.Min > r.greatest:
		clear(rows)
	case key.Width <= 4 && all.narrow(): // no value wraps onto the place of another
		rows.KeepMarked(key, uint32(key.Min-r.least+1), marks)
	default:
		s.numbers = vector.Resize(s.numbers, key.Len)
		r.find(s.numbers, key, s)
		kernel.KeepMarked(rows, s.numbers, 0, marks)
	}
}

// packing makes one integer of a row's integer keys, by giving each the range that it has in the
// build side. A single key stays as it is.
type packing struct {
	keyRange
	parts []packedKey
}

type packedKey struct {
	keyRange
	stride int64
}

// add takes in one more key, and reports whether all still fit 63 bits.
func (p *packing) add(key keyRange) bool {
	if p.parts = append(p.parts, packedKey{key, 1}); len(p.parts) == 1 {
		p.keyRange = key
		return true
	}
	if max(p.span(), key.span()) >= math.MaxInt64 {
		return false
	}
	over, values := bits.Mul64(p.span()+1, key.span()+1)
	// The key with more values leads, as rows more likely come in its order.
	if last := len(p.parts) - 1; key.span() > p.span() {
		p.parts[last].stride = int64(p.span() + 1)
	} else {
		for i := range last {
			p.parts[i].stride *= int64(key.span() + 1)
		}
	}
	p.keyRange = keyRange{0, int64(values - 1)}
	return over == 0 && values <= math.MaxInt64
}

// pack returns Ints. It takes out of rows those with a key outside its range, whose values are then
// unspecified. rows may be nil if there are none.
func (p *packing) pack(rows vector.Mask, keys []*vector.Vector, s *scratch) *vector.Vector {
	if len(keys) == 1 && keys[0].Layout == vector.Ints {
		return keys[0]
	}
	packed, start := s.packed.ResetInt64s(keys[0].Len), p.least
	for _, part := range p.parts {
		start -= part.least * part.stride
	}
	for i, key := range keys {
		values, stride := p.parts[i].values(rows, key, s)[:len(packed)], p.parts[i].stride
		if i == 0 {
			for row, value := range values {
				packed[row] = start + value*stride
			}
			continue
		}
		for row, value := range values {
			packed[row] += value * stride
		}
	}
	return &s.packed
}

// values returns Ints or Wides in 64 bits, and takes out of rows those outside the range.
func (r keyRange) values(rows vector.Mask, key *vector.Vector, s *scratch) []int64 {
	if key.Layout == vector.Ints {
		r.keepWithin(rows, key, s)
		return key.Int64s(&s.ints)
	}
	s.ints = vector.Resize(s.ints, key.Len)
	for row, wide := range vector.As[types.Int128](key) {
		value, fits := wide.Int64()
		if s.ints[row] = value; !fits || value < r.least || value > r.greatest {
			rows.Unset(row)
		}
	}
	return s.ints
}

func fillWith[T any](dst []T, value T) {
	for i := range dst {
		dst[i] = value
	}
}
