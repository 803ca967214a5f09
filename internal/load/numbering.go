package load

import (
	"iter"
	"math"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/sqlerr"
	"tidemark/internal/txn"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// numberer fills in the AUTO_INCREMENT column of a mapper's batches.
type numberer struct {
	wanting vector.Mask
	filled  vector.Vector
	widened []int64
	// awaitEarlier, if not nil, returns once the counter knows all that the input's earlier rows give.
	awaitEarlier func() error
	// trial says that the generated values will not be used.
	trial bool
}

// counterError marks an error that no row caused.
type counterError struct{ error }

func (e counterError) Unwrap() error { return e.error }

// number returns the given values with a generated one in each live row that asks for it.
func (m *Mapper) number(column *catalog.Column, given *vector.Vector) (*vector.Vector, error) {
	n, live, counter := &m.numberer, m.slots.Live, m.writer.Counter(m.mapping.table)
	n.wanting = n.wanting.CopyOfLive(live, given.Len)
	last := int64(0)
	for row := range n.wanting.All() {
		if given.IsNull(row) {
			continue
		}
		value := saturated(given.Wide(row))
		if value != 0 || !m.mapping.zeroAsks {
			n.wanting.Unset(row)
			last = value
		}
	}
	// A value that the column refuses must not use up its counter.
	if err := column.CheckValues(given, live); err != nil {
		return nil, err
	}
	if err := counter.Give(m.givenValues(given)); err != nil {
		return nil, counterError{err}
	}
	if !m.mapping.generates {
		return given, nil
	}
	if err := m.checkNotGenerated(column, given); err != nil {
		return nil, counterError{err}
	}
	if !n.wanting.Any() {
		m.writer.NoteID(txn.InsertID{Value: last})
		return given, nil
	}
	first, err := m.generate(counter)
	if err != nil {
		return nil, counterError{err}
	}
	m.writer.NoteID(txn.InsertID{Value: first, Generated: true})
	n.merge(given, first)
	return &n.filled, nil
}

// givenValues lists those of the live rows that ask for none.
func (m *Mapper) givenValues(column *vector.Vector) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for row := range column.Len {
			if m.slots.IsLive(row) && !m.numberer.wanting.Has(row) && !yield(saturated(column.Wide(row))) {
				return
			}
		}
	}
}

// onTrial runs work that maps rows only to find a bad one.
func (m *Mapper) onTrial(work func()) {
	m.numberer.trial = true
	defer func() { m.numberer.trial = false }()
	work()
}

// generate returns the first value for the wanting rows.
func (m *Mapper) generate(counter *txn.Counter) (int64, error) {
	n := &m.numberer
	if n.trial {
		return counter.Take(n.wanting.Count())
	}
	if n.awaitEarlier != nil {
		if err := n.awaitEarlier(); err != nil {
			return 0, err
		}
	}
	return m.writer.Generate(counter, n.wanting.Count())
}

// checkNotGenerated refuses a given key that the statement has made up for another row. Its author cannot
// have known that value, and one of the two rows would replace the other.
func (m *Mapper) checkNotGenerated(column *catalog.Column, given *vector.Vector) error {
	n, schema := &m.numberer, m.mapping.table.Schema
	if schema.Model != catalog.Unique || !schema.DecidesKey(schema.Counted()) || n.wanting.Count() == m.slots.Count() {
		return nil
	}
	value, found := m.writer.FindGenerated(m.givenValues(given))
	if !found {
		return nil
	}
	return sqlerr.New(sqlerr.DuplicateKey, "Duplicate entry '%d' for AUTO_INCREMENT column '%s': it is given in one row and "+
		"was generated for another; write the rows that give a value first", value, column.Name)
}

// givesCounted reports whether the input may have values for an AUTO_INCREMENT column.
func (m *Mapping) givesCounted() bool {
	position := m.table.Schema.Counted()
	if position < 0 || m.columns[position] == noSlot {
		return false
	}
	return !slices.ContainsFunc(m.constants, func(c constant) bool { return c.slot == m.columns[position] })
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
