package load

import (
	"math"

	"tidemark/internal/catalog"
	"tidemark/internal/txn"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// numberer fills in the AUTO_INCREMENT column of a mapper's batches.
type numberer struct {
	wanting vector.Mask
	filled  vector.Vector
	widened []int64
}

// counterError marks an error that no row caused.
type counterError struct{ error }

func (e counterError) Unwrap() error { return e.error }

// number returns the given values with a generated one in each live row that asks for it.
func (m *Mapper) number(column *catalog.Column, given *vector.Vector) (*vector.Vector, error) {
	n, live, counter := &m.numberer, m.slots.Live, m.writer.Counter(m.mapping.table)
	n.wanting = n.wanting.CopyOfLive(live, given.Len)
	greatest, last, followed := int64(math.MinInt64), int64(0), m.mapping.table.GreatestFollowed(column)
	for row := range n.wanting.All() {
		if given.IsNull(row) {
			continue
		}
		value := saturated(given.Wide(row))
		if value != 0 || !m.mapping.zeroAsks {
			n.wanting.Unset(row)
			if last = value; value <= followed {
				greatest = max(greatest, value)
			}
		}
	}
	// A value that the column refuses must not use up its counter.
	if err := column.CheckValues(given, live); err != nil {
		return nil, err
	}
	if err := counter.Pass(greatest); err != nil {
		return nil, counterError{err}
	}
	if !m.mapping.generates {
		return given, nil
	}
	if !n.wanting.Any() {
		m.writer.NoteID(txn.InsertID{Value: last})
		return given, nil
	}
	first, err := counter.Take(n.wanting.Count())
	if err != nil {
		return nil, counterError{err}
	}
	m.writer.NoteID(txn.InsertID{Value: first, Generated: true})
	n.merge(given, first)
	return &n.filled, nil
}

func saturated(value types.Int128) int64 {
	if small, fits := value.Int64(); fits {
		return small
	}
	return int64(value.Sign()) * math.MaxInt64
}

// merge makes filled a copy of given in which the wanting rows count up from next.
func (n *numberer) merge(given *vector.Vector, next int64) {
	if given.Layout == vector.Wides {
		values := n.filled.ResetWides(given.Len)
		copy(values, vector.As[types.Int128](given))
		for row := range n.wanting.All() {
			values[row] = types.Int128From(next)
			next++
		}
		return
	}
	values := n.filled.ResetInt64s(given.Len)
	copy(values, given.Int64s(&n.widened))
	for row := range n.wanting.All() {
		values[row] = next
		next++
	}
	n.filled.FitBounds()
}
