package distribute

import (
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/sql"
)

// Reading a small input on every node costs less than to broadcast it, if each scan has up to fewRows rows, or
// up to readsPerRowMoved for each that it keeps.
const fewRows, readsPerRowMoved = 20_000, 4

// copied returns the right input of a join as every node computes it from replicas of its own, or nil if that cannot be or
// would not pay. A hint or a preference asks for rows to move, and gets that.
func (s *spreader) copied(join *plan.Join) plan.Node {
	if join.Hint == sql.BroadcastHint || s.context.Env.Tuning.Preferred != "" || !s.isCheapEverywhere(join.Right) {
		return nil
	}
	return s.copyWhole(join.Right)
}

// isCheapEverywhere admits only operators that give the same rows on every node.
func (s *spreader) isCheapEverywhere(node plan.Node) bool {
	cheap := false
	switch node := node.(type) {
	case *plan.Scan:
		rows := float64(s.context.Env.RowCount(node.Table))
		cheap = s.cluster.Everywhere[node] && repeatable(node.Filters) && rows <= max(fewRows, readsPerRowMoved*s.estimator.Rows(node))
	case *plan.Filter:
		cheap = repeatable(node.Conditions)
	case *plan.Project:
		cheap = repeatable(node.Exprs)
	case *plan.Join:
		cheap = repeatable(node.Residual) && s.estimator.Rows(node.Left)+s.estimator.Rows(node) <= 2*fewRows &&
			!slices.ContainsFunc(node.Keys, func(key plan.JoinKey) bool { return !isRepeatable(key) })
	}
	return cheap && !slices.ContainsFunc(node.Children(), func(input *plan.Node) bool { return !s.isCheapEverywhere(*input) })
}

func (s *spreader) copyWhole(node plan.Node) plan.Node {
	switch node := node.(type) {
	case *plan.Scan:
		s.Whole[node] = true
		return node
	case *plan.Join:
		return s.copyJoin(node, s.Strategies[node], s.copyWhole(node.Left), s.copyWhole(node.Right))
	default:
		return withInputs(node, s.copyWhole(*node.Children()[0]))
	}
}
