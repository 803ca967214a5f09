package optimize

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/types"
)

// maxSummedDigits is the widest DECIMAL of which no part of a table has a sum that overflows.
const maxSummedDigits = 26

// splittable reports whether a call can be computed from partial results, also of rows that it will not see.
func splittable(call plan.AggregateCall) bool {
	if call.Function.Distinct || len(call.Args) > 1 || len(call.Args) == 1 && !expr.Movable(call.Args[0]) {
		return false
	}
	switch name := call.Function.Name; name {
	case "count", "min", "max":
		return true
	case "sum", "avg":
		return !MayOverflowInParts(call) && (name == "sum" || call.Args[0].Type().Kind != types.Decimal)
	}
	return false
}

// MayOverflowInParts reports whether a call could fail over some of the rows, and not over all.
func MayOverflowInParts(call plan.AggregateCall) bool {
	if !call.Function.Sums {
		return false
	}
	t := call.Args[0].Type()
	return t.Kind == types.LargeInt || t.Kind == types.Decimal && t.Precision > maxSummedDigits
}

func allSplittable(calls []plan.AggregateCall) bool {
	return !slices.ContainsFunc(calls, func(call plan.AggregateCall) bool { return !splittable(call) })
}

// partsOf names the functions from whose results that of a splittable call follows.
func partsOf(call plan.AggregateCall) []string {
	if call.Function.Name == "avg" {
		return []string{"sum", "count"}
	}
	return []string{call.Function.Name}
}

// mergerOf names the function that combines partial results of another.
func mergerOf(part string) string {
	if part == "count" {
		return "sum"
	}
	return part
}

// fromParts returns the value of a call, given those of its parts.
func (p *planner) fromParts(call plan.AggregateCall, parts []expr.Expr) (expr.Expr, error) {
	if len(parts) == 1 {
		return p.Build.Cast(parts[0], call.Function.Result, false)
	}
	return p.Build.Mean(parts[0], parts[1], call.Function.Result)
}

// addCall has node compute a function, unless one of its first few calls does, and returns the result.
func (p *planner) addCall(node *plan.Aggregate, name string, args ...expr.Expr) (expr.Expr, error) {
	function, args, err := p.Build.Aggregate(name, slices.Clone(args), false, nil)
	if err != nil {
		return nil, err
	}
	for i, call := range node.Calls[:min(len(node.Calls), maxImplied)] {
		if call.Function.Name == function.Name && !call.Function.Distinct && slices.EqualFunc(call.Args, args, expr.Equal) {
			return node.Output[len(node.Keys)+i].Ref(), nil
		}
	}
	column := p.NewColumn(function.Result, function.Nullable)
	node.Calls, node.Output = append(node.Calls, plan.AggregateCall{Function: function, Args: args}), append(node.Output, column)
	return column.Ref(), nil
}
