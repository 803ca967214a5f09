package exec

import (
	"cmp"
	"math"
	"slices"
	"time"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

const (
	// maxConditionTests bounds the tests that a scan's conditions are split into.
	maxConditionTests = 16
	// A trial takes two blocks, since the first may pay for buffers.
	trialBlocks = 2
	// trialInterval is the blocks between two trials of a test that is as cheap as the leading one.
	// A dearer one waits longer in proportion, so trials take a small share of the time.
	trialInterval = 64
)

// sieve applies a scan's conditions and runtime filters, those first that drop the most rows for
// their time. It learns that by trials, in which a test goes before all others.
type sieve struct {
	tests []*rowTest
	// last holds the conditions that must see no row which another removes. It may be nil.
	last *rowTest
	live vector.Mask
	// column reads from block, the one at hand.
	block  scanBlock
	column func(int) (*vector.Vector, error)

	blocks    int
	nextTrial int // in blocks
	trial     trial
}

// rowTest is a runtime filter, or else the conditions on one set of columns.
type rowTest struct {
	key    keyTest
	filter *expr.Filter
	// ranges, if set, is the conditions again: each confines the same column to a range.
	ranges []expr.Expr
	column int

	// What its trials have shown: nanoseconds for each row, and the share of rows that it drops.
	cost, drops float64
	due         int // in blocks; 0 before the first trial
}

// trial is the measuring of one test.
type trial struct {
	test                  *rowTest
	blocks, given, passed int
	cost                  float64
}

// newSieve splits the conditions only for a scan that is long enough to gain from it.
func (e *execution) newSieve(node *plan.Scan, w *worker, morsels int) *sieve {
	s := new(sieve)
	s.column = func(i int) (*vector.Vector, error) { return s.block.Column(i) }
	var groups [][]expr.Expr
	rest := node.Filters
	if morsels > inlineSteps {
		groups, rest = groupConditions(node.Filters)
	}
	var calling []*rowTest
	for _, group := range groups {
		if test := newConditionTest(node, w, group); slices.ContainsFunc(group, callsFunction) {
			calling = append(calling, test)
		} else {
			s.tests = append(s.tests, test)
		}
	}
	for _, key := range e.newKeyTests(node) {
		s.tests = append(s.tests, &rowTest{key: key})
	}
	s.tests = append(s.tests, calling...)
	if len(rest) > 0 {
		s.last = newConditionTest(node, w, rest)
	}
	return s
}

// groupConditions puts together the conditions that may be tested in any order and use the same columns.
func groupConditions(conditions []expr.Expr) (groups [][]expr.Expr, rest []expr.Expr) {
	var columns [][]expr.ColumnID
	for _, condition := range conditions {
		used := expr.Columns(condition)
		at := slices.IndexFunc(columns, func(other []expr.ColumnID) bool { return slices.Equal(used, other) })
		switch {
		case !expr.Movable(condition) || at < 0 && len(groups) == maxConditionTests:
			rest = append(rest, condition)
		case at < 0:
			groups, columns = append(groups, []expr.Expr{condition}), append(columns, used)
		default:
			groups[at] = append(groups[at], condition)
		}
	}
	return groups, rest
}

func callsFunction(e expr.Expr) bool {
	_, isCall := e.(*expr.Call)
	return isCall || slices.ContainsFunc(e.Children(), callsFunction)
}

func newConditionTest(node *plan.Scan, w *worker, conditions []expr.Expr) *rowTest {
	test := &rowTest{filter: expr.CompileFilter(expr.NewAnd(conditions...), idsOf(node.Read)).Under(w.newGuard())}
	if column := confinedColumn(conditions[0]); column != nil && !slices.ContainsFunc(conditions, func(e expr.Expr) bool {
		other := confinedColumn(e)
		return other == nil || other.ID != column.ID
	}) {
		test.ranges, test.column = conditions, plan.IndexOf(node.Read, column.ID)
	}
	return test
}

// confinedColumn returns the column that a condition confines to one range of values, or nil.
func confinedColumn(condition expr.Expr) (column *expr.Column) {
	switch e := condition.(type) {
	case *expr.IsNull:
		if e.Not {
			column, _ = e.Operand.(*expr.Column)
		}
	case *expr.Compare:
		constant, ok := e.Right.(*expr.Constant)
		if ok && !constant.Value.Null && e.Op != sql.OpNotEqual && constant.Type().Class() != types.Floating {
			column, _ = e.Left.(*expr.Column)
		}
	}
	return column
}

// provenBy reports whether a block's zone map shows that all its rows pass.
func (t *rowTest) provenBy(block scanBlock) bool {
	if t.ranges == nil {
		return false
	}
	zone, known := block.Zone(t.column)
	if !known || zone.HasNull {
		return false
	}
	for _, condition := range t.ranges {
		if c, ok := condition.(*expr.Compare); ok && (!holdsFor(c, zone.Low) || !holdsFor(c, zone.High)) {
			return false
		}
	}
	return true
}

// holdsFor reports whether a comparison with a constant is true of an end of a zone.
func holdsFor(c *expr.Compare, end types.Value) bool {
	if end.Null {
		return false
	}
	switch order := types.Compare(c.Left.Type().Class(), end, c.Right.(*expr.Constant).Value); c.Op {
	case sql.OpLess:
		return order < 0
	case sql.OpLessEqual:
		return order <= 0
	case sql.OpGreater:
		return order > 0
	case sql.OpGreaterEqual:
		return order >= 0
	default:
		return order == 0
	}
}

// apply returns the rows of a batch that pass. The batch has no columns: they come from block.
func (s *sieve) apply(batch vector.Batch, block scanBlock) (live vector.Mask, err error) {
	s.block = block
	if s.blocks++; s.blocks > s.nextTrial && s.trial.test == nil && len(s.tests) > 1 {
		s.trial = trial{test: slices.MinFunc(s.tests, byDue), cost: math.Inf(1)}
	}
	tried := s.trial.test
	if tried != nil {
		if batch.Live, err = s.try(batch); err != nil {
			return nil, err
		}
	}
	for _, test := range s.tests {
		if batch.Live != nil && !batch.Live.Any() {
			return batch.Live, nil
		}
		if test != tried && (test.filter != nil || test.key.Due()) {
			if batch.Live, err = s.narrow(test, batch); err != nil {
				return nil, err
			}
		}
	}
	if s.last != nil {
		return s.narrow(s.last, batch)
	}
	return batch.Live, nil
}

func byDue(a, b *rowTest) int { return cmp.Compare(a.due, b.due) }

func (s *sieve) narrow(test *rowTest, batch vector.Batch) (vector.Mask, error) {
	if test.provenBy(s.block) {
		return batch.Live, nil
	}
	if test.filter != nil {
		return test.filter.ApplyLazy(batch.Len, batch.Live, s.column)
	}
	key, err := s.block.Column(test.key.column)
	if err != nil {
		return nil, err
	}
	s.live = s.live.CopyOfLive(batch.Live, batch.Len)
	if key.IsColumnar() {
		encoded := new(vector.Vector)
		encoded.Encode(key, s.live, math.MaxInt)
		key = encoded
	}
	test.key.Narrow(s.live, key)
	return s.live, nil
}

// try applies the test that is on trial.
func (s *sieve) try(batch vector.Batch) (live vector.Mask, err error) {
	t := &s.trial
	t.given += batch.Count()
	start := time.Now()
	if batch.Live, err = s.narrow(t.test, batch); err != nil {
		return nil, err
	}
	t.cost = min(t.cost, float64(time.Since(start)+1)/float64(batch.Len))
	t.passed += batch.Count()
	if t.blocks++; t.blocks == trialBlocks {
		s.endTrial()
	}
	return batch.Live, nil
}

func (s *sieve) endTrial() {
	test, drops := s.trial.test, 1-float64(s.trial.passed)/float64(max(s.trial.given, 1))
	if test.due > 0 {
		drops = (drops + test.drops) / 2
	}
	test.cost, test.drops, s.trial = s.trial.cost, drops, trial{}
	test.due = s.blocks
	if slices.MinFunc(s.tests, byDue).due == 0 {
		return
	}
	slices.SortStableFunc(s.tests, func(a, b *rowTest) int { return cmp.Compare(b.drops/b.cost, a.drops/a.cost) })
	for _, other := range s.tests {
		if other.due <= s.blocks {
			other.due = s.blocks + int(trialInterval*min(max(other.cost/s.tests[0].cost, 1), 1e6))
		}
	}
	s.nextTrial = slices.MinFunc(s.tests, byDue).due
}
