package optimize

import (
	"iter"
	"math/bits"
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
)

// leafSet is a set of indexes into joinGraph.leaves.
type leafSet uint64

// maxLeaves is how many members a leafSet can have. Joins beyond it stay within a leaf.
const maxLeaves = 64

// firstLeaves returns the set of those below count.
func firstLeaves(count int) leafSet { return 1<<count - 1 }

// first returns the least member, and last the greatest.
func (s leafSet) first() int { return bits.TrailingZeros64(uint64(s)) }
func (s leafSet) last() int  { return bits.Len64(uint64(s)) - 1 }
func (s leafSet) size() int  { return bits.OnesCount64(uint64(s)) }

// only returns the member of a set that has just one.
func (s leafSet) only() (leaf int, ok bool) { return s.first(), s.size() == 1 }

func (s leafSet) has(leaf int) bool         { return s&(1<<leaf) != 0 }
func (s leafSet) within(other leafSet) bool { return s&^other == 0 }

func (s leafSet) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for rest := s; rest != 0 && yield(rest.first()); {
			rest &= rest - 1
		}
	}
}

// joinGraph is a tree of joins taken apart.
type joinGraph struct {
	// leaves holds the places of the inputs, left to right.
	leaves []*plan.Node
	// conditions holds those of inner joins and filters, the lower ones first.
	conditions []expr.Expr
	leafOf     map[expr.ColumnID]int
	// attachments holds, by leaf, the joins that are not inner.
	attachments [maxLeaves]*attachment
	// computed holds what the projections between the joins compute, the lower ones first.
	computed []definition
	// width is how many leaves the graph will have if nothing more is taken apart.
	width int
}

// attachment is a join that filters or extends each left row by itself. Its right input is a leaf,
// which can be joined to any set of leaves that includes those which it requires.
type attachment struct {
	join     *plan.Join
	requires leafSet
}

func newJoinGraph() *joinGraph { return &joinGraph{leafOf: map[expr.ColumnID]int{}, width: 1} }

func (g *joinGraph) addLeaf(place *plan.Node) {
	for _, column := range (*place).Columns() {
		g.leafOf[column.ID] = len(g.leaves)
	}
	g.leaves = append(g.leaves, place)
}

// leavesOf returns the leaves whose columns the expressions use.
func (g *joinGraph) leavesOf(exprs ...expr.Expr) leafSet {
	var leaves leafSet
	for _, e := range exprs {
		plan.EachColumn(e, func(column *expr.Column) { leaves |= 1 << g.leafOf[column.ID] })
	}
	return leaves
}

// isKey reports whether a condition equates an expression over some leaves with one over others.
func (g *joinGraph) isKey(condition expr.Expr) bool {
	equality := asEquality(condition)
	return equality != nil && g.leavesOf(equality.Left)&g.leavesOf(equality.Right) == 0
}

// waitsFor returns the leaves that must be joined before a condition is tested.
func (g *joinGraph) waitsFor(condition expr.Expr) leafSet {
	if leaves := g.leavesOf(condition); leaves != 0 && (expr.Movable(condition) || g.isKey(condition)) {
		return leaves
	}
	return firstLeaves(len(g.leaves))
}

// opens reports whether a join below the top may be taken apart. A volatile condition must be tested
// once for each pair of the inputs that it was written for.
func opens(join *plan.Join) bool {
	return join.Hint == sql.NoHint && !slices.ContainsFunc(join.Residual, expr.Volatile)
}

// openInner returns node if it is an inner join that opens, or else nil.
func openInner(node plan.Node) *plan.Join {
	if join, ok := node.(*plan.Join); ok && join.Kind == plan.InnerJoin && opens(join) {
		return join
	}
	return nil
}

// groupSize counts a join and, if it is inner, the inner joins directly under it. They are taken apart
// all or none, as the written order of just some of them may hold a cross product.
func groupSize(join *plan.Join) int {
	size := 1
	for _, input := range join.Children() {
		if inner := openInner(*input); inner != nil && join.Kind == plan.InnerJoin {
			size += groupSize(inner)
		}
	}
	return size
}

// span is a join and the leaves under it.
type span struct {
	join   *plan.Join
	leaves leafSet
}

// flattenInnerJoins takes the conditions out of top and the inner joins directly under it. It lists
// those joins too, each after the ones under it.
func flattenInnerJoins(top *plan.Join) (g *joinGraph, spans []span) {
	g = newJoinGraph()
	var visit func(*plan.Join)
	visit = func(join *plan.Join) {
		g.width++
		first := len(g.leaves)
		for _, input := range join.Children() {
			if inner := openInner(*input); inner != nil && g.width < maxLeaves {
				visit(inner)
			} else {
				g.addLeaf(input)
			}
		}
		g.conditions, join.Residual = append(g.conditions, join.Residual...), nil
		spans = append(spans, span{join, firstLeaves(len(g.leaves)) &^ firstLeaves(first)})
	}
	visit(top)
	return g, spans
}

// flatten returns the graph of all the joins under the node at place whose order is free. It looks
// through filters and projections, and changes nothing. The graph has one leaf if there is no such join.
func flatten(place *plan.Node) *joinGraph {
	g := newJoinGraph()
	if join, ok := (*place).(*plan.Join); ok && join.Kind == plan.InnerJoin && join.Hint == sql.NoHint && groupSize(join) < maxLeaves {
		g.width += groupSize(join)
		g.addJoin(join, nil)
	} else {
		g.add(place, nil)
	}
	return g
}

// add takes the node at place apart. tested holds the columns that the graph uses above it.
func (g *joinGraph) add(place *plan.Node, tested plan.ColumnSet) {
	if !g.leadsToJoin(*place, tested) {
		g.addLeaf(place)
		return
	}
	switch node := (*place).(type) {
	case *plan.Filter:
		g.add(&node.Input, alsoUsed(tested, node.Conditions))
		g.conditions = append(g.conditions, node.Conditions...)
	case *plan.Project:
		g.add(&node.Input, tested)
		if computed := computedBy(node); len(computed.columns) > 0 {
			g.computed = append(g.computed, computed)
		}
	case *plan.Join:
		g.width += groupSize(node)
		g.addJoin(node, tested)
	}
}

// leadsToJoin reports whether node is a join to take apart, or has one under nodes that can move above all joins.
func (g *joinGraph) leadsToJoin(node plan.Node, tested plan.ColumnSet) bool {
	switch node := node.(type) {
	case *plan.Filter:
		return !slices.ContainsFunc(node.Conditions, expr.Volatile) && g.leadsToJoin(node.Input, alsoUsed(tested, node.Conditions))
	case *plan.Project:
		computed := computedBy(node)
		needed := slices.ContainsFunc(computed.columns, func(column plan.Column) bool { return tested.Has(column.ID) })
		return !needed && !slices.ContainsFunc(computed.exprs, expr.Volatile) && g.leadsToJoin(node.Input, tested)
	case *plan.Join:
		return opens(node) && (node.Kind == plan.InnerJoin || attachable(node)) && g.width+groupSize(node) <= maxLeaves
	}
	return false
}

// attachable reports whether a join may see left rows that other joins would have dropped.
func attachable(join *plan.Join) bool {
	switch join.Kind {
	case plan.LeftJoin, plan.LeftSemiJoin, plan.LeftAntiJoin, plan.MarkJoin:
		return !slices.ContainsFunc(conditionsOf(join), func(e expr.Expr) bool { return !expr.Movable(e) })
	default:
		return false
	}
}

// conditionsOf returns all the expressions that a join evaluates.
func conditionsOf(join *plan.Join) []expr.Expr {
	exprs := slices.Clip(join.Residual)
	for _, key := range join.Keys {
		exprs = append(exprs, key.Left, key.Right)
	}
	return exprs
}

func alsoUsed(set plan.ColumnSet, exprs []expr.Expr) plan.ColumnSet {
	set = slices.Clone(set)
	set.AddUsedBy(exprs...)
	return set
}

func (g *joinGraph) addJoin(join *plan.Join, tested plan.ColumnSet) {
	first, conditions := len(g.leaves), conditionsOf(join)
	tested = alsoUsed(tested, conditions)
	if join.Kind == plan.InnerJoin {
		for _, input := range join.Children() {
			if inner := openInner(*input); inner != nil {
				g.addJoin(inner, tested)
			} else {
				g.add(input, tested)
			}
		}
		g.conditions = append(g.conditions, conditions...)
		return
	}
	g.add(&join.Left, tested)
	leaf := len(g.leaves)
	g.addLeaf(&join.Right)
	if join.Kind == plan.MarkJoin {
		g.leafOf[join.Mark.ID] = leaf
	}
	requires := g.leavesOf(conditions...) &^ (1 << leaf)
	if requires == 0 {
		requires = 1 << first
	}
	g.attachments[leaf] = &attachment{join, requires}
}
