package merge

import (
	"fmt"
	"math"

	"tidemark/internal/catalog"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/types/sketch"
	"tidemark/internal/vector"
)

// pickEach chooses for each key the row that no later one beats. NULLs are chosen only if there is
// nothing else, and beats sees none.
func (m *Merger) pickEach(c *column, input *vector.Vector, beats func(next, best int) bool) {
	c.picked = vector.Resize(c.picked, m.groups())
	for g := range c.picked {
		rows := m.group(g)
		best := int(rows[0])
		for _, row := range rows[1:] {
			if next := int(row); !input.IsNull(next) && (input.IsNull(best) || beats(next, best)) {
				best = next
			}
		}
		c.picked[g] = uint32(best)
	}
}

// sum adds up each key's values in up to 128 bits, whatever the column's type: a total that leaves
// the type's range may come back into it, and is checked only when it is read.
func (m *Merger) sum(position int, input *vector.Vector) (*vector.Vector, error) {
	c := &m.columns[position]
	limit := math.MaxInt64 / int64(input.Len)
	switch {
	case input.Layout == vector.Floats:
		sumGroups(m, c.totals.ResetFloats(m.groups()), vector.As[float64](input), input.Nulls)
	case input.Layout == vector.Ints && -limit <= input.Min && input.Max <= limit:
		sumGroups(m, c.totals.ResetInt64s(m.groups()), vector.As[int64](input), input.Nulls)
		c.totals.FitBounds()
	default:
		totals := c.totals.ResetWides(m.groups())
		for g := range totals {
			var fits bool
			if totals[g], fits = wideSum(input, m.group(g)); !fits {
				return nil, Overflow(&m.schema.Columns[position])
			}
		}
	}
	if input.Nulls != nil {
		nulls := c.totals.OwnNulls()
		m.pickEach(c, input, func(int, int) bool { return false })
		for g, row := range c.picked {
			if input.IsNull(int(row)) {
				nulls.Set(g)
			}
		}
	}
	return &c.totals, nil
}

func sumGroups[T int64 | float64](m *Merger, totals, values []T, nulls vector.Mask) {
	for g := range totals {
		var total T
		for _, row := range m.group(g) {
			if nulls == nil || !nulls.Has(int(row)) {
				total += values[row]
			}
		}
		totals[g] = total
	}
}

// wideSum reports whether the total fits, even if some partial sum does not.
func wideSum(input *vector.Vector, rows []uint32) (total types.Int128, fits bool) {
	wraps := 0
	for _, row := range rows {
		if input.IsNull(int(row)) {
			continue
		}
		value := input.Wide(int(row))
		if total, fits = total.Add(value); !fits {
			wraps += value.Sign()
		}
	}
	return total, wraps == 0
}

// Overflow is the error for a total that its SUM column cannot show.
func Overflow(column *catalog.Column) error {
	if column.Domain != (types.Domain{}) && column.Type.Kind.IsInteger() {
		least, greatest := column.Domain.Range(column.Type)
		return sqlerr.New(sqlerr.Overflow, "a total in SUM column '%s' is out of range: expected %s to %s", column.Name, least, greatest)
	}
	return sqlerr.New(sqlerr.Overflow, "a total in SUM column '%s' is out of range for %s", column.Name, column.Type)
}

// SpareOverflows leaves the rows of a key unmerged if one of its totals exceeds even 128 bits, so
// that they can be stored without loss. It returns such a column, or nil if there is none.
func (m *Merger) SpareOverflows() (*catalog.Column, error) {
	var overflowing *catalog.Column
	for position := range m.schema.Columns {
		column := &m.schema.Columns[position]
		if column.Merge != catalog.MergeSum || !m.keysRepeat() {
			continue
		}
		input, err := m.input(position)
		if err != nil {
			return nil, err
		}
		if input.Layout != vector.Wides {
			continue
		}
		starts := make([]uint32, 0, len(m.sorter.Starts))
		for g := range m.groups() {
			starts = append(starts, m.sorter.Starts[g])
			if _, fits := wideSum(input, m.group(g)); !fits {
				starts = append(starts, vector.Sequence(nil, int(m.sorter.Starts[g]+1), int(m.sorter.Starts[g+1]))...)
				overflowing = column
			}
		}
		starts = append(starts, uint32(len(m.sorter.Rows)))
		m.sorter.Starts = starts
	}
	if overflowing == nil {
		return nil, nil
	}
	return overflowing, m.pick()
}

// set is a BITMAP or an HLL.
type set interface {
	Reset()
	Merge(serialized []byte) error
	AppendTo(dst []byte) []byte
}

func (m *Merger) union(position int, input *vector.Vector) (*vector.Vector, error) {
	column, result := &m.schema.Columns[position], &m.columns[position].totals
	var members set = new(sketch.BitmapUnion)
	if column.Merge == catalog.MergeHLLUnion {
		members = new(sketch.HLL)
	}
	result.ResetStrings()
	ordered, starts := &m.sets, m.sorter.Starts
	ordered.Gather(input, m.sorter.Rows) // in one pass, whose cache misses overlap
	for g := range m.groups() {
		from, to := int(starts[g]), int(starts[g+1])
		if to-from == 1 {
			result.AppendString(ordered.Bytes(from))
			continue
		}
		members.Reset()
		for row := from; row < to; row++ {
			if err := members.Merge(ordered.Bytes(row)); err != nil {
				return nil, fmt.Errorf("column '%s': %w", column.Name, err)
			}
		}
		result.Data = members.AppendTo(result.Data)
		result.EndString()
	}
	return result, nil
}

// CheckTotals fails if a live total is too large for its SUM column.
func CheckTotals(column *catalog.Column, totals *vector.Vector, live vector.Mask) error {
	if totals.Layout != vector.Floats && column.FirstOutside(totals, live) >= 0 {
		return Overflow(column)
	}
	return nil
}
