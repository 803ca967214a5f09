package rewrite

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/plan/optimize"
)

// regrouping computes an aggregation of the query from the groups of a view. Its input has a row for each of those,
// and then for each group of the stale partitions, which the query's own input gives.
type regrouping struct {
	*rewriter
	match *match
	// query is the input that the view stands for, below any grouping sets, and passed has what those only hand on.
	query  *block
	passed map[expr.ColumnID]expr.Expr
	// around leads from the aggregation to that input if it is only a part of the whole, and own has its columns.
	around []step
	own    plan.ColumnSet
	// keys has the view's grouping columns, and columns all of them.
	keys, columns *stock

	inputs []input
	// merged is the new aggregation, whose arguments are columns of inputs.
	merged *plan.Aggregate
}

// input is one column of the rows to regroup.
type input struct {
	column plan.Column
	// stored is its value over the view's columns.
	stored expr.Expr
	// From the query's input it is either key, or the result of call, whose arguments are over source columns.
	key  expr.Expr
	call plan.AggregateCall
}

// mayRegroup is false for a view without keys under an aggregation with some, since the view has a row even for no rows.
func (c *candidate) mayRegroup(node *plan.Aggregate) bool {
	return c.grouped != nil && (len(c.grouped.keys) > 0 || len(node.Keys) == 0) && !slices.ContainsFunc(expressionsOf(node), expr.Volatile)
}

// regroup returns a plan that computes node from the groups of a view, or nil. Only the rows of its input that meet
// required have any effect.
func (r *rewriter) regroup(c *candidate, node *plan.Aggregate, required []expr.Expr) plan.Node {
	if sets, ok := node.Input.(*plan.Expand); ok {
		return r.regroupAt(c, node, nil, sets.Input, nil)
	}
	return r.regroupAt(c, node, nil, node.Input, required)
}

// regroupAt has the view stand for source, which some steps may lead to.
func (r *rewriter) regroupAt(c *candidate, node *plan.Aggregate, around []step, source plan.Node, required []expr.Expr) plan.Node {
	query := r.flatten(source)
	return c.matches(c.grouped.ungrouped(), query, required, func(m *match) plan.Node {
		g := &regrouping{
			rewriter: r, match: m, query: query, around: around, own: plan.SetOf(source.Columns()),
			columns: r.stockOf(m), merged: new(plan.Aggregate),
		}
		keys := *g.columns
		keys.values, keys.grouped = slices.Clone(keys.values), true
		results := plan.SetOf(c.grouped.results)
		for i, value := range keys.values {
			if value != nil && slices.ContainsFunc(expr.Columns(value), results.Has) {
				keys.values[i] = nil
			}
		}
		g.keys = &keys
		return g.replace(node, source)
	})
}

func (g *regrouping) replace(node *plan.Aggregate, source plan.Node) plan.Node {
	conditions, ok := each(g.match.left, g.keys.restate)
	steps, alsoOK := g.restateAround()
	if !ok || !alsoOK {
		return nil
	}
	var expand *plan.Expand
	if sets, expands := node.Input.(*plan.Expand); expands {
		expand, ok = g.takeSets(node, sets)
	} else {
		g.merged.Keys, ok = each(node.Keys, g.outside)
	}
	if !ok {
		return nil
	}
	for _, key := range g.merged.Keys {
		g.merged.Output = append(g.merged.Output, g.NewColumn(key.Type(), true))
	}
	results := plan.Refs(g.merged.Output)
	for _, call := range node.Calls {
		result := g.derive(call)
		if result == nil {
			return nil
		}
		results = append(results, result)
	}
	if g.merged.Input = g.rows(source, conditions); g.merged.Input == nil {
		return nil
	}
	if g.merged.Input = g.placeAround(steps, g.merged.Input); expand != nil {
		g.placeSets(expand)
	}
	return &plan.Project{Input: g.merged, Exprs: results, Output: node.Output}
}

// takeSets returns the keys of grouping sets over the new input.
func (g *regrouping) takeSets(node *plan.Aggregate, sets *plan.Expand) (expand *plan.Expand, ok bool) {
	width := len(node.Keys)
	expand = &plan.Expand{Output: slices.Clone(sets.Output[:width])}
	for _, set := range sets.Sets {
		keys, ok := each(set[:width], g.key)
		if !ok {
			return nil, false
		}
		expand.Sets = append(expand.Sets, keys)
	}
	g.merged.Keys, g.passed = node.Keys, computed(sets.Output[width:], sets.Sets[0][width:])
	return expand, true
}

// placeSets puts grouping sets under the new aggregation, and has them hand on its arguments.
func (g *regrouping) placeSets(expand *plan.Expand) {
	var arguments plan.ColumnSet
	for _, call := range g.merged.Calls {
		arguments.AddUsedBy(call.Args...)
	}
	passed := map[expr.ColumnID]expr.Expr{}
	for _, in := range g.inputs {
		if !arguments.Has(in.column.ID) {
			continue
		}
		column := g.NewColumn(in.column.Type, true)
		passed[in.column.ID], expand.Output = column.Ref(), append(expand.Output, column)
		for i, set := range expand.Sets {
			expand.Sets[i] = append(set, in.column.Ref())
		}
	}
	for i, call := range g.merged.Calls {
		g.merged.Calls[i].Args = plan.SubstituteAll(call.Args, passed)
	}
	expand.Input, g.merged.Input = g.merged.Input, expand
}

// key returns the input for an expression over the query's input that all rows of a stored group agree in, or nil.
func (g *regrouping) key(e expr.Expr) expr.Expr {
	if _, constant := e.(*expr.Constant); constant {
		return e
	}
	for _, in := range g.inputs {
		if in.key != nil && expr.Equal(in.key, e) {
			return in.column.Ref()
		}
	}
	resolved := g.query.resolve(e)
	if resolved == nil {
		return nil
	}
	stored := g.keys.restate(resolved)
	if stored == nil {
		return nil
	}
	return g.add(input{stored: stored, key: e})
}

// measure returns the input for a call over source columns that the view has stored, or nil.
func (g *regrouping) measure(call plan.AggregateCall) expr.Expr {
	grouped := g.match.view.grouped
	for i, own := range grouped.calls {
		own.Args = g.match.renameAll(own.Args)
		at := expr.IndexOfEqual(g.columns.values, grouped.results[i].Ref())
		if at < 0 || !g.match.held.sameCall(own, call) {
			continue
		}
		stored := g.columns.columns[at]
		if known := slices.IndexFunc(g.inputs, func(in input) bool { return in.stored == stored && in.key == nil }); known >= 0 {
			return g.inputs[known].column.Ref()
		}
		return g.add(input{stored: stored, call: call})
	}
	return nil
}

func (g *regrouping) add(in input) expr.Expr {
	in.column = g.NewColumn(in.stored.Type(), true)
	g.inputs = append(g.inputs, in)
	return in.column.Ref()
}

// rows returns the plan of the inputs, or nil.
func (g *regrouping) rows(source plan.Node, conditions []expr.Expr) plan.Node {
	d, ok := g.match.divide(g.query)
	if !ok {
		return nil
	}
	values, columns := make([]expr.Expr, len(g.inputs)), make([]plan.Column, len(g.inputs))
	for i, in := range g.inputs {
		values[i], columns[i] = in.stored, in.column
	}
	rows := g.read(g.match.view, d, conditions, values)
	if rows == nil {
		return nil
	}
	if len(d.stale) > 0 {
		stale := g.staleGroups(source, d)
		if stale == nil {
			return nil
		}
		rows = g.unite(rows, stale)
	}
	return &plan.Project{Input: rows, Exprs: plan.Refs(rows.Columns()), Output: columns}
}

// staleGroups computes the inputs for the stale partitions, or returns nil.
func (g *regrouping) staleGroups(source plan.Node, d division) plan.Node {
	offered := &stock{columns: plan.Refs(source.Columns()), build: g.Build}
	for _, column := range source.Columns() {
		offered.values = append(offered.values, g.query.values[column.ID])
	}
	partial := &plan.Aggregate{Input: source}
	var results []plan.Column
	ordered := make([]plan.Column, len(g.inputs))
	for i, in := range g.inputs {
		if ordered[i] = g.NewColumn(in.column.Type, true); in.key != nil {
			partial.Keys, partial.Output = append(partial.Keys, in.key), append(partial.Output, ordered[i])
			continue
		}
		args, ok := each(in.call.Args, offered.restate)
		if !ok || optimize.MayOverflowInParts(in.call) {
			return nil
		}
		partial.Calls, results = append(partial.Calls, plan.AggregateCall{Function: in.call.Function, Args: args}), append(results, ordered[i])
	}
	// Without keys there would be a row even for no rows.
	if len(partial.Keys) == 0 && len(g.merged.Keys) > 0 || !all(partial.Keys, func(key expr.Expr) bool { return key.Type().IsComparable() }) {
		return nil
	}
	partial.Output = append(partial.Output, results...)
	return g.staleRows(plan.Exactly(partial, ordered), d)
}
