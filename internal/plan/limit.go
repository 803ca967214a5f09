package plan

import "math"

// limitSorts tells a sort under a limit how many rows are wanted of it.
func (*planner) limitSorts(root Node) Node {
	walk(root, func(node Node) {
		limit, ok := node.(*Limit)
		if !ok || limit.Count > math.MaxInt64-limit.Offset {
			return
		}
		input := limit.Input
		for project, ok := input.(*Project); ok; project, ok = input.(*Project) {
			input = project.Input
		}
		if sort, ok := input.(*Sort); ok {
			sort.Limit = limit.Offset + limit.Count
		}
	})
	return root
}
