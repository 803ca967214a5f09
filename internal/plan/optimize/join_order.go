package optimize

import (
	"math"
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
)

// orderJoins chooses the order of inner joins, and makes the smaller input of every join its right one.
func (p *planner) orderJoins(root plan.Node) plan.Node {
	p.reorder(&root)
	return root
}

// reorder rewrites the tree at place and returns an estimate of its rows.
func (p *planner) reorder(place *plan.Node) float64 {
	if join, ok := (*place).(*plan.Join); ok && join.Kind == plan.InnerJoin {
		whole := p.orderGraph(flatten(join))
		*place = whole.node
		return whole.rows
	}
	var inputRows []float64
	for _, input := range (*place).Children() {
		inputRows = append(inputRows, p.reorder(input))
	}
	rows := p.estimateRows(*place, inputRows)
	if join, ok := (*place).(*plan.Join); ok && inputRows[plan.Left] < inputRows[plan.Right] {
		join.Kind, join.Left, join.Right = join.Kind.Mirrored(), join.Right, join.Left
	}
	return rows
}

// subtree is some of a graph's leaves, joined.
type subtree struct {
	node   plan.Node
	leaves leafSet
	rows   float64
}

// edge is a condition that no join has taken yet.
type edge struct {
	condition expr.Expr
	leaves    leafSet
	// keySides holds the leaves under each side of an equality, and is zero for another condition.
	keySides [2]leafSet
	// selectivity is the share of pairs that an equality is expected to match.
	selectivity float64
}

// keys reports whether the edge would be a key of a join between a and b.
func (e *edge) keys(a, b leafSet) bool {
	x, y := e.keySides[plan.Left], e.keySides[plan.Right]
	return x != 0 && (x&^a == 0 && y&^b == 0 || x&^b == 0 && y&^a == 0)
}

// orderGraph is greedy: it keeps making the best join of two subtrees until one is left.
func (p *planner) orderGraph(graph *joinGraph) subtree {
	trees := make([]subtree, len(graph.leaves))
	for i, leaf := range graph.leaves {
		rows := p.reorder(leaf)
		trees[i] = subtree{node: *leaf, leaves: 1 << i, rows: rows}
	}
	edges := p.edgesOf(graph, trees)
	for len(trees) > 1 {
		best := bestPairing(trees, edges)
		probe, build := trees[best.first], trees[best.second]
		if probe.rows < build.rows {
			probe, build = build, probe
		}
		leaves := probe.leaves | build.leaves
		var conditions []expr.Expr
		edges = slices.DeleteFunc(edges, func(e edge) bool {
			taken := e.leaves&^leaves == 0
			if taken {
				conditions = append(conditions, e.condition)
			}
			return taken
		})
		trees[best.first] = subtree{plan.NewJoin(plan.InnerJoin, probe.node, build.node, conditions), leaves, best.rows}
		trees = slices.Delete(trees, best.second, best.second+1)
	}
	return trees[0]
}

func (p *planner) edgesOf(graph *joinGraph, leaves []subtree) []edge {
	everything := allLeaves >> (maxLeaves - len(leaves))
	edges := make([]edge, len(graph.conditions))
	for i, condition := range graph.conditions {
		e := edge{condition: condition, leaves: graph.leavesOf(condition)}
		if equality := asEquality(condition); equality != nil {
			x, y := graph.leavesOf(equality.Left), graph.leavesOf(equality.Right)
			if x&y == 0 {
				e.keySides = [2]leafSet{x, y}
				e.selectivity = keySelectivity(p.profile(equality.Left, leaves[x.first()]), p.profile(equality.Right, leaves[y.first()]))
			}
		}
		if e.keySides[plan.Left] == 0 && !movable(condition) {
			e.leaves = everything
		}
		edges[i] = e
	}
	return edges
}

// link is how well two subtrees are connected. A stronger link always wins.
type link uint8

const (
	unlinked link = iota
	byCondition
	byKey
)

// pairing is a candidate join of trees[first] and trees[second], with first < second.
type pairing struct {
	first, second int
	link          link
	rows          float64
}

// bestPairing picks, of the most strongly linked pairs, the one with the smallest result.
func bestPairing(trees []subtree, edges []edge) pairing {
	var treeOf [maxLeaves]int
	for i, tree := range trees {
		for rest := tree.leaves; rest != 0; rest &= rest - 1 {
			treeOf[rest.first()] = i
		}
	}
	best := pairing{rows: math.Inf(1)}
	consider := func(a, b int, link link, selectivity float64) {
		rows := clampRows(trees[a].rows * trees[b].rows * selectivity)
		if link > best.link || link == best.link && rows < best.rows {
			best = pairing{min(a, b), max(a, b), link, rows}
		}
	}
	// Of several keys between two subtrees only the most selective counts, as they are seldom independent.
	for i := range edges {
		e := &edges[i]
		if e.leaves == 0 {
			continue
		}
		a := treeOf[e.leaves.first()]
		rest := e.leaves &^ trees[a].leaves
		if rest == 0 {
			continue
		}
		switch b := treeOf[rest.first()]; {
		case e.keys(trees[a].leaves, trees[b].leaves):
			consider(a, b, byKey, e.selectivity)
		case rest&^trees[b].leaves == 0:
			consider(a, b, byCondition, selectivity(e.condition))
		}
	}
	for a := 0; a < len(trees) && best.link == unlinked; a++ {
		for b := range a {
			consider(a, b, unlinked, 1)
		}
	}
	return best
}
