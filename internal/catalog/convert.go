package catalog

import (
	"errors"
	"fmt"

	"tidemark/internal/expr"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// Converter makes rows of one schema of a table into rows of a later one. It serves one goroutine.
type Converter struct {
	from, to *Schema
	// sources has, for each column of to, its position in from, or -1, and casts nil unless its values change.
	sources []int
	casts   []*expr.Evaluator
	sign    int

	input, result vector.Batch
	absent        []vector.Vector
	one           vector.Vector
}

// NewConverter fails if there is no conversion between the types that a column has in the two.
func NewConverter(from, to *Schema) (*Converter, error) {
	n := len(to.Columns)
	c := &Converter{
		from: from, to: to, sign: from.WithRole(DeleteSign),
		sources: make([]int, n), casts: make([]*expr.Evaluator, n), absent: make([]vector.Vector, n),
	}
	c.input.Columns, c.result.Columns = make([]*vector.Vector, 1), make([]*vector.Vector, n)
	for position := range to.Columns {
		column := &to.Columns[position]
		source := from.Position(column.ID)
		if c.sources[position] = source; source < 0 || StoresAlike(from.Columns[source].Type, column.Type) {
			continue
		}
		cast, err := expr.Builder{}.Assign(expr.NewColumn(0, column.Name, from.Columns[source].Type), column.Type, types.ZeroFractions)
		if err != nil {
			return nil, fmt.Errorf("column '%s': %w", column.Name, err)
		}
		c.casts[position] = expr.Compile(cast, []expr.ColumnID{0})
	}
	return c, nil
}

// Convert takes and returns columns by position. The result is valid until the next call, while the batch is.
//
// It fails at a value that does not convert, unless nobody would ever read that: in a tombstone, or in a row that
// standIns, which may be nil, marks for the column. A tombstone whose key does not convert can hide no row, and goes.
func (c *Converter) Convert(batch *vector.Batch, standIns func(position int) vector.Mask) (_ *vector.Batch, err error) {
	result := &c.result
	result.Len, result.Live = batch.Len, result.Live.CopyOfLive(batch.Live, batch.Len)
	for position, source := range c.sources {
		switch column := &c.to.Columns[position]; {
		case source < 0:
			c.absent[position].SetConst(column.Type.Class(), column.Absent(), batch.Len)
			result.Columns[position] = &c.absent[position]
		case c.casts[position] == nil:
			result.Columns[position] = batch.Columns[source]
		default:
			if result.Columns[position], err = c.cast(position, batch.Columns[source], result.Live); err == nil {
				continue
			}
			var spared vector.Mask
			if standIns != nil {
				spared = standIns(source)
			}
			if result.Columns[position], err = c.castEach(position, batch, spared); err != nil {
				return nil, err
			}
		}
	}
	return result, nil
}

var errBecomesNull = errors.New("it would become NULL")

func (c *Converter) cast(position int, values *vector.Vector, live vector.Mask) (*vector.Vector, error) {
	c.input.Columns[0], c.input.Len, c.input.Live = values, values.Len, live
	converted, err := c.casts[position].Eval(&c.input)
	if err != nil {
		return nil, err
	}
	for row := range converted.Nulls.All() {
		if row < values.Len && !values.IsNull(row) && c.input.IsLive(row) {
			return nil, errBecomesNull
		}
	}
	return converted, c.to.Columns[position].CheckValues(converted, live)
}

// castEach goes row by row, to find those at fault.
func (c *Converter) castEach(position int, batch *vector.Batch, spared vector.Mask) (*vector.Vector, error) {
	column, source := &c.to.Columns[position], c.sources[position]
	values, blank := batch.Columns[source], types.Value{Null: column.Nullable}
	var all vector.Builder
	all.Reset(column.Type.Class())
	for row := range batch.Len {
		if !c.result.Live.Has(row) {
			all.AppendValue(blank)
			continue
		}
		c.one.Slice(values, row, row+1)
		converted, err := c.cast(position, &c.one, nil)
		deletes := c.sign >= 0 && batch.Columns[c.sign].Int(row) != 0
		switch {
		case err == nil:
			all.AppendRow(converted, 0)
			continue
		case deletes && c.to.DecidesKey(position):
			c.result.Live.Unset(row)
		case !deletes && (spared == nil || !spared.Has(row)):
			text := types.AppendText(nil, c.from.Columns[source].Type, values.Value(row))
			return nil, sqlerr.New(sqlerr.BadValue, "column '%s' has the value %s, which does not convert to %s: %w",
				column.Name, types.Quote(string(text)), column.Type, err)
		}
		all.AppendValue(blank)
	}
	return all.View(), nil
}
