package rewrite

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/storage/derive"
	"tidemark/internal/types"
)

// derivation computes an aggregate by applying merger to the results of stored, over the same arguments.
type derivation struct{ stored, merger string }

var derivations = map[string][]derivation{
	"count":              {{"count", "sum0"}},
	"sum":                {{"sum", "sum"}},
	"sum0":               {{"sum0", "sum0"}, {"sum", "sum0"}},
	"min":                {{"min", "min"}},
	"max":                {{"max", "max"}},
	"any_value":          {{"any_value", "any_value"}},
	"bool_and":           {{"bool_and", "bool_and"}},
	"bool_or":            {{"bool_or", "bool_or"}},
	"bitmap_agg":         {{"bitmap_agg", "bitmap_union"}},
	"bitmap_union":       {{"bitmap_union", "bitmap_union"}},
	"bitmap_union_count": {{"bitmap_union", "bitmap_union_count"}},
	"hll_union":          {{"hll_union", "hll_union"}},
	"hll_union_agg":      {{"hll_union", "hll_union_agg"}},
}

// ignoringRepeats lists the aggregates, besides those with DISTINCT, to which a repeated row makes no difference.
var ignoringRepeats = []string{
	"min", "max", "any_value", "bool_and", "bool_or", "approx_count_distinct",
	"bitmap_agg", "bitmap_union", "bitmap_union_count", "hll_union", "hll_union_agg",
}

// derive returns the result of a call over the columns of the new aggregation, or nil.
func (g *regrouping) derive(call plan.AggregateCall) expr.Expr {
	written := plan.SubstituteAll(call.Args, g.passed)
	args, ok := each(written, g.query.resolve)
	if !ok {
		return nil
	}
	var result expr.Expr
	switch name := call.Function.Name; {
	case call.Function.Distinct && name == "count" && len(args) == 1:
		result = g.distinctCount(args[0])
	case call.Function.Distinct:
	case name == "avg":
		result = g.average(args[0], call.Function.Result)
	default:
		result = g.combined(name, args...)
	}
	ignoresRepeats := call.Function.Distinct || slices.Contains(ignoringRepeats, call.Function.Name)
	if result == nil && ignoresRepeats && len(expr.Columns(args...)) > 0 && len(g.match.view.grouped.keys) > 0 && !slices.ContainsFunc(args, isFloat) {
		if call.Args, ok = each(written, g.key); ok {
			return g.addCall(call)
		}
	}
	if result == nil {
		return nil
	}
	return orNil(g.asType(result, call.Function.Result))
}

// orNil drops the reason why an expression cannot be built, since the query is then left as it is.
func orNil(e expr.Expr, err error) expr.Expr {
	if err != nil {
		return nil
	}
	return e
}

// combined returns the named aggregate of source columns from the stored results of groups, or nil.
func (g *regrouping) combined(name string, args ...expr.Expr) expr.Expr {
	for _, way := range derivations[name] {
		stored, ok := g.newCall(way.stored, args...)
		if !ok {
			continue
		}
		if partial := g.measure(stored); partial != nil {
			if merger, ok := g.newCall(way.merger, partial); ok {
				return g.addCall(merger)
			}
		}
	}
	return nil
}

func (r *rewriter) newCall(name string, args ...expr.Expr) (plan.AggregateCall, bool) {
	function, args, err := r.Build.Aggregate(name, args, false, nil)
	return plan.AggregateCall{Function: function, Args: args}, err == nil
}

func (g *regrouping) addCall(call plan.AggregateCall) expr.Expr {
	column := g.NewColumn(call.Function.Result, call.Function.Nullable)
	g.merged.Calls, g.merged.Output = append(g.merged.Calls, call), append(g.merged.Output, column)
	return column.Ref()
}

func (g *regrouping) average(arg expr.Expr, result types.Type) expr.Expr {
	total, count := g.combined("sum", arg), g.combined("count", arg)
	if count == nil && !expr.Nullable(arg, func(id expr.ColumnID) bool { return g.Nullable[id] }) {
		count = g.combined("count")
	}
	if total == nil || count == nil {
		return nil
	}
	return orNil(g.Build.Mean(total, count, result))
}

// distinctCount counts the values that the view has kept, or the members of two sets: of the integers that are not negative, and of the others inverted.
func (g *regrouping) distinctCount(arg expr.Expr) expr.Expr {
	if values := g.measure(plan.AggregateCall(derive.EveryValueOf(arg))); values != nil {
		function, args, err := g.Build.Aggregate("count", []expr.Expr{values}, true, nil)
		if err == nil {
			return g.addCall(plan.AggregateCall{Function: function, Args: args})
		}
	}
	sets := setsOf(g.Build, arg)
	counts, ok := each(sets, func(set expr.Expr) expr.Expr { return g.combined("bitmap_union_count", set) })
	if !ok || sets == nil {
		return nil
	}
	return orNil(g.Build.Binary(sql.OpAdd, counts[0], counts[1]))
}

// setsOf returns to_bitmap(n) and to_bitmap(~n), of which exactly one holds something for each n. It returns
// nil unless n is an integer of at most 64 bits.
func setsOf(build expr.Builder, n expr.Expr) []expr.Expr {
	if kind := n.Type().Kind; !kind.IsInteger() || kind == types.LargeInt {
		return nil
	}
	inverted := orNil(build.Unary(sql.OpBitNot, n))
	if inverted == nil {
		return nil
	}
	sets, _ := each([]expr.Expr{n, inverted}, func(e expr.Expr) expr.Expr { return orNil(build.Call("to_bitmap", e)) })
	return sets
}

// WithNegatives returns a view's definition with a further column for each that is bitmap_union(to_bitmap(n)) of an
// integer. It holds the negative values, which that leaves out, and without it no count(DISTINCT n) is derived.
func WithNegatives(context *plan.Context, definition plan.Node) plan.Node {
	definition = withoutOrder(definition)
	var projects []*plan.Project
	node := definition
	for {
		if project, ok := node.(*plan.Project); ok {
			projects = append(projects, project)
		} else if _, ok := node.(*plan.Barrier); !ok {
			break
		}
		node = *node.Children()[0]
	}
	grouped, ok := node.(*plan.Aggregate)
	if !ok {
		return definition
	}
	r := &rewriter{Context: context}
	for _, call := range grouped.Calls {
		sets := setsOf(context.Build, Collected(call))
		if sets == nil {
			continue
		}
		if negatives, ok := r.newCall("bitmap_union", sets[1]); ok {
			column := context.NewColumn(negatives.Function.Result, negatives.Function.Nullable)
			grouped.Calls, grouped.Output = append(slices.Clip(grouped.Calls), negatives), append(slices.Clip(grouped.Output), column)
			for _, project := range projects {
				project.Exprs, project.Output = append(slices.Clip(project.Exprs), column.Ref()), append(slices.Clip(project.Output), column)
			}
		}
	}
	return definition
}

// Collected returns the n of bitmap_union(to_bitmap(n)), and NULL for any other call.
func Collected(call plan.AggregateCall) expr.Expr {
	if call.Function.Name == "bitmap_union" {
		if set, ok := call.Args[0].(*expr.Call); ok && set.Function.Name == "to_bitmap" {
			if cast, ok := set.Args[0].(*expr.Call); ok && cast.Function.Name == "cast" && cast.Type().Kind == types.LargeInt {
				return cast.Args[0]
			}
			return set.Args[0]
		}
	}
	return expr.NewNull(types.Type{})
}
