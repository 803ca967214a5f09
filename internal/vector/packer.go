package vector

import (
	"slices"
	"sort"
)

// RunSlack is the room that FillRun and CountRun need past a run.
const RunSlack = 8

// FillRun sets the first n of dst to value. It may set up to RunSlack more, which spares short runs a branch.
func FillRun(dst []uint32, n int, value uint32) {
	for at := 0; ; at += RunSlack {
		run := (*[RunSlack]uint32)(dst[at:])
		run[0], run[1], run[2], run[3], run[4], run[5], run[6], run[7] = value, value, value, value, value, value, value, value
		if at+RunSlack >= n {
			return
		}
	}
}

// CountRun is FillRun with the numbers from first up.
func CountRun(dst []uint32, n int, first uint32) {
	for at := 0; ; at += RunSlack {
		run, v := (*[RunSlack]uint32)(dst[at:]), first+uint32(at)
		run[0], run[1], run[2], run[3], run[4], run[5], run[6], run[7] = v, v+1, v+2, v+3, v+4, v+5, v+6, v+7
		if at+RunSlack >= n {
			return
		}
	}
}

// ResizeForRuns is Resize with RunSlack more.
func ResizeForRuns(buf []uint32, n int) []uint32 {
	return slices.Grow(buf[:0], n+RunSlack)[:n+RunSlack]
}

// Packer brings the elements of some rows of Lists into one run, for kernels that take all elements at once.
type Packer struct {
	// Row i is Offsets[i]..Offsets[i+1] of Parts, which have no other rows. A row that is not wanted is empty.
	Offsets []uint32
	Parts   []*Vector

	offsets, positions []uint32
	own                []*Vector
}

// Pack sets Offsets and Parts, which are valid while lists is. It does so in place if it can. Otherwise it
// asks afford whether it may copy so many elements, and returns false if not.
func (p *Packer) Pack(lists *Vector, wanted Mask, afford func(elements int) bool) bool {
	nest, n := lists.Nest, lists.Len
	if p.Parts = append(p.Parts[:0], nest.Parts...); len(p.own) < len(p.Parts) {
		p.own = NewVectors(len(p.Parts))
	}
	if n > 0 && nest.IsPacked() && nest.emptyOutside(wanted) {
		p.packInPlace(nest)
		return true
	}
	p.offsets = Resize(p.offsets, n+1)
	p.Offsets = p.offsets
	total := 0
	for row, start := range nest.Starts {
		p.offsets[row] = uint32(total)
		total += int(nest.Ends[row]-start) & -int(wanted[row>>6]>>(row&63)&1)
	}
	if p.offsets[n] = uint32(total); !afford(total) {
		return false
	}
	p.positions = ResizeForRuns(p.positions, total)
	for row, start := range nest.Starts {
		CountRun(p.positions[p.offsets[row]:], p.Length(row), start)
	}
	for i, part := range nest.Parts {
		p.own[i].Refer(part, p.positions[:total])
		p.Parts[i] = p.own[i]
	}
	return true
}

func (n *Nest) emptyOutside(wanted Mask) bool {
	for i, word := range wanted {
		for row := 64 * i; word != ^uint64(0) && row < min(64*i+64, len(n.Starts)); row++ {
			if n.Starts[row] != n.Ends[row] && !wanted.Has(row) {
				return false
			}
		}
	}
	return true
}

func (p *Packer) packInPlace(nest *Nest) {
	n := len(nest.Starts)
	first, end := nest.Starts[0], nest.Ends[n-1]
	if first == 0 && n > 1 {
		p.Offsets = nest.Starts[:n+1]
	} else {
		p.offsets = Resize(p.offsets, n+1)
		p.Offsets, p.offsets[0] = p.offsets, 0
		for row, end := range nest.Ends {
			p.offsets[row+1] = end - first
		}
	}
	for i, part := range nest.Parts {
		if int(end-first) < part.Len {
			p.own[i].Slice(part, int(first), int(end))
			p.Parts[i] = p.own[i]
		}
	}
}

// Total returns the number of elements.
func (p *Packer) Total() int { return int(p.Offsets[len(p.Offsets)-1]) }

// Length returns the number of elements of a row.
func (p *Packer) Length(row int) int { return int(p.Offsets[row+1] - p.Offsets[row]) }

// RowOf returns the row that has an element.
func (p *Packer) RowOf(element int) int {
	return sort.Search(len(p.Offsets)-1, func(row int) bool { return int(p.Offsets[row+1]) > element })
}

// Origins returns the row of each element, in buf's memory if it has room.
func (p *Packer) Origins(buf []uint32) []uint32 {
	buf = ResizeForRuns(buf, p.Total())
	for row, start := range p.Offsets[:len(p.Offsets)-1] {
		FillRun(buf[start:], p.Length(row), uint32(row))
	}
	return buf[:p.Total()]
}
