package analytic

import (
	"math/bits"

	"tidemark/internal/vector"
)

// Bounds marks, among sorted rows, those that start a partition and those that start a group of
// peers. The zero value has no rows.
type Bounds struct {
	// base is the position of the masks' first bit, a multiple of 64.
	base, end         int
	partitions, peers vector.Mask
}

// Len returns the position after the last row.
func (b *Bounds) Len() int { return b.end }

// Append adds rows. One that starts a partition need not be marked among the peers too.
func (b *Bounds) Append(partitions, peers vector.Mask, rows int) {
	at := b.end - b.base
	b.end += rows
	for len(b.partitions) < vector.MaskWords(at+rows) {
		b.partitions, b.peers = append(b.partitions, 0), append(b.peers, 0)
	}
	orAt(b.partitions, partitions, at)
	orAt(b.peers, partitions, at)
	orAt(b.peers, peers, at)
}

func orAt(dst, src vector.Mask, at int) {
	dst, shift := dst[at>>6:], at&63
	for i, word := range src {
		dst[i] |= word << shift
		if high := word >> (64 - shift); high != 0 {
			dst[i+1] |= high
		}
	}
}

// Forget gives up the rows before a position.
func (b *Bounds) Forget(position int) {
	words := (position - b.base) >> 6
	b.partitions = append(b.partitions[:0], b.partitions[words:]...)
	b.peers = append(b.peers[:0], b.peers[words:]...)
	b.base += words << 6
}

// NextPartition returns the first position from the given one on that starts a partition, or Len.
func (b *Bounds) NextPartition(from int) int { return b.next(b.partitions, from) }

func (b *Bounds) next(starts vector.Mask, from int) int {
	if from >= b.end {
		return b.end
	}
	at := (from - b.base) >> 6
	if word := starts[at] >> (from & 63); word != 0 {
		return from + bits.TrailingZeros64(word)
	}
	for at++; at < len(starts); at++ {
		if starts[at] != 0 {
			return b.base + at<<6 + bits.TrailingZeros64(starts[at])
		}
	}
	return b.end
}

// MarkChanges marks each row of a column that differs from the one before it.
func MarkChanges(starts vector.Mask, column *vector.Vector, scratch *[]int64) {
	if column.Layout != vector.Ints || column.Nulls != nil {
		for row := 1; row < column.Len; row++ {
			sameCode := column.Layout == vector.Dict && column.Nulls == nil && column.Int(row) == column.Int(row-1)
			if !sameCode && vector.Compare(column, row-1, column, row) != 0 {
				starts.Set(row)
			}
		}
		return
	}
	values := column.Int64s(scratch)
	for row := 1; row < len(values); row++ {
		difference := uint64(values[row] ^ values[row-1])
		starts[row>>6] |= (difference | -difference) >> 63 << (row & 63)
	}
}

// span is the positions from start up to end.
type span struct{ start, end int }

// spanner finds the partitions of rows, or their groups of peers.
type spanner struct {
	// spans has one for each row of the current batch.
	spans []span
	last  span
}

// find fills spans for the rows from..to. They follow those of the last call, or start a partition.
func (s *spanner) find(bounds *Bounds, starts vector.Mask, from, to int) {
	s.spans = vector.Resize(s.spans, to-from)
	spans, last := s.spans, s.last
	for i := range spans {
		if position := from + i; position >= last.end {
			last = span{position, bounds.next(starts, position+1)}
		}
		spans[i] = last
	}
	s.last = last
}
