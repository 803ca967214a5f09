package optimize

import (
	"tidemark/internal/expr"
	"tidemark/internal/plan"
)

// usefulShare is the greatest share of a scan's rows that a runtime filter may be expected to keep.
const usefulShare = 0.6

// planRuntimeFilters has each join that drops unmatched left rows send a summary of each key to the
// scans that those rows come from.
func (p *planner) planRuntimeFilters(root plan.Node) plan.Node {
	if p.Env.Tuning.NoRuntimeFilters {
		return root
	}
	estimator, nextID := NewEstimator(p.Env, root), 0
	plan.Walk(root, func(node plan.Node) {
		join, ok := node.(*plan.Join)
		if !ok || join.Kind.KeepsUnmatched(plan.Left) {
			return
		}
		for i, key := range join.Keys {
			column, bare := key.Left.(*expr.Column)
			if !bare {
				continue
			}
			used := false
			eachOrigin(join.Left, column.ID, func(scan *plan.Scan, index int) {
				if p.Env.Tuning.AllRuntimeFilters || estimator.filterPays(join, key, scan, index) {
					scan.RuntimeFilters = append(scan.RuntimeFilters, plan.RuntimeFilterUse{ID: nextID, Column: index})
					used = true
				}
			})
			if used {
				join.RuntimeFilters = append(join.RuntimeFilters, plan.RuntimeFilter{ID: nextID, Key: i})
				nextID++
			}
		}
	})
	return root
}

// filterPays reports whether a filter is expected to drop enough of a scan's rows, and to cost less to
// make than the scan does.
func (e *Estimator) filterPays(join *plan.Join, key plan.JoinKey, scan *plan.Scan, index int) bool {
	built, probed := estimateExpr(key.Right, e.columnsOf(join.Right)), e.column(scan, scan.Read[index].ID)
	if e.Rows(join.Right) > e.tableRows(scan) {
		return false
	}
	// A side that holds few of its own table's values may well hold few of the scan's, even if they are fewer still.
	return built.distinct <= usefulShare*max(commonValues(built, probed), built.domain)
}

// eachOrigin visits the scans under node, with an index in Read, where dropping the rows that have some
// value changes only those rows of node in which the column has that value.
func eachOrigin(node plan.Node, id expr.ColumnID, visit func(*plan.Scan, int)) {
	switch node := node.(type) {
	case *plan.Scan:
		visit(node, indexOf(node.Read, id))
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
		if indexOf((*inputs[s]).Columns(), id) < 0 || join.Kind.Pads(s) {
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
