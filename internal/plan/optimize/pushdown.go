package optimize

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
)

// pushConditions moves each condition as near to the scans as its meaning allows. One that is not
// movable stays above every node that could spare it a row, and after the conditions already there.
func (p *planner) pushConditions(root plan.Node) plan.Node { return p.push(root, nil) }

// push returns the equivalent of node under the conditions, which it may overwrite.
func (p *planner) push(node plan.Node, conditions []expr.Expr) plan.Node {
	if slices.ContainsFunc(conditions, neverTrue) {
		return emptied(node)
	}
	switch node := node.(type) {
	case *plan.Scan:
		node.Filters = append(node.Filters, conditions...)
		return node
	case *plan.Filter:
		return p.push(node.Input, append(factored(node.Conditions), conditions...))
	case *plan.Project:
		below, above := restate(conditions, node.Output, node.Exprs)
		node.Input = p.push(node.Input, below)
		return plan.Filtered(node, above)
	case *plan.Aggregate:
		if len(node.Keys) > 0 {
			below, above := restate(conditions, node.Output[:len(node.Keys)], node.Keys)
			node.Input = p.push(node.Input, below)
			return plan.Filtered(node, above)
		}
	case *plan.Sort:
		node.Input = p.push(node.Input, conditions)
		return node
	case *plan.Limit:
		if node.Count == 0 {
			return emptied(node)
		}
	case *plan.UnionAll:
		return p.pushIntoUnion(node, conditions)
	case *plan.Join:
		if node.Kind == plan.InnerJoin {
			return p.pushIntoInnerJoins(node, conditions)
		}
		return p.pushIntoJoin(node, conditions)
	}
	for _, input := range node.Children() {
		*input = p.push(*input, nil)
	}
	return plan.Filtered(node, conditions)
}

func neverTrue(condition expr.Expr) bool {
	constant, ok := condition.(*expr.Constant)
	return ok && (constant.Value.Null || constant.Value.Int.IsZero())
}

// maxGrowth bounds the nodes that one step of pushing may add to a condition. Nested derived tables
// could otherwise double it at every level.
const maxGrowth = 64

// restate splits conditions into those that can be stated over a node's input, given the
// definitions of some of its output columns, and those that cannot.
func restate(conditions []expr.Expr, columns []plan.Column, definitions []expr.Expr) (below, above []expr.Expr) {
	if len(conditions) == 0 {
		return nil, nil
	}
	defined := make(map[expr.ColumnID]expr.Expr, len(columns))
	for i, column := range columns {
		defined[column.ID] = definitions[i]
	}
	for _, condition := range conditions {
		if restated := substitute(condition, defined); restated != nil && movable(restated) {
			below = append(below, expr.Conjuncts(restated)...)
		} else {
			above = append(above, condition)
		}
	}
	return below, above
}

// substitute returns nil if e uses a column that is not defined, or would grow too much.
func substitute(e expr.Expr, defined map[expr.ColumnID]expr.Expr) expr.Expr {
	growth := 0
	plan.EachColumn(e, func(column *expr.Column) {
		if definition := defined[column.ID]; definition != nil && growth <= maxGrowth {
			growth += plan.Size(definition) - 1
		} else {
			growth = maxGrowth + 1
		}
	})
	if growth > maxGrowth {
		return nil
	}
	return expr.Rewrite(e, func(e expr.Expr) expr.Expr {
		if column, ok := e.(*expr.Column); ok {
			return defined[column.ID]
		}
		return nil
	})
}

func (p *planner) pushIntoUnion(union *plan.UnionAll, conditions []expr.Expr) plan.Node {
	var above []expr.Expr
	for i, input := range union.Inputs {
		// Only the IDs of the columns differ between inputs, so above is the same for each.
		var below []expr.Expr
		below, above = restate(conditions, union.Output, plan.Refs(input.Columns()))
		union.Inputs[i] = p.push(input, below)
	}
	return plan.Filtered(union, above)
}

// pushIntoInnerJoins treats adjacent inner joins as one. It leaves the conditions that span their
// inputs on the topmost, for orderJoins to place.
func (p *planner) pushIntoInnerJoins(top *plan.Join, conditions []expr.Expr) plan.Node {
	graph := flatten(top)
	conditions = append(factored(graph.conditions), conditions...)
	if slices.ContainsFunc(conditions, neverTrue) {
		return emptied(top)
	}
	conditions = append(conditions, p.carryConstants(conditions, conditions)...)
	below := make([][]expr.Expr, len(graph.leaves))
	for _, condition := range conditions {
		if leaf, alone := graph.leavesOf(condition).only(); alone && movable(condition) {
			below[leaf] = append(below[leaf], condition)
		} else {
			top.Residual = append(top.Residual, condition)
		}
	}
	for i, leaf := range graph.leaves {
		*leaf = p.push(*leaf, below[i])
	}
	return top
}

// pushIntoJoin handles an outer, semi or anti join. A condition from above may go to a side that is
// never padded, and one of the join's own to a side whose unmatched rows are dropped anyway.
func (p *planner) pushIntoJoin(join *plan.Join, conditions []expr.Expr) plan.Node {
	join.Residual = factored(join.Residual)
	columns := join.SideColumns()
	var below [2][]expr.Expr
	distribute := func(conditions []expr.Expr, open func(plan.Side) bool) (rest []expr.Expr) {
		for _, condition := range conditions {
			to := slices.IndexFunc(plan.BothSides[:], func(s plan.Side) bool { return open(s) && columns[s].Covers(condition) })
			if to >= 0 && movable(condition) {
				below[to] = append(below[to], condition)
			} else {
				rest = append(rest, condition)
			}
		}
		return rest
	}
	dropsUnmatched := func(s plan.Side) bool { return !join.Kind.KeepsUnmatched(s) }

	above := distribute(conditions, func(s plan.Side) bool { return join.Kind.Shows(s) && !join.Kind.Pads(s) })
	carried := p.carryConstants(slices.Concat(below[plan.Left], below[plan.Right], join.Residual), join.Residual)
	join.Residual = distribute(join.Residual, dropsUnmatched)
	distribute(carried, dropsUnmatched)
	join.Left, join.Right = p.push(join.Left, below[plan.Left]), p.push(join.Right, below[plan.Right])
	return plan.Filtered(join, above)
}
