package optimize

import (
	"math/bits"
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
)

// leafSet is a set of indexes into joinGraph.leaves.
type leafSet uint64

// A graph lies within one FROM, since a derived table ends in a projection.
const maxLeaves = sql.MaxJoinedTables

// A leafSet has a bit for every leaf.
const allLeaves leafSet = 1<<maxLeaves - 1

// first returns the least member.
func (s leafSet) first() int { return bits.TrailingZeros64(uint64(s)) }

// only returns the member of a set that has just one.
func (s leafSet) only() (leaf int, ok bool) { return s.first(), bits.OnesCount64(uint64(s)) == 1 }

// joinGraph is a tree of inner joins taken apart.
type joinGraph struct {
	// leaves holds the places of the inputs, left to right.
	leaves []*plan.Node
	// conditions holds those of lower joins first.
	conditions []expr.Expr
	leafOf     map[expr.ColumnID]int
}

// flatten takes the conditions out of top and the inner joins directly under it.
func flatten(top *plan.Join) *joinGraph {
	graph := &joinGraph{leafOf: make(map[expr.ColumnID]int, len(top.Output))}
	var visit func(*plan.Join)
	visit = func(join *plan.Join) {
		for _, input := range join.Children() {
			if inner, ok := (*input).(*plan.Join); ok && inner.Kind == plan.InnerJoin {
				visit(inner)
				continue
			}
			for _, column := range (*input).Columns() {
				graph.leafOf[column.ID] = len(graph.leaves)
			}
			graph.leaves = append(graph.leaves, input)
		}
		graph.conditions, join.Residual = slices.Concat(graph.conditions, join.Residual), nil
	}
	visit(top)
	return graph
}

// leavesOf returns the leaves whose columns e uses.
func (g *joinGraph) leavesOf(e expr.Expr) leafSet {
	var leaves leafSet
	plan.EachColumn(e, func(column *expr.Column) { leaves |= 1 << g.leafOf[column.ID] })
	return leaves
}

// asEquality returns e if it is an equality that could serve as a join key, or else nil.
func asEquality(e expr.Expr) *expr.Compare {
	compare, ok := e.(*expr.Compare)
	if !ok || (compare.Op != sql.OpEqual && compare.Op != sql.OpNullSafeEqual) {
		return nil
	}
	if len(expr.Columns(compare.Left)) == 0 || len(expr.Columns(compare.Right)) == 0 {
		return nil
	}
	return compare
}
