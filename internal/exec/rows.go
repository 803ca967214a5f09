package exec

import (
	"slices"

	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// sparseRatio is how many rows a batch must have for each live one before gathering the live ones
// costs less than carrying the rest along.
const sparseRatio = 4

// deadRatio is the most rows that a batch may have for each dead one if squeezing the dead ones out
// is to pay, where the processor has an instruction for it.
const deadRatio = 8

func isSparse(live vector.Mask, rows int) bool { return live != nil && live.Count()*sparseRatio < rows }

// gatherer copies chosen rows of columns into vectors that it reuses.
type gatherer struct {
	rows     []uint32
	selector vector.Selector
	columns  []*vector.Vector
}

// choose sets the rows that gather takes.
func (g *gatherer) choose(live vector.Mask) { g.rows = live.Rows(g.rows) }

// gather returns the chosen rows of columns. They are valid until the next call.
func (g *gatherer) gather(columns []*vector.Vector) []*vector.Vector {
	return g.gatherRows(columns, g.rows)
}

// gatherRows is gather for the listed rows.
func (g *gatherer) gatherRows(columns []*vector.Vector, rows []uint32) []*vector.Vector {
	gathered := g.outputs(len(columns))
	for i, column := range columns {
		gathered[i].Gather(column, rows)
	}
	return gathered
}

// selectRows is gather for the rows that a mask marks, which may be most.
func (g *gatherer) selectRows(columns []*vector.Vector, live vector.Mask) []*vector.Vector {
	selected := g.outputs(len(columns))
	g.selector.Choose(live)
	g.selector.SelectAll(selected, columns)
	return selected
}

func (g *gatherer) outputs(n int) []*vector.Vector {
	if len(g.columns) < n {
		g.columns = vector.NewVectors(n)
	}
	return g.columns[:n]
}

// thinner passes on the rows that a filter has kept: under a mask, or gathered if they are few.
type thinner struct {
	selector vector.Selector
	kept     []*vector.Vector
	out      vector.Batch
}

func (t *thinner) push(next operator, columns []*vector.Vector, rows int, live vector.Mask) error {
	t.out = vector.Batch{Columns: columns, Len: rows, Live: live}
	if live == nil {
		return next(&t.out)
	}
	switch count := t.selector.Choose(live); {
	case count == 0:
		return nil
	case count == rows:
		t.out.Live = nil
	case paysToThin(columns, rows, count):
		if len(t.kept) < len(columns) {
			t.kept = vector.NewVectors(len(columns))
		}
		t.selector.SelectAll(t.kept, columns)
		t.out = vector.Batch{Columns: t.kept[:len(columns)], Len: count}
	}
	return next(&t.out)
}

// paysToThin reports whether to copy count live rows out of columns.
func paysToThin(columns []*vector.Vector, rows, count int) bool {
	return count*sparseRatio < rows || (rows-count)*deadRatio > rows && compressible(columns)
}

func compressible(columns []*vector.Vector) bool {
	return kernel.CompressIsCheap() && !slices.ContainsFunc(columns, func(v *vector.Vector) bool { return !v.Compressible() })
}

// setNull makes v n NULLs.
func setNull(v *vector.Vector, class types.Class, n int) { v.SetConst(class, types.NullValue(), n) }
