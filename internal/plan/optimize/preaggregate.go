package optimize

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

const (
	// worthwhile is the greatest share of the cost that may remain for a split to be made. It leaves
	// room for errors in the estimates.
	worthwhile = 0.6
	// maxSummedDigits is the widest DECIMAL of which no part of a table has a sum that overflows.
	maxSummedDigits = 26
)

// preaggregate splits an aggregation in two where the first half can shrink the input of joins or
// grouping sets. They treat all rows alike that agree on the columns which they use, so they can take
// one row for all those, which carries their partial results to the second half.
func (p *planner) preaggregate(root plan.Node) plan.Node {
	estimator, changed := NewEstimator(p.Env, root), false
	var visit func(place *plan.Node)
	visit = func(place *plan.Node) {
		for _, input := range (*place).Children() {
			visit(input)
		}
		node, ok := (*place).(*plan.Aggregate)
		if !ok || len(node.Keys) == 0 || slices.ContainsFunc(node.Keys, expr.Volatile) {
			return
		}
		if best := bestSplit(estimator, node); best != nil {
			if whole, err := p.split(node, best); err == nil { // splitting only ever saves work
				// The estimates under it are now stale, but those of its result hold for the nodes above.
				*place, changed = whole, true
			}
		}
	}
	if visit(&root); !changed {
		return root
	}
	return p.orderJoins(p.pruneColumns(root))
}

// splitPoint is a place under an aggregation where its first half could go.
type splitPoint struct {
	place *plan.Node
	// path lists the nodes between the aggregation and the place.
	path []plan.Node
	// needed holds the columns that are used above other than by args, which restates the argument of
	// each call that has one.
	needed plan.ColumnSet
	args   []expr.Expr
}

// bestSplit returns nil if no split is possible and worthwhile.
func bestSplit(estimator *Estimator, node *plan.Aggregate) (best *splitPoint) {
	point := splitPoint{place: &node.Input, needed: alsoUsed(nil, node.Keys)}
	for _, call := range node.Calls {
		if !splittable(call) {
			return nil
		}
		point.args = append(point.args, call.Args...)
	}
	// above is the cost of all the work that a split at the point would shrink.
	above := groupingCost(estimator.Rows(node.Input), estimator.Rows(node), node.Output[:len(node.Keys)])
	mostSaved := 0.0
	for point.descend(estimator) {
		passed := point.path[len(point.path)-1]
		if _, projects := passed.(*plan.Project); projects {
			continue
		}
		above += estimator.Rows(*point.place) + estimator.Rows(passed)*outputCost
		keys := point.keys()
		if len(keys) == 0 || slices.ContainsFunc(keys, losesByGrouping) {
			continue
		}
		rows, groups := estimator.Rows(*point.place), estimator.groups(*point.place, plan.Refs(keys))
		cost := groupingCost(rows, groups, keys) + above*groups/rows
		if cost < worthwhile*above && above-cost > mostSaved {
			best, mostSaved = new(point), above-cost
		}
	}
	return best
}

func groupingCost(rows, groups float64, keys []plan.Column) float64 {
	words := wordsOf(keys)
	return rows*(probeCost(groups)+wordCost*words) + groups*(buildCost+wordCost*words)
}

// losesByGrouping reports whether a column cannot be a key, or has equal values that differ, as 0 and -0 do.
func losesByGrouping(column plan.Column) bool {
	return column.Type.Kind.IsFloat() || column.Type.Kind.IsSketch()
}

// splittable reports whether a call can be computed from partial results, also of rows that it will not see.
func splittable(call plan.AggregateCall) bool {
	if call.Function.Distinct || len(call.Args) > 1 || len(call.Args) == 1 && !expr.Movable(call.Args[0]) {
		return false
	}
	switch name := call.Function.Name; name {
	case "count", "min", "max":
		return true
	case "sum", "avg":
		t := call.Args[0].Type()
		if t.Kind == types.Decimal {
			return name == "sum" && t.Precision <= maxSummedDigits
		}
		return t.Kind != types.LargeInt
	}
	return false
}

func (s *splitPoint) keys() []plan.Column {
	return slices.DeleteFunc(slices.Clone((*s.place).Columns()), func(column plan.Column) bool { return !s.needed.Has(column.ID) })
}

// descend moves the point to an input of its node, if it can.
func (s *splitPoint) descend(estimator *Estimator) bool {
	node := *s.place
	var next *plan.Node
	var uses []expr.Expr
	switch node := node.(type) {
	case *plan.Filter:
		next, uses = &node.Input, node.Conditions
	case *plan.Project:
		next, uses = &node.Input, keepUsed(s.needed, node.Exprs, node.Output)
	case *plan.Expand:
		next = &node.Input
		for _, set := range node.Sets {
			uses = append(uses, keepUsed(s.needed, set, node.Output)...)
		}
	case *plan.Join:
		next, uses = s.inputWithArgs(estimator, node), conditionsOf(node)
	}
	if next == nil || slices.ContainsFunc(uses, expr.Volatile) {
		return false
	}
	args := slices.Clone(s.args)
	for _, defined := range definitionsOf(node) {
		byID := defined.byID()
		for i, arg := range args {
			if args[i] = substitute(arg, byID); args[i] == nil || !expr.Movable(args[i]) {
				return false
			}
		}
	}
	*s = splitPoint{place: next, path: append(slices.Clip(s.path), node), needed: alsoUsed(s.needed, uses), args: args}
	return true
}

// inputWithArgs returns the larger input that is never padded and has all the arguments, or nil.
func (s *splitPoint) inputWithArgs(estimator *Estimator, join *plan.Join) (found *plan.Node) {
	columns := join.SideColumns()
	for side, input := range join.Children() {
		lacks := func(arg expr.Expr) bool { return !columns[side].Covers(arg) }
		if !join.Kind.Shows(plan.Side(side)) || join.Kind.Pads(plan.Side(side)) || slices.ContainsFunc(s.args, lacks) {
			continue
		}
		if found == nil || estimator.Rows(*input) > estimator.Rows(*found) {
			found = input
		}
	}
	return found
}

// halves collects the two aggregations that replace one.
type halves struct {
	*planner
	first, second plan.Aggregate
}

// split returns the replacement of node. It changes the nodes under it unless it fails.
func (p *planner) split(node *plan.Aggregate, at *splitPoint) (plan.Node, error) {
	keys, groups := at.keys(), node.Output[:len(node.Keys)]
	h := halves{
		planner: p,
		first:   plan.Aggregate{Input: *at.place, Keys: plan.Refs(keys), Output: keys},
		second:  plan.Aggregate{Keys: node.Keys, Output: slices.Clone(groups)},
	}
	results, args := plan.Refs(groups), at.args
	for _, call := range node.Calls {
		result, err := h.result(call, args[:len(call.Args)])
		if err != nil {
			return nil, err
		}
		results, args = append(results, result), args[len(call.Args):]
	}
	*at.place = &h.first
	for _, passed := range at.path {
		carry(passed, h.first.Output[len(keys):])
	}
	h.second.Input = node.Input
	return &plan.Project{Input: &h.second, Exprs: results, Output: node.Output}, nil
}

// result returns the value of a call over the columns of the second half.
func (h *halves) result(call plan.AggregateCall, args []expr.Expr) (expr.Expr, error) {
	name := call.Function.Name
	if name != "avg" {
		return h.inTwoSteps(name, args, call.Function.Result)
	}
	sum, err := h.inTwoSteps("sum", args, call.Function.Result)
	if err != nil {
		return nil, err
	}
	count, err := h.inTwoSteps("count", args, call.Function.Result)
	if err != nil {
		return nil, err
	}
	return h.Build.Binary(sql.OpDivide, sum, count)
}

func (h *halves) inTwoSteps(name string, args []expr.Expr, result types.Type) (expr.Expr, error) {
	partial, err := h.addCall(&h.first, name, args)
	if err != nil {
		return nil, err
	}
	if name == "count" {
		name = "sum"
	}
	total, err := h.addCall(&h.second, name, []expr.Expr{partial})
	if err != nil {
		return nil, err
	}
	return h.Build.Cast(total, result, false)
}

func (p *planner) addCall(node *plan.Aggregate, name string, args []expr.Expr) (expr.Expr, error) {
	function, args, err := p.Build.Aggregate(name, args, false, nil)
	if err != nil {
		return nil, err
	}
	column := p.NewColumn(function.Result, function.Nullable)
	node.Calls, node.Output = append(node.Calls, plan.AggregateCall{Function: function, Args: args}), append(node.Output, column)
	return column.Ref(), nil
}

// carry makes a node pass on more columns of its input.
func carry(node plan.Node, columns []plan.Column) {
	switch node := node.(type) {
	case *plan.Project:
		node.Exprs, node.Output = slices.Concat(node.Exprs, plan.Refs(columns)), slices.Concat(node.Output, columns)
	case *plan.Expand:
		for i, set := range node.Sets {
			node.Sets[i] = slices.Concat(set, plan.Refs(columns))
		}
		node.Output = slices.Concat(node.Output, columns)
	case *plan.Join:
		node.Output = slices.Concat(node.Output, columns)
	}
}
