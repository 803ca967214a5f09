package optimize

import "tidemark/internal/plan"

// dropBarriers removes them once they have kept the other passes from mixing a view with the query around it.
func (*planner) dropBarriers(root plan.Node) plan.Node {
	return rewriteUp(root, func(node plan.Node) plan.Node {
		if barrier, ok := node.(*plan.Barrier); ok {
			return barrier.Input
		}
		return node
	})
}
