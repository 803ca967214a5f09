package optimize

import "tidemark/internal/plan"

// pinScalars makes a single join of each uncorrelated scalar subquery that no condition uses. Moving it
// would gain nothing, and could make it fail for rows that a later join drops.
func (*planner) pinScalars(root plan.Node) plan.Node {
	plan.Walk(root, func(node plan.Node) {
		join, ok := node.(*plan.Join)
		if !ok || join.Kind != plan.InnerJoin || len(join.Residual)+len(join.Keys) > 0 {
			return
		}
		scalar, ok := join.Right.(*plan.Join)
		if !ok || scalar.Kind != plan.SingleJoin || len(scalar.Residual)+len(scalar.Keys) > 0 {
			return
		}
		if unit, ok := scalar.Left.(*plan.Values); ok && len(unit.Rows) == 1 && len(unit.Output) == 0 {
			join.Kind, join.Right = plan.SingleJoin, scalar.Right
		}
	})
	return root
}
