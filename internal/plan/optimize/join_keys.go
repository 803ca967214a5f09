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
			join.Keys, join.Residual = splitKeys(join)
		}
	})
	return root
}

// splitKeys returns all the keys that a join could have, and the conditions that then remain. The keys
// that it already has come last, as a null-aware one must.
func splitKeys(join *plan.Join) (keys []plan.JoinKey, residual []expr.Expr) {
	columns := join.SideColumns()
	for _, condition := range join.Residual {
		if key, ok := asKey(condition, columns); ok {
			keys = append(keys, key)
		} else {
			residual = append(residual, condition)
		}
	}
	return slices.Concat(keys, join.Keys), residual
}

func asKey(condition expr.Expr, columns [2]plan.ColumnSet) (plan.JoinKey, bool) {
	if equality := asEquality(condition); equality != nil {
		operands := [2]expr.Expr{equality.Left, equality.Right}
		for _, s := range plan.BothSides {
			key := plan.JoinKey{Left: operands[s], Right: operands[s.Other()], NullSafe: equality.Op == sql.OpNullSafeEqual}
			if columns[plan.Left].Covers(key.Left) && columns[plan.Right].Covers(key.Right) {
				return key, true
			}
		}
	}
	return plan.JoinKey{}, false
}

// asEquality returns e if it is an equality that could serve as a join key, or else nil.
func asEquality(e expr.Expr) *expr.Compare {
	compare, ok := e.(*expr.Compare)
	if !ok || (compare.Op != sql.OpEqual && compare.Op != sql.OpNullSafeEqual) || expr.Volatile(e) {
		return nil
	}
	if len(expr.Columns(compare.Left)) == 0 || len(expr.Columns(compare.Right)) == 0 {
		return nil
	}
	return compare
}
