package optimize

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
)

// findJoinKeys turns the equalities between the two sides of each join into its keys.
func (*planner) findJoinKeys(root plan.Node) plan.Node {
	plan.Walk(root, func(node plan.Node) {
		if join, ok := node.(*plan.Join); ok {
			columns := join.SideColumns()
			join.Residual = slices.DeleteFunc(join.Residual, func(e expr.Expr) bool { return adoptKey(join, e, columns) })
		}
	})
	return root
}

// adoptKey reports whether it made a key of the condition.
func adoptKey(n *plan.Join, condition expr.Expr, columns [2]plan.ColumnSet) bool {
	equality := asEquality(condition)
	if equality == nil {
		return false
	}
	operands := [2]expr.Expr{equality.Left, equality.Right}
	for _, s := range plan.BothSides {
		key := plan.JoinKey{Left: operands[s], Right: operands[s.Other()], NullSafe: equality.Op == sql.OpNullSafeEqual}
		if columns[plan.Left].Covers(key.Left) && columns[plan.Right].Covers(key.Right) {
			n.Keys = append(n.Keys, key)
			return true
		}
	}
	return false
}
