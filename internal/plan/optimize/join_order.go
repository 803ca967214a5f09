package optimize

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
)

// orderJoins chooses the order of joins, and which input of each builds the table.
func (p *planner) orderJoins(root plan.Node) plan.Node {
	if !p.Env.Tuning.WrittenJoinOrder {
		reorder(NewEstimator(p.Env, root), &root)
	}
	return root
}

// reorder rewrites the tree at place. It has nothing estimated that it may still change.
func reorder(estimator *Estimator, place *plan.Node) {
	switch node := (*place).(type) {
	case *plan.Join, *plan.Filter:
		if graph := flatten(place); len(graph.leaves) > 1 {
			for _, leaf := range graph.leaves {
				reorder(estimator, leaf)
			}
			model := newJoinModel(estimator, graph)
			*place = withColumns(model.project(model.build(model.search())), node.Columns())
			return
		}
	}
	for _, input := range (*place).Children() {
		reorder(estimator, input)
	}
	join, ok := (*place).(*plan.Join)
	if ok && join.Kind.CanMirror() && join.Hint == sql.NoHint && estimator.Rows(join.Left) < estimator.Rows(join.Right) {
		mirror(join)
	}
}

func mirror(join *plan.Join) {
	join.Kind, join.Left, join.Right = join.Kind.Mirrored(), join.Right, join.Left
	for i, key := range join.Keys {
		join.Keys[i].Left, join.Keys[i].Right = key.Right, key.Left
	}
}

// withColumns is plan.Exactly for a node that it may change.
func withColumns(node plan.Node, columns []plan.Column) plan.Node {
	if join, ok := node.(*plan.Join); ok {
		join.Output = slices.Clone(columns)
	}
	return plan.Exactly(node, columns)
}

// project computes, above all the joins, what the projections between them did.
func (m *joinModel) project(node plan.Node) plan.Node {
	for _, computed := range m.computed {
		columns := node.Columns()
		node = &plan.Project{
			Input: node, Exprs: slices.Concat(plan.Refs(columns), computed.exprs), Output: slices.Concat(columns, computed.columns),
		}
	}
	return node
}

// build makes the nodes of a tree. Each condition goes to the lowest join that has its columns.
func (m *joinModel) build(t *joinTree) plan.Node {
	if t.left == nil {
		return *m.leaves[t.leaves.first()]
	}
	left, right := m.build(t.left), m.build(t.right)
	var conditions []expr.Expr
	for _, pair := range m.equalPairs(nil, t.left.leaves, t.right.leaves) {
		conditions = append(conditions, &expr.Compare{Op: sql.OpEqual, Left: pair[plan.Left].column, Right: pair[plan.Right].column})
	}
	for _, e := range m.edges {
		if e.belongsTo(t) {
			conditions = append(conditions, e.condition)
		}
	}
	attached := m.attachmentOf(t.right.leaves)
	if attached == nil {
		if t.mirrored {
			left, right = right, left
		}
		return plan.NewJoin(plan.InnerJoin, left, right, conditions)
	}
	join := *attached.join
	join.Left, join.Right, join.Output = left, right, plan.NewJoin(join.Kind, left, right, nil).Output
	if join.Kind == plan.MarkJoin {
		join.Output = append(join.Output, join.Mark)
	}
	if t.mirrored {
		mirror(&join)
	}
	return plan.Filtered(&join, conditions)
}
