package optimize

import (
	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
)

// usefulShare is the greatest share of a scan's rows that a runtime filter may be expected to keep.
const usefulShare = 0.6

// planRuntimeFilters has each join that drops unmatched left rows send a summary of each key, and the
// extreme of each inequality, to the scans that those rows come from.
func (p *planner) planRuntimeFilters(root plan.Node) plan.Node {
	tuning := p.Env.Tuning
	if tuning.NoRuntimeFilters || tuning.BarredFilterForms == plan.AllForms {
		return root
	}
	estimator, nextID := NewEstimator(p.Env, root), 0
	offer := func(join *plan.Join, probed expr.Expr, filter plan.RuntimeFilter) {
		column, bare := probed.(*expr.Column)
		if !bare {
			return
		}
		used := false
		eachOrigin(join.Left, column.ID, func(scan *plan.Scan, index int) {
			if tuning.AllRuntimeFilters || estimator.filterPays(join, filter, scan, index) {
				scan.RuntimeFilters = append(scan.RuntimeFilters, plan.RuntimeFilterUse{ID: nextID, Column: index})
				used = true
			}
		})
		if used {
			filter.ID = nextID
			join.RuntimeFilters = append(join.RuntimeFilters, filter)
			nextID++
		}
	}
	plan.Walk(root, func(node plan.Node) {
		join, ok := node.(*plan.Join)
		if !ok || join.Kind.KeepsUnmatched(plan.Left) {
			return
		}
		for i, key := range join.Keys {
			offer(join, key.Left, plan.RuntimeFilter{Key: i, Barred: tuning.BarredFilterForms})
		}
		if len(join.Residual) == 0 || tuning.BarredFilterForms&plan.MinMaxForm != 0 {
			return
		}
		columns := join.SideColumns()
		for _, condition := range join.Residual {
			if probed, filter := asBound(condition, columns); probed != nil {
				offer(join, probed, filter)
			}
		}
	})
	return root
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
	// A side that holds few of its own table's values may well hold few of the scan's, even if they are fewer still.
	return built.distinct <= usefulShare*max(commonValues(built, probed), built.domain)
}

// eachOrigin visits the scans under node, with an index in Read, where dropping the rows that have some
// value changes only those rows of node in which the column has that value.
func eachOrigin(node plan.Node, id expr.ColumnID, visit func(*plan.Scan, int)) {
	switch node := node.(type) {
	case *plan.Scan:
		visit(node, plan.IndexOf(node.Read, id))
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
