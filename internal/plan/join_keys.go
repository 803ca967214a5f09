package plan

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/sql"
)

// findJoinKeys turns the equalities between the two sides of each join into its keys.
func (*planner) findJoinKeys(root Node) Node {
	walk(root, func(node Node) {
		if join, ok := node.(*Join); ok {
			columns := join.sideColumns()
			join.Residual = slices.DeleteFunc(join.Residual, func(e expr.Expr) bool { return join.adoptKey(e, columns) })
		}
	})
	return root
}

// adoptKey reports whether it made a key of the condition.
func (n *Join) adoptKey(condition expr.Expr, columns [2]columnSet) bool {
	equality := asEquality(condition)
	if equality == nil {
		return false
	}
	operands := [2]expr.Expr{equality.Left, equality.Right}
	for _, s := range bothSides {
		key := JoinKey{Left: operands[s], Right: operands[s.other()], NullSafe: equality.Op == sql.OpNullSafeEqual}
		if columns[left].covers(key.Left) && columns[right].covers(key.Right) {
			n.Keys = append(n.Keys, key)
			return true
		}
	}
	return false
}
