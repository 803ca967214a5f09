package optimize

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/types"
)

const (
	// worthwhile is the greatest share of the cost that may remain for a split to be made. It leaves
	// room for errors in the estimates.
	worthwhile = 0.6
	// guardCost is that of a CASE around an argument, for each row.
	guardCost = 0.5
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
	// guards, unless nil, holds for each call the CASE that is left to the second half, or nil.
	guards []*expr.Case
	// countsRows says that some call has no argument, and padded that a join on the path may make the partial results NULL.
	countsRows, padded bool
}

// bestSplit returns nil if no split is possible and worthwhile.
func bestSplit(estimator *Estimator, node *plan.Aggregate) *splitPoint {
	if !allSplittable(node.Calls) {
		return nil
	}
	whole := splitPoint{place: &node.Input, needed: alsoUsed(nil, node.Keys)}
	unguarded := splitPoint{place: &node.Input, needed: alsoUsed(nil, node.Keys), guards: make([]*expr.Case, len(node.Calls))}
	guarded := 0.0
	for i, call := range node.Calls {
		whole.args = append(whole.args, call.Args...)
		if len(call.Args) == 0 {
			whole.countsRows, unguarded.countsRows = true, true
		}
		guard := guardOf(call)
		if guard == nil {
			unguarded.args = append(unguarded.args, call.Args...)
			continue
		}
		unguarded.needed.AddUsedBy(guard.Whens[0].Condition)
		unguarded.guards[i], unguarded.args, guarded = guard, append(unguarded.args, guard.Whens[0].Result), guarded+1
	}
	rows := estimator.Rows(node.Input)
	above := groupingCost(rows, estimator.Rows(node), node.Output[:len(node.Keys)])
	best, saved := whole.search(estimator, above)
	if guarded > 0 {
		if other, more := unguarded.search(estimator, above+guarded*guardCost*rows); more > saved {
			return other
		}
	}
	return best
}

// guardOf returns the argument of a call if it is a CASE that only chooses the rows that count.
func guardOf(call plan.AggregateCall) *expr.Case {
	if len(call.Args) != 1 {
		return nil
	}
	guard, ok := call.Args[0].(*expr.Case)
	if !ok || len(guard.Whens) != 1 {
		return nil
	}
	otherwise, ok := guard.Else.(*expr.Constant)
	if ok && (otherwise.Value.Null || call.Function.Name == "sum" && otherwise.Value == types.Value{}) {
		return guard
	}
	return nil
}

// search returns the point at or under this one that saves the most, or nil. above is the cost of all the
// work that a split here would shrink.
func (s *splitPoint) search(estimator *Estimator, above float64) (best *splitPoint, mostSaved float64) {
	point := *s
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
	return best, mostSaved
}

func groupingCost(rows, groups float64, keys []plan.Column) float64 {
	words := wordsOf(keys)
	return rows*(probeCost(groups)+wordCost*words) + groups*(1+buildCost+wordCost*words)
}

// losesByGrouping reports whether a column cannot be a key, or has equal values that differ, as 0 and -0 do.
func losesByGrouping(column plan.Column) bool {
	return column.Type.Kind.IsFloat() || column.Type.Kind.IsSketch()
}

func (s *splitPoint) keys() []plan.Column {
	return slices.DeleteFunc(slices.Clone((*s.place).Columns()), func(column plan.Column) bool { return !s.needed.Has(column.ID) })
}

// descend moves the point to an input of its node, if it can.
func (s *splitPoint) descend(estimator *Estimator) bool {
	node := *s.place
	var next *plan.Node
	var uses []expr.Expr
	var pads bool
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
		next, pads = s.inputWithArgs(estimator, node)
		uses = conditionsOf(node)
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
	s.place, s.path, s.needed = next, append(slices.Clip(s.path), node), alsoUsed(s.needed, uses)
	s.args, s.padded = args, s.padded || pads
	return true
}

// inputWithArgs returns the larger input that has all the arguments, or nil. One that is padded serves only if each call skips those rows.
func (s *splitPoint) inputWithArgs(estimator *Estimator, join *plan.Join) (found *plan.Node, pads bool) {
	// A SingleJoin must see how many rows match.
	skipsPadding := join.Kind != plan.SingleJoin && !s.countsRows && len(s.args) > 0 && !slices.ContainsFunc(s.args, isNoColumn)
	columns := join.SideColumns()
	for side, input := range join.Children() {
		lacks := func(arg expr.Expr) bool { return !columns[side].Covers(arg) }
		if !join.Kind.Shows(plan.Side(side)) || join.Kind.Pads(plan.Side(side)) && !skipsPadding || slices.ContainsFunc(s.args, lacks) {
			continue
		}
		if found == nil || estimator.Rows(*input) > estimator.Rows(*found) {
			found, pads = input, join.Kind.Pads(plan.Side(side))
		}
	}
	return found, pads
}

func isNoColumn(e expr.Expr) bool {
	_, isColumn := e.(*expr.Column)
	return !isColumn
}

// halves collects the two aggregations that replace one.
type halves struct {
	*planner
	first, second plan.Aggregate
	padded        bool
}

// split returns the replacement of node. It changes the nodes under it unless it fails.
func (p *planner) split(node *plan.Aggregate, at *splitPoint) (plan.Node, error) {
	keys, groups := at.keys(), node.Output[:len(node.Keys)]
	h := halves{
		planner: p,
		padded:  at.padded,
		first:   plan.Aggregate{Input: *at.place, Keys: plan.Refs(keys), Output: keys},
		second:  plan.Aggregate{Keys: node.Keys, Output: slices.Clone(groups)},
	}
	results, args := plan.Refs(groups), at.args
	for i, call := range node.Calls {
		var guard *expr.Case
		if at.guards != nil {
			guard = at.guards[i]
		}
		result, err := h.result(call, args[:len(call.Args)], guard)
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

// result returns the value of a call over the columns of the second half. guard may be nil.
func (h *halves) result(call plan.AggregateCall, args []expr.Expr, guard *expr.Case) (expr.Expr, error) {
	var totals []expr.Expr
	for _, name := range partsOf(call) {
		part, err := h.addCall(&h.first, name, args...)
		if err == nil && h.padded {
			part, err = h.afterPadding(part, name)
		}
		if err == nil && guard != nil {
			otherwise := guard.Else
			if name == "count" {
				otherwise = expr.NewConstant(part.Type(), types.IntValue(0))
			}
			part, err = h.Build.Case(nil, []expr.When{{Condition: guard.Whens[0].Condition, Result: part}}, otherwise)
		}
		if err == nil {
			part, err = h.addCall(&h.second, mergerOf(name), part)
		}
		if err != nil {
			return nil, err
		}
		totals = append(totals, part)
	}
	return h.fromParts(call, totals)
}

// afterPadding returns a partial result as the second half reads it, where a padded row has counted nothing.
func (h *halves) afterPadding(part expr.Expr, function string) (expr.Expr, error) {
	h.Nullable[part.(*expr.Column).ID] = true
	if function != "count" {
		return part, nil
	}
	return h.Build.Call("coalesce", part, expr.NewConstant(part.Type(), types.IntValue(0)))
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
