package arrays

import (
	"math/bits"

	"tidemark/internal/vector"
)

// marks is a mask of elements that can be read from any position. A range of it is one row's.
type marks []uint64

// padded returns the marks of a mask, and lets that keep the memory.
func padded(m *vector.Mask) marks {
	words := len(*m)
	all := append(*m, 0, 0)
	*m = all[:words]
	return marks(all)
}

// word returns up to 64 of the marks from..to.
func (m marks) word(from, to uint32) uint64 {
	at, shift := from>>6, from&63
	return (m[at]>>shift | m[at+1]<<1<<(63-shift)) & (1<<(to-from) - 1)
}

func (m marks) count(from, to uint32) int {
	n := bits.OnesCount64(m.word(from, to))
	for from += 64; from < to; from += 64 {
		n += bits.OnesCount64(m.word(from, to))
	}
	return n
}

// first returns the position of the first mark in from..to, or none.
func (m marks) first(from, to uint32) uint32 {
	word := m.word(from, to)
	for to-from > 64 && word == 0 {
		from += 64
		word = m.word(from, to)
	}
	skipped := uint32(bits.TrailingZeros64(word))
	return from + skipped | -(skipped >> 6)
}

func (m marks) last(from, to uint32) uint32 {
	for to > from {
		start := max(from, to-min(to, 64))
		if word := m.word(start, to); word != 0 {
			return start + uint32(bits.Len64(word)) - 1
		}
		to = start
	}
	return none
}

// markTrue sets c.marks to the flags that are true.
func (c *call) markTrue(flags *vector.Vector) {
	c.marks = c.marks.Within(flags, 1, 1)
	c.marks.AndNot(flags.Nulls)
}

// A finder gives the position of a mark in a range, or none.
type finder func(m marks, from, to uint32) uint32

// find returns the position of a mark for each row of l.
func (c *call) find(l *list, pick finder) []uint32 {
	c.positions = vector.Resize(c.positions, c.Rows())
	m := padded(&c.marks)
	for row := range c.positions {
		c.positions[row] = pick(m, l.Offsets[row], l.Offsets[row+1])
	}
	return c.positions
}

// giveIndex gives the place of a mark in each row, from 1, or 0.
func (c *call) giveIndex(l *list, pick finder) {
	results := c.IntResults()
	for row, at := range c.find(l, pick) {
		results[row] = int64(at-l.Offsets[row]+1) &^ (int64(int32(at)) >> 63)
	}
	c.GiveIntResults()
}

func (c *call) giveCount(l *list) {
	results, m := c.IntResults(), padded(&c.marks)
	for row := range results {
		results[row] = int64(m.count(l.Offsets[row], l.Offsets[row+1]))
	}
	c.GiveIntResults()
}

// rowsWith sets dst to the rows of l that have one of the marks.
func (c *call) rowsWith(dst vector.Mask, l *list, mask *vector.Mask) vector.Mask {
	dst = vector.Resize(dst, vector.MaskWords(c.Rows()))
	m := padded(mask)
	for i := range dst {
		var rows uint64
		offsets := l.Offsets[64*i : min(64*i+64, c.Rows())+1]
		for row, to := range offsets[1:] {
			from := offsets[row]
			word := m.word(from, to)
			if to-from > 64 {
				word = uint64(m.count(from, to))
			}
			rows |= (word | -word) >> 63 << (row & 63)
		}
		dst[i] = rows
	}
	return dst
}

func (c *call) giveAny(l *list) {
	c.spare = c.rowsWith(c.spare, l, &c.marks)
	c.Out().SetFlags(c.spare, c.Rows())
}

// nullIfUnknown makes the result NULL in those rows outside c.spare in which l has a NULL element.
func (c *call) nullIfUnknown(l *list) {
	if nulls := l.elements().Nulls; nulls != nil {
		c.marks = c.marks.CopyOfLive(nulls, l.Total())
		c.wanted = c.rowsWith(c.wanted, l, &c.marks)
		c.wanted.AndNot(c.spare)
		c.NullAt(c.wanted)
	}
}
