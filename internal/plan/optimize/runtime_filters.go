package optimize

import (
	"math"
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// usefulShare is the greatest share of a scan's rows that a runtime filter may be expected to keep.
const usefulShare = 0.6

// leastFilteredBuild is the fewest rows of a right side for whose sake a join is built early or
// filters its own left rows.
const leastFilteredBuild = 10_000

// filterPlanner is the state of planRuntimeFilters.
type filterPlanner struct {
	*Estimator
	// owners holds, by ID, the join that makes a filter.
	owners []*plan.Join
}

// planRuntimeFilters has each join that drops unmatched left rows send a summary of each key, and the
// extreme of each inequality, to the scans that those rows come from. The summaries then also go to the
// right sides of the joins above that have the same key.
func (p *planner) planRuntimeFilters(root plan.Node) plan.Node {
	if tuning := p.Env.Tuning; tuning.NoRuntimeFilters || tuning.BarredFilterForms == plan.AllForms {
		return root
	}
	f := filterPlanner{Estimator: NewEstimator(p.Env, root)}
	plan.Walk(root, func(node plan.Node) {
		if join, ok := node.(*plan.Join); ok && !join.Kind.KeepsUnmatched(plan.Left) {
			f.filterLeft(join)
		}
	})
	plan.Walk(root, func(node plan.Node) {
		if join, ok := node.(*plan.Join); ok && !join.Kind.KeepsUnmatched(plan.Right) && !join.NullAware {
			f.filterRight(join)
		}
	})
	return root
}

func (f *filterPlanner) keyFilter(key int) plan.RuntimeFilter {
	return plan.RuntimeFilter{Key: key, Barred: f.env.Tuning.BarredFilterForms}
}

func (f *filterPlanner) filterLeft(join *plan.Join) {
	for i, key := range join.Keys {
		if filter := f.keyFilter(i); !f.offer(join, filter, join.Left, key.Left) && f.ownFilterPays(join, key) {
			filter.Own = true
			f.add(join, filter)
		}
	}
	if len(join.Residual) == 0 || f.env.Tuning.BarredFilterForms&plan.MinMaxForm != 0 {
		return
	}
	columns := join.SideColumns()
	for _, condition := range join.Residual {
		if probed, filter := asBound(condition, columns); probed != nil {
			f.offer(join, filter, join.Left, probed)
		}
	}
}

// add gives a filter its ID, and returns its index among those of its join.
func (f *filterPlanner) add(join *plan.Join, filter plan.RuntimeFilter) int {
	filter.ID = len(f.owners)
	join.RuntimeFilters, f.owners = append(join.RuntimeFilters, filter), append(f.owners, join)
	return len(join.RuntimeFilters) - 1
}

// ownFilterPays reports whether a join expects most of its many left rows to miss a large table by a
// computed integer. Testing one costs far less than looking it up.
func (f *filterPlanner) ownFilterPays(join *plan.Join, key plan.JoinKey) bool {
	if _, bare := key.Left.(*expr.Column); bare || key.Left.Type().Class() != types.Integral {
		return false
	}
	built, probed := estimateExpr(key.Right, f.columnsOf(join.Right)), estimateExpr(key.Left, f.columnsOf(join.Left))
	return f.env.Tuning.AllRuntimeFilters ||
		f.Rows(join.Right) >= leastFilteredBuild && f.Rows(join.Left) > f.Rows(join.Right) && keepsFew(built, probed)
}

// filterRight drops the right rows of a join whose keys, by the joins within its left side, no left row has.
func (f *filterPlanner) filterRight(join *plan.Join) {
	if f.Rows(join.Right) < leastFilteredBuild && !f.env.Tuning.AllRuntimeFilters {
		return
	}
	for _, key := range join.Keys {
		column, bare := key.Left.(*expr.Column)
		if !bare || key.NullSafe {
			continue
		}
		eachConfiner(join.Left, column.ID, func(lower *plan.Join, lowerKey int) {
			if f.canComeFirst(lower, join) && f.offer(lower, f.keyFilter(lowerKey), join.Right, key.Right) && !slices.Contains(join.After, lower) {
				join.After = append(join.After, lower)
			}
		})
	}
}

// canComeFirst reports whether the right side of lower, a join within the left side of upper, loses
// no filter and cannot raise a needless error if it is read before that of upper.
func (f *filterPlanner) canComeFirst(lower, upper *plan.Join) bool {
	later, can := map[*plan.Join]bool{}, true
	plan.Walk(upper, func(node plan.Node) {
		if join, ok := node.(*plan.Join); ok {
			later[join] = true
		}
	})
	plan.Walk(lower.Right, func(node plan.Node) {
		switch node := node.(type) {
		case *plan.Join:
			later[node], can = false, can && node.Kind != plan.SingleJoin
		case *plan.Scan, *plan.FileScan:
			can = can && !slices.ContainsFunc(plan.ScanOf(node).RuntimeFilters, func(use plan.RuntimeFilterUse) bool { return later[f.owners[use.ID]] })
		}
	})
	return can
}

// offer applies a filter of join, wherever it pays, to the scans under input that probed comes from. It
// reports whether there are any.
func (f *filterPlanner) offer(join *plan.Join, filter plan.RuntimeFilter, input plan.Node, probed expr.Expr) (used bool) {
	column, bare := probed.(*expr.Column)
	if !bare {
		return false
	}
	eachOrigin(input, column.ID, func(scan *plan.Scan, index int) {
		if !f.env.Tuning.AllRuntimeFilters && !f.filterPays(join, filter, scan, index) {
			return
		}
		at := slices.IndexFunc(join.RuntimeFilters, func(made plan.RuntimeFilter) bool {
			return made.Key == filter.Key && made.Bound == filter.Bound && made.Upper == filter.Upper
		})
		if at < 0 {
			at = f.add(join, filter)
		}
		made := &join.RuntimeFilters[at]
		if use := (plan.RuntimeFilterUse{ID: made.ID, Column: index}); !slices.Contains(scan.RuntimeFilters, use) {
			scan.RuntimeFilters = append(scan.RuntimeFilters, use)
			made.Probes = int(min(float64(made.Probes)+f.tableRows(scan), math.MaxInt32))
			used = true
		}
	})
	return used
}

// eachConfiner visits the joins under node, each with an index in Keys, whose right sides have in that
// key every value other than NULL that a column of node has.
func eachConfiner(node plan.Node, id expr.ColumnID, visit func(*plan.Join, int)) {
	switch node := node.(type) {
	case *plan.Filter:
		eachConfiner(node.Input, id, visit)
	case *plan.Project, *plan.Aggregate:
		for _, defined := range definitionsOf(node) {
			if column := defined.source(id); column != nil {
				eachConfiner(*defined.input, column.ID, visit)
			}
		}
	case *plan.Join:
		followed := id
		for i, key := range node.Keys {
			left, bare := key.Left.(*expr.Column)
			if node.Kind.KeepsUnmatched(plan.Left) || !isColumn(key.Left, id) && !isColumn(key.Right, id) {
				continue
			}
			if visit(node, i); bare && !node.Kind.KeepsUnmatched(plan.Right) {
				followed = left.ID
			}
		}
		if plan.IndexOf(node.Left.Columns(), followed) >= 0 {
			eachConfiner(node.Left, followed, visit)
		}
	}
}

// asBound returns the left side's operand of an inequality between the sides of a join, or nil, and
// the filter for it.
func asBound(condition expr.Expr, columns [2]plan.ColumnSet) (expr.Expr, plan.RuntimeFilter) {
	compare, ok := condition.(*expr.Compare)
	if !ok || !expr.Movable(compare) {
		return nil, plan.RuntimeFilter{}
	}
	less := compare.Op == sql.OpLess || compare.Op == sql.OpLessEqual
	ordered := less || compare.Op == sql.OpGreater || compare.Op == sql.OpGreaterEqual
	operands := [2]expr.Expr{compare.Left, compare.Right}
	for _, s := range plan.BothSides {
		if probed, bound := operands[s], operands[s.Other()]; ordered && columns[plan.Left].Covers(probed) && columns[plan.Right].Covers(bound) {
			return probed, plan.RuntimeFilter{Bound: bound, Upper: less == (s == plan.Left), Barred: plan.SetForm | plan.BloomForm}
		}
	}
	return nil, plan.RuntimeFilter{}
}

// filterPays reports whether a filter is expected to drop enough of a scan's rows, and to cost less to
// make than the scan does.
func (e *Estimator) filterPays(join *plan.Join, filter plan.RuntimeFilter, scan *plan.Scan, index int) bool {
	built, probed := estimateExpr(filter.Source(join), e.columnsOf(join.Right)), e.column(scan, scan.Read[index].ID)
	if e.Rows(join.Right) > e.tableRows(scan) {
		return false
	}
	if filter.Bound != nil {
		kept := probed.high - built.low
		if filter.Upper {
			kept = built.high - probed.low
		}
		unknown := built.low >= built.high || probed.low >= probed.high
		return unknown || kept <= usefulShare*(probed.high-probed.low)
	}
	return keepsFew(built, probed)
}

// keepsFew reports whether few of the probed values are expected among the built ones. A side that holds
// few of its own table's values may well hold few of the other's, even if they are fewer still.
func keepsFew(built, probed columnEstimate) bool {
	return built.distinct <= usefulShare*max(commonValues(built, probed), built.domain)
}

// eachOrigin visits the scans under node, with an index in Read, where dropping the rows that have some
// value changes only those rows of node in which the column has that value.
func eachOrigin(node plan.Node, id expr.ColumnID, visit func(*plan.Scan, int)) {
	switch node := node.(type) {
	case *plan.Scan:
		visit(node, plan.IndexOf(node.Read, id))
	case *plan.FileScan:
		eachOrigin(&node.Scan, id, visit)
	case *plan.Filter:
		eachOrigin(node.Input, id, visit)
	case *plan.Sort:
		if node.Limit == plan.NoLimit {
			eachOrigin(node.Input, id, visit)
		}
	case *plan.With:
		eachOrigin(node.Body, id, visit)
	case *plan.Join:
		eachJoinOrigin(node, id, visit)
	default:
		for _, defined := range definitionsOf(node) {
			if column := defined.source(id); column != nil {
				eachOrigin(*defined.input, column.ID, visit)
			}
		}
	}
}

// eachJoinOrigin follows a column into its side, and along a key into the other.
func eachJoinOrigin(join *plan.Join, id expr.ColumnID, visit func(*plan.Scan, int)) {
	inputs := join.Children()
	for _, s := range plan.BothSides {
		if plan.IndexOf((*inputs[s]).Columns(), id) < 0 || join.Kind.Pads(s) {
			continue
		}
		eachOrigin(*inputs[s], id, visit)
		if join.NullAware {
			return
		}
		for _, key := range join.Keys {
			if other, bare := operandOf(key, s.Other()).(*expr.Column); bare && isColumn(operandOf(key, s), id) {
				eachOrigin(*inputs[s.Other()], other.ID, visit)
				return
			}
		}
	}
}
