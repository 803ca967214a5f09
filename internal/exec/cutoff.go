package exec

import (
	"bytes"
	"math"
	"sync/atomic"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// cutoff is what a top-N knows so far: it has enough rows that come no later than some bound. All its
// workers share that, and so does the scan or aggregation below, which then skips rows early.
type cutoff struct {
	keys []plan.SortKey
	// bound is one row of the keys, or nil.
	bound atomic.Pointer[[]*vector.Vector]
}

// lower makes a row of key columns the bound, if it comes before the present one.
func (c *cutoff) lower(keys []*vector.Vector, row int) {
	bound := make([]*vector.Vector, len(keys))
	for i, column := range keys {
		bound[i] = vector.Const(column.Class(), column.Value(row), 1)
	}
	for {
		present := c.bound.Load()
		if present != nil && !c.precedes(bound, *present) || c.bound.CompareAndSwap(present, &bound) {
			return
		}
	}
}

func (c *cutoff) precedes(a, b []*vector.Vector) bool {
	for i, key := range c.keys {
		if sign := compareBy(key, a[i], 0, b[i], 0); sign != 0 {
			return sign < 0
		}
	}
	return false
}

// cutoffUse applies a cutoff to the rows of a node. The zero value is none.
type cutoffUse struct {
	*cutoff
	// positions holds the node's column for each of the leading keys that it has.
	positions []int
}

// pushCutoff offers a cutoff to the scan or aggregation from which the given columns of node come
// unchanged, if leaving rows out there leaves out just those with the same values here.
func (e *execution) pushCutoff(c *cutoff, node plan.Node, columns []expr.ColumnID) (withdraw func()) {
	var positions []int
	for _, id := range columns {
		position := plan.IndexOf(node.Columns(), id)
		if position < 0 {
			break
		}
		positions = append(positions, position)
	}
	if columns = columns[:len(positions)]; len(columns) == 0 {
		return func() {}
	}
	switch node := node.(type) {
	case *plan.Scan, *plan.Aggregate:
		if e.cutoffs == nil {
			e.cutoffs = map[plan.Node]cutoffUse{}
		}
		e.cutoffs[node] = cutoffUse{c, positions}
		return func() { delete(e.cutoffs, node) }
	case *plan.FileScan:
		return e.pushCutoff(c, &node.Scan, columns)
	case *plan.Filter:
		return e.pushCutoff(c, node.Input, columns)
	case *plan.Project:
		var below []expr.ColumnID
		for _, position := range positions {
			column, copied := node.Exprs[position].(*expr.Column)
			if !copied {
				break
			}
			below = append(below, column.ID)
		}
		return e.pushCutoff(c, node.Input, below)
	case *plan.Join:
		switch node.Kind {
		case plan.InnerJoin, plan.LeftJoin, plan.LeftSemiJoin, plan.LeftAntiJoin, plan.MarkJoin:
			return e.pushCutoff(c, node.Left, columns)
		}
	}
	return func() {}
}

// cutter is one worker's means of applying a cutoff. A nil one keeps all rows.
type cutter struct {
	cutoffUse
	kept, tied, before, equal vector.Mask
}

func (u cutoffUse) newCutter() *cutter {
	if u.cutoff == nil {
		return nil
	}
	return &cutter{cutoffUse: u}
}

// excludes reports whether a block's zone map shows that all its rows come after the bound.
func (s *cutter) excludes(block scanBlock) bool {
	if s == nil || s.bound.Load() == nil {
		return false
	}
	key, bound := s.keys[0], (*s.bound.Load())[0]
	zone, known := block.Zone(s.positions[0])
	best := zone.Low
	if key.Descending {
		best = zone.High
	}
	if !known || best.Null || bound.IsNull(0) || zone.HasNull && key.NullsFirst {
		return false
	}
	sign := types.Compare(bound.Class(), best, bound.Value(0))
	return sign != 0 && sign < 0 == key.Descending
}

// lazyColumns makes a column only if it is asked for.
type lazyColumns interface {
	Column(i int) (*vector.Vector, error)
}

// givenColumns are there already.
type givenColumns vector.Batch

func (b *givenColumns) Column(i int) (*vector.Vector, error) { return b.Columns[i], nil }

// narrow returns those of the live rows that may come before the bound. It asks for a key only if
// rows tie on those before it.
func (s *cutter) narrow(rows int, live vector.Mask, columns lazyColumns) (vector.Mask, error) {
	if s == nil {
		return live, nil
	}
	bound := s.bound.Load()
	if bound == nil {
		return live, nil
	}
	s.tied, s.kept = s.tied.CopyOfLive(live, rows), s.kept.Cleared(rows)
	for i, position := range s.positions {
		if !s.tied.Any() {
			break
		}
		v, err := columns.Column(position)
		if err != nil {
			return nil, err
		}
		s.compare(s.keys[i], v, (*bound)[i])
		s.before.And(s.tied)
		s.kept.Or(s.before)
		s.tied.And(s.equal)
	}
	if len(s.positions) < len(s.keys) {
		s.kept.Or(s.tied)
	}
	return s.kept, nil
}

// compare marks, at least among the tied rows, those before the bound and those equal to it.
func (s *cutter) compare(key plan.SortKey, v, bound *vector.Vector) {
	s.before, s.equal = s.before.Cleared(v.Len), s.equal.Cleared(v.Len)
	switch {
	case bound.IsNull(0):
		if s.equal.Or(v.Nulls); !key.NullsFirst {
			s.before.Or(v.Nulls)
			s.before.Invert(v.Len)
		}
		return
	case v.Layout == vector.Ints && bound.Layout == vector.Ints:
		value := bound.Int(0)
		if s.equal = s.equal.Within(v, value, value); key.Descending {
			s.before = s.before.Within(v, value, math.MaxInt64)
		} else {
			s.before = s.before.Within(v, math.MinInt64, value)
		}
		s.before.AndNot(s.equal)
	case v.Layout >= vector.Strings:
		value := bound.Bytes(0)
		s.compareEach(key, func(row int) int { return bytes.Compare(v.Bytes(row), value) })
	default:
		s.compareEach(key, func(row int) int { return vector.Compare(v, row, bound, 0) })
	}
	if s.equal.AndNot(v.Nulls); key.NullsFirst {
		s.before.Or(v.Nulls)
	} else {
		s.before.AndNot(v.Nulls)
	}
}

func (s *cutter) compareEach(key plan.SortKey, compare func(row int) int) {
	for row := range s.tied.All() {
		if sign := compare(row); sign == 0 {
			s.equal.Set(row)
		} else if sign > 0 == key.Descending {
			s.before.Set(row)
		}
	}
}
