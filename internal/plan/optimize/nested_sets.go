package optimize

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
)

// maxNestedSets bounds the grouping sets that are computed from one another.
const maxNestedSets = 64

// nestGroupingSets computes each grouping set from the groups of a larger one, and only the largest
// from the rows. One set has to hold the keys of all, as in a ROLLUP or a CUBE.
func (p *planner) nestGroupingSets(root plan.Node) plan.Node {
	return rewriteUp(root, func(node plan.Node) plan.Node {
		aggregate, ok := node.(*plan.Aggregate)
		if !ok {
			return node
		}
		if levels := levelsOf(aggregate); levels != nil {
			if nested, err := p.nest(aggregate, levels); err == nil { // nesting only ever saves work
				return nested
			}
		}
		return node
	})
}

// level is one grouping set.
type level struct {
	// keys restates the keys of the aggregation over the input of its Expand. They use just columns.
	keys    []expr.Expr
	columns []expr.ColumnID
	// args restates the arguments of the calls.
	args []expr.Expr

	// groups has a row for each group. It holds the columns as values, and each call's parts.
	groups *plan.With
	values map[expr.ColumnID]expr.Expr
	parts  [][]expr.Expr
}

func (l *level) holds(other *level) bool {
	return !slices.ContainsFunc(other.columns, func(id expr.ColumnID) bool { return !slices.Contains(l.columns, id) })
}

// levelsOf returns the grouping sets of an aggregation, the larger first, or nil if they cannot be nested.
func levelsOf(node *plan.Aggregate) (levels []*level) {
	expand, ok := node.Input.(*plan.Expand)
	if !ok || len(expand.Sets) < 2 || len(expand.Sets) > maxNestedSets || !allSplittable(node.Calls) {
		return nil
	}
	for _, set := range expand.Sets {
		defined := (&definition{columns: expand.Output, exprs: set}).byID()
		l := &level{keys: plan.SubstituteAll(node.Keys, defined)}
		for _, call := range node.Calls {
			l.args = append(l.args, plan.SubstituteAll(call.Args, defined)...)
		}
		apart := func(other *level) bool {
			return labelledApart(l, other) && slices.EqualFunc(l.args, other.args, expr.Equal)
		}
		if slices.ContainsFunc(l.keys, isComputed) || slices.ContainsFunc(levels, func(other *level) bool { return !apart(other) }) {
			return nil
		}
		l.columns, levels = expr.Columns(l.keys...), append(levels, l)
	}
	slices.SortStableFunc(levels, func(a, b *level) int { return len(b.columns) - len(a.columns) })
	if slices.ContainsFunc(levels, func(l *level) bool { return !levels[0].holds(l) }) {
		return nil
	}
	return levels
}

func isComputed(e expr.Expr) bool { return len(e.Children()) > 0 || expr.Volatile(e) }

// labelledApart reports whether some constant keeps the groups of two sets from merging.
func labelledApart(a, b *level) bool {
	for i, key := range a.keys {
		if len(expr.Columns(key, b.keys[i])) == 0 && !expr.Equal(key, b.keys[i]) {
			return true
		}
	}
	return false
}

func (p *planner) nest(node *plan.Aggregate, levels []*level) (plan.Node, error) {
	union := &plan.UnionAll{Output: node.Output}
	for i, l := range levels {
		var source *level // the smallest that holds this one
		for _, larger := range levels[:i] {
			if larger.holds(l) {
				source = larger
			}
		}
		if err := p.group(l, source, node); err != nil {
			return nil, err
		}
		reader, copies := p.read(l.groups)
		results := plan.SubstituteAll(l.keys, l.values)
		for c, call := range node.Calls {
			result, err := p.fromParts(call, l.parts[c])
			if err != nil {
				return nil, err
			}
			results = append(results, result)
		}
		union.Inputs = append(union.Inputs, p.Project(reader, plan.SubstituteAll(results, copies)))
	}
	var nested plan.Node = union
	for _, l := range slices.Backward(levels) {
		l.groups.Body, nested = nested, l.groups
	}
	return nested, nil
}

// group makes the groups of a level from those of source, or from the rows if that is nil.
func (p *planner) group(l, source *level, node *plan.Aggregate) error {
	groups := &plan.Aggregate{Input: node.Input.(*plan.Expand).Input}
	var copies map[expr.ColumnID]expr.Expr
	if source != nil {
		groups.Input, copies = p.read(source.groups)
	}
	l.values = map[expr.ColumnID]expr.Expr{}
	for _, key := range l.keys {
		// Without a key there would be a group even if there are no rows.
		if column, bare := key.(*expr.Column); bare && l.values[column.ID] == nil || len(l.columns)+len(groups.Keys) == 0 {
			result := p.ColumnFor(key)
			if bare {
				l.values[column.ID] = result.Ref()
			}
			if source != nil {
				key = expr.Substitute(expr.Substitute(key, source.values), copies)
			}
			groups.Keys, groups.Output = append(groups.Keys, key), append(groups.Output, result)
		}
	}
	args := l.args
	l.groups, l.parts = p.share(groups), make([][]expr.Expr, len(node.Calls))
	for c, call := range node.Calls {
		for i, name := range partsOf(call) {
			given := args[:len(call.Args)]
			if source != nil {
				name, given = mergerOf(name), plan.SubstituteAll(source.parts[c][i:i+1], copies)
			}
			part, err := p.addCall(groups, name, given...)
			if err != nil {
				return err
			}
			l.parts[c] = append(l.parts[c], part)
		}
		args = args[len(call.Args):]
	}
	return nil
}
