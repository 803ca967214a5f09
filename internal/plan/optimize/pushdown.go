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
		for _, condition := range conditions {
			node.Filters = append(node.Filters, expr.Conjuncts(expr.WithColumnRanges(condition))...)
		}
		node.Filters = withoutRepeats(node.Filters)
		return node
	case *plan.FileScan:
		p.push(&node.Scan, conditions)
		return node
	case *plan.Listing:
		node.Hints = withoutRepeats(slices.DeleteFunc(slices.Clone(conditions), func(e expr.Expr) bool { return !expr.Movable(e) }))
	case *plan.Filter:
		return p.push(node.Input, append(expr.Factored(node.Conditions), conditions...))
	case *plan.Sort:
		node.Input = p.push(node.Input, conditions)
		return node
	case *plan.Limit:
		if node.Count == 0 {
			return emptied(node)
		}
	case *plan.Join:
		if node.Kind == plan.InnerJoin {
			return p.pushIntoInnerJoins(node, conditions)
		}
		return p.pushIntoJoin(node, conditions)
	case *plan.With:
		return p.pushIntoWith(node, conditions)
	case *plan.SharedScan:
		if p.demands == nil {
			p.demands = map[plan.SharedID][]demand{}
		}
		p.demands[node.ID] = append(p.demands[node.ID], demand{node, slices.Clone(conditions)})
	}
	above, definitions := conditions, definitionsOf(node)
	for i, input := range node.Children() {
		var below []expr.Expr
		if definitions != nil {
			// Only the IDs of the columns differ between the inputs of a union, so above is the same for each.
			below, above = definitions[i].restate(conditions)
		}
		*input = p.push(*input, below)
	}
	return plan.Filtered(node, withoutRepeats(above))
}

func neverTrue(condition expr.Expr) bool {
	constant, ok := condition.(*expr.Constant)
	return ok && (constant.Value.Null || constant.Value.Int.IsZero())
}

// withoutRepeats drops, in place, each condition that repeats one of the first few.
func withoutRepeats(conditions []expr.Expr) []expr.Expr {
	kept := conditions[:0]
	for _, condition := range conditions {
		if expr.IndexOfEqual(kept[:min(len(kept), maxImplied)], condition) < 0 {
			kept = append(kept, condition)
		}
	}
	return kept
}

// maxGrowth bounds the nodes that one step of pushing may add to a condition. Nested derived tables
// could otherwise double it at every level.
const maxGrowth = 64

// restate splits conditions into those that can be stated over the input and those that cannot. What
// the latter imply for the input goes below too.
func (d *definition) restate(conditions []expr.Expr) (below, above []expr.Expr) {
	if len(conditions) == 0 {
		return nil, nil
	}
	defined := d.byID()
	lower := func(conditions []expr.Expr) (rest []expr.Expr) {
		for _, condition := range conditions {
			if restated := substitute(condition, defined); restated != nil && expr.Movable(restated) {
				below = append(below, expr.Conjuncts(restated)...)
			} else {
				rest = append(rest, condition)
			}
		}
		return rest
	}
	above = lower(conditions)
	lower(impliedOn(above, d.columns))
	return below, above
}

func (d *definition) byID() map[expr.ColumnID]expr.Expr {
	defined := make(map[expr.ColumnID]expr.Expr, len(d.columns))
	for i, column := range d.columns {
		defined[column.ID] = d.exprs[i]
	}
	return defined
}

// substitute returns nil if e uses a column that is not defined, or would grow too much.
func substitute(e expr.Expr, defined map[expr.ColumnID]expr.Expr) expr.Expr {
	growth := 0
	plan.EachColumn(e, func(column *expr.Column) {
		// A volatile definition is refused here, as folding could hide that it was copied.
		if definition := defined[column.ID]; definition != nil && growth <= maxGrowth && !expr.Volatile(definition) {
			growth += plan.Size(definition) - 1
		} else {
			growth = maxGrowth + 1
		}
	})
	if growth > maxGrowth {
		return nil
	}
	return expr.Substitute(e, defined)
}

// demand is the conditions that one reader puts on a shared result.
type demand struct {
	reader     *plan.SharedScan
	conditions []expr.Expr
}

// pushIntoWith keeps only the rows of a shared result that some reader wants.
func (p *planner) pushIntoWith(with *plan.With, conditions []expr.Expr) plan.Node {
	with.Body = p.push(with.Body, conditions)
	demands, columns := p.demands[with.ID], with.Definition.Columns()
	if len(demands) == 0 {
		return with.Body
	}
	wanted, size := make([]expr.Expr, len(demands)), 0
	for i, demand := range demands {
		shared := definition{columns: demand.reader.Output}
		for _, position := range demand.reader.Positions {
			shared.exprs = append(shared.exprs, columns[position].Ref())
		}
		restated, _ := shared.restate(demand.conditions)
		wanted[i] = expr.NewAnd(restated...)
		size += plan.Size(wanted[i])
	}
	// Results that each read the one before twice would double the condition at every step.
	if size > maxGrowth*maxImplied {
		wanted = []expr.Expr{expr.NewBool(true)}
	}
	with.Definition = p.push(with.Definition, expr.Factored(expr.Conjuncts(expr.NewOr(wanted...))))
	return with
}

// pushIntoInnerJoins treats adjacent inner joins as one.
func (p *planner) pushIntoInnerJoins(top *plan.Join, conditions []expr.Expr) plan.Node {
	graph, spans := flattenInnerJoins(top)
	conditions = p.withSafeKeys(graph, append(expr.Factored(graph.conditions), conditions...))
	known := slices.Clone(conditions)
	for _, leaf := range graph.leaves {
		known = append(known, factsOf(*leaf, 0)...)
	}
	conditions = append(conditions, p.carryConstants(known, conditions)...)
	if slices.ContainsFunc(conditions, neverTrue) {
		return emptied(top)
	}
	below := make([][]expr.Expr, len(graph.leaves))
	for _, condition := range conditions {
		leaves := graph.leavesOf(condition)
		if leaf, alone := leaves.only(); alone && expr.Movable(condition) {
			below[leaf] = append(below[leaf], condition)
			continue
		}
		needed := graph.waitsFor(condition)
		lowest := spans[slices.IndexFunc(spans, func(s span) bool { return needed.within(s.leaves) })].join
		lowest.Residual = append(lowest.Residual, condition)
		for leaf := range leaves.all() {
			below[leaf] = append(below[leaf], impliedOn([]expr.Expr{condition}, (*graph.leaves[leaf]).Columns())...)
		}
	}
	for i, leaf := range graph.leaves {
		*leaf = p.push(*leaf, below[i])
	}
	return top
}

// pushIntoJoin handles any join but an inner one. A condition from above may go to a side that is
// never padded, and one of the join's own to a side whose unmatched rows are dropped anyway.
func (p *planner) pushIntoJoin(join *plan.Join, conditions []expr.Expr) plan.Node {
	join.Residual = expr.Factored(join.Residual)
	columns, inputs := join.SideColumns(), join.Children()
	var below [2][]expr.Expr
	distribute := func(conditions []expr.Expr, open func(plan.Side) bool) (rest []expr.Expr) {
		for _, condition := range conditions {
			to := slices.IndexFunc(plan.BothSides[:], func(s plan.Side) bool { return open(s) && columns[s].Covers(condition) })
			if to >= 0 && expr.Movable(condition) {
				below[to] = append(below[to], condition)
			} else {
				rest = append(rest, condition)
			}
		}
		for _, s := range plan.BothSides {
			if open(s) {
				below[s] = append(below[s], impliedOn(rest, (*inputs[s]).Columns())...)
			}
		}
		return rest
	}
	dropsUnmatched := func(s plan.Side) bool { return !join.Kind.KeepsUnmatched(s) }

	above := distribute(conditions, func(s plan.Side) bool { return join.Kind.Shows(s) && !join.Kind.Pads(s) })
	known := slices.Concat(below[plan.Left], below[plan.Right], join.Residual, factsOf(join.Left, 0), factsOf(join.Right, 0))
	carried := p.carryConstants(known, join.Residual)
	join.Residual = distribute(join.Residual, dropsUnmatched)
	distribute(carried, dropsUnmatched)
	join.Left, join.Right = p.push(join.Left, below[plan.Left]), p.push(join.Right, below[plan.Right])
	return plan.Filtered(join, above)
}
