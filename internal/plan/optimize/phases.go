package optimize

import (
	"tidemark/internal/expr"
	"tidemark/internal/plan"
)

// Phases is an aggregation in steps, each over the rows of the one before. They lack their inputs.
type Phases struct {
	// Partial may run on any shares of the rows, if no two have equal arguments of DISTINCT.
	Partial, Final *plan.Aggregate
	Results        *plan.Project
	// MayOverflow says that a partial sum could fail where the whole does not.
	MayOverflow bool
}

// merging names the function that gives a partial result of a call, unless that is the call's own, and the one
// that merges those.
type merging struct{ part, merger string }

var mergings = map[string]merging{
	"count": {merger: "sum"}, "multi_distinct_count": {merger: "sum"}, "sum": {merger: "sum"}, "sum0": {merger: "sum0"},
	"min": {merger: "min"}, "max": {merger: "max"}, "any_value": {merger: "any_value"},
	"bool_and": {merger: "bool_and"}, "bool_or": {merger: "bool_or"},
	"group_bit_or": {merger: "group_bit_or"}, "group_bit_xor": {merger: "group_bit_xor"},
	"bitmap_agg": {merger: "bitmap_union"}, "bitmap_union": {merger: "bitmap_union"}, "hll_union": {merger: "hll_union"},
	"bitmap_union_count": {"bitmap_union", "bitmap_union_count"}, "hll_union_agg": {"hll_union", "hll_union_agg"},
}

// InPhases splits an aggregation, which it leaves as it is. It returns nil if some call cannot be split.
func InPhases(context *plan.Context, node *plan.Aggregate) *Phases {
	p, keys := &planner{Context: context}, node.Output[:len(node.Keys):len(node.Keys)]
	phases := &Phases{
		Partial: &plan.Aggregate{Keys: node.Keys, Output: keys},
		Final:   &plan.Aggregate{Keys: plan.Refs(keys), Output: keys},
		Results: &plan.Project{Exprs: plan.Refs(keys), Output: node.Output},
	}
	for _, call := range node.Calls {
		var totals []expr.Expr
		for _, way := range mergingsOf(call) {
			total, err := p.addPhases(phases, call, way)
			if err != nil {
				return nil
			}
			totals = append(totals, total)
		}
		if totals == nil {
			return nil
		}
		result, err := p.fromParts(call, totals)
		if err != nil {
			return nil
		}
		phases.Results.Exprs = append(phases.Results.Exprs, result)
		phases.MayOverflow = phases.MayOverflow || MayOverflowInParts(call)
	}
	return phases
}

func mergingsOf(call plan.AggregateCall) (ways []merging) {
	if way, merges := mergings[call.Function.Name]; merges && call.Function.Packer == "" {
		return []merging{way}
	}
	if call.Function.Name == "avg" && !call.Function.Distinct && !expr.Volatile(call.Args[0]) {
		for _, part := range partsOf(call) {
			ways = append(ways, merging{part, mergerOf(part)})
		}
	}
	return ways
}

// addPhases returns the merged result of one part of a call.
func (p *planner) addPhases(phases *Phases, call plan.AggregateCall, way merging) (part expr.Expr, err error) {
	if way.part == "" && !call.Function.Distinct && call.Function.Sums && !expr.Volatile(call.Args[0]) {
		way.part = call.Function.Name // so that an average shares it
	}
	if way.part != "" {
		if part, err = p.addCall(phases.Partial, way.part, call.Args...); err != nil {
			return nil, err
		}
	} else {
		column := p.NewColumn(call.Function.Result, call.Function.Nullable)
		phases.Partial.Calls, phases.Partial.Output = append(phases.Partial.Calls, call), append(phases.Partial.Output, column)
		part = column.Ref()
	}
	return p.addCall(phases.Final, way.merger, part)
}
