package vector

import "tidemark/internal/vector/kernel"

// streamRatio is the most rows that a vector may have for each chosen one if reading all of it in
// order is to cost less than fetching the chosen ones.
const streamRatio = 20

// Selector copies the rows that a mask marks out of vectors, each in the way that costs least.
type Selector struct {
	chosen Mask
	count  int
	rows   []uint32
	listed bool
}

// Choose sets the rows, and returns how many they are. The mask must not change while they are in use.
func (s *Selector) Choose(rows Mask) int {
	s.chosen, s.count, s.listed = rows, rows.Count(), false
	return s.count
}

// Rows lists the chosen rows.
func (s *Selector) Rows() []uint32 {
	if !s.listed {
		s.rows, s.listed = Resize(s.rows, s.count+64), true // with room for the kernel's whole stores
		s.rows = s.rows[:kernel.SetBits(s.rows, s.chosen)]
	}
	return s.rows
}

func (s *Selector) streams(src *Vector) bool {
	return s.count*streamRatio >= src.Len && src.Compressible() && kernel.CompressIsCheap()
}

// Select makes dst the chosen rows of src, as Gather would.
func (s *Selector) Select(dst, src *Vector) {
	if s.streams(src) {
		dst.Compress(src, s.chosen, s.count)
	} else {
		dst.Gather(src, s.Rows())
	}
}

// SelectAll is Select for each column. If the rows are few, the cache misses of all columns overlap.
func (s *Selector) SelectAll(dst, src []*Vector) {
	const mostPrefetched = 256
	if len(src) > 1 && s.count <= mostPrefetched {
		s.Prefetch(src)
	}
	for i, column := range src {
		s.Select(dst[i], column)
	}
}

// Prefetch hints that the chosen rows of the columns will soon be selected.
func (s *Selector) Prefetch(columns []*Vector) {
	for _, column := range columns {
		if !s.streams(column) {
			column.prefetch(s.Rows())
		}
	}
}

func (v *Vector) prefetch(rows []uint32) {
	switch {
	case v.Layout == Strings:
		kernel.Prefetch(v.Offsets, rows)
	case v.Width == 1:
		kernel.Prefetch(As[uint8](v), rows)
	case v.Width == 2:
		kernel.Prefetch(As[uint16](v), rows)
	case v.Width == 4:
		kernel.Prefetch(As[uint32](v), rows)
	case v.Width == 8:
		kernel.Prefetch(As[uint64](v), rows)
	}
}

// KeepMarked clears the bit of each row of v unless bitmap has the bit at the row's offset or code
// plus shift. The sum wraps at 32 bits, and v is at most 4 bytes wide.
func (m Mask) KeepMarked(v *Vector, shift uint32, bitmap Mask) {
	switch v.Width {
	case 0:
		if int(shift/64) >= len(bitmap) || !bitmap.Has(int(shift)) {
			clear(m)
		}
	case 1:
		kernel.KeepMarked(m, As[uint8](v), shift, bitmap)
	case 2:
		kernel.KeepMarked(m, As[uint16](v), shift, bitmap)
	default:
		kernel.KeepMarked(m, As[uint32](v), shift, bitmap)
	}
}

// Padded returns m followed by clear words up to the given length, in m's memory if it has room.
func (m Mask) Padded(words int) Mask { return append(m, make(Mask, max(words-len(m), 0))...) }
