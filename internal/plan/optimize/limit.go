package optimize

import (
	"math"

	"tidemark/internal/plan"
)

// limitSorts tells a sort under a limit how many rows are wanted of it.
func (*planner) limitSorts(root plan.Node) plan.Node {
	plan.Walk(root, func(node plan.Node) {
		limit, ok := node.(*plan.Limit)
		if !ok || limit.Count > math.MaxInt64-limit.Offset {
			return
		}
		input := limit.Input
		for project, ok := input.(*plan.Project); ok; project, ok = input.(*plan.Project) {
			input = project.Input
		}
		if sort, ok := input.(*plan.Sort); ok {
			sort.Limit = limit.Offset + limit.Count
		}
	})
	return root
}
