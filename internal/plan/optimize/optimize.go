// Package optimize rewrites a bound plan into one that is cheap to run, at one pass per file.
package optimize

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
)

// passes lists the optimizer's passes in the order in which they run. Each may change the tree that
// it is given. Constants need no pass: they fold whenever an expression is built or rewritten.
//
// Until pruneColumns, a node may produce more columns than are used, and a join in any order.
var passes = [...]struct {
	run func(*planner, plan.Node) plan.Node
	// forJoins marks a pass that a query with no join skips.
	forJoins bool
}{
	{run: (*planner).simplifyOuterJoins, forJoins: true},
	{run: (*planner).pushConditions},
	{run: (*planner).orderJoins, forJoins: true},
	{run: (*planner).findJoinKeys, forJoins: true},
	{run: (*planner).limitSorts},
	{run: (*planner).pruneColumns},
	{run: (*planner).constrainScans},
}

// planner is the state of optimizing one statement.
type planner struct {
	*plan.Context
}

// Plan returns the optimized equivalent of root, which it may change.
func Plan(context *plan.Context, root plan.Node) plan.Node {
	p, hasJoins := &planner{Context: context}, false
	plan.Walk(root, func(node plan.Node) {
		_, join := node.(*plan.Join)
		hasJoins = hasJoins || join
	})
	for _, pass := range passes {
		if hasJoins || !pass.forJoins {
			root = pass.run(p, root)
		}
	}
	return root
}

// emptied returns a node with the same columns and no rows.
func emptied(node plan.Node) plan.Node { return &plan.Values{Output: slices.Clone(node.Columns())} }

// movable reports whether a condition may be tested on rows that would not have reached it.
func movable(e expr.Expr) bool { return !expr.CanFail(e) }
