package optimize

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
)

// simplifyOuterJoins stops a join from padding a side with NULLs when a condition above it would
// remove every such row.
func (*planner) simplifyOuterJoins(root plan.Node) plan.Node {
	simplifyUnder(root, nil)
	return root
}

// simplifyUnder is given conditions that a row of node must meet to have any effect.
func simplifyUnder(node plan.Node, conditions []expr.Expr) {
	switch node := node.(type) {
	case *plan.Filter:
		simplifyUnder(node.Input, slices.Concat(conditions, node.Conditions))
	case *plan.Project:
		simplifyUnder(node.Input, conditions)
	case *plan.Join:
		for s, input := range node.Children() {
			if s := plan.Side(s); node.Kind.Pads(s) && anyRejectsNulls(conditions, plan.SetOf((*input).Columns())) {
				node.Kind = withoutPadding(node.Kind, s)
			}
		}
		for s, input := range node.Children() {
			if node.Kind.KeepsUnmatched(plan.Side(s)) {
				simplifyUnder(*input, conditions)
			} else {
				simplifyUnder(*input, slices.Concat(conditions, node.Residual))
			}
		}
	default:
		for _, input := range node.Children() {
			simplifyUnder(*input, nil)
		}
	}
}

func withoutPadding(k plan.JoinKind, s plan.Side) plan.JoinKind {
	switch {
	case k != plan.FullJoin:
		return plan.InnerJoin
	case s == plan.Left:
		return plan.LeftJoin
	default:
		return plan.RightJoin
	}
}

func anyRejectsNulls(conditions []expr.Expr, nulls plan.ColumnSet) bool {
	return slices.ContainsFunc(conditions, func(e expr.Expr) bool { return rejectsNulls(e, nulls) })
}

// rejectsNulls reports whether e cannot be true when all the columns in nulls are NULL.
func rejectsNulls(e expr.Expr, nulls plan.ColumnSet) bool {
	switch e := e.(type) {
	case *expr.And:
		return anyRejectsNulls(e.Operands, nulls)
	case *expr.Or:
		return !slices.ContainsFunc(e.Operands, func(operand expr.Expr) bool { return !rejectsNulls(operand, nulls) })
	case *expr.IsNull:
		return e.Not && becomesNull(e.Operand, nulls)
	default:
		return becomesNull(e, nulls)
	}
}

// becomesNull reports whether e is sure to be NULL when all the columns in nulls are.
func becomesNull(e expr.Expr, nulls plan.ColumnSet) bool {
	strict := false
	switch e := e.(type) {
	case *expr.Column:
		return nulls.Has(e.ID)
	case *expr.Compare:
		strict = e.Op != sql.OpNullSafeEqual
	case *expr.In, *expr.Not:
		strict = true
	case *expr.Call:
		strict = e.Function.Strict
	}
	return strict && slices.ContainsFunc(e.Children(), func(child expr.Expr) bool { return becomesNull(child, nulls) })
}
