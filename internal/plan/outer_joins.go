package plan

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/sql"
)

// simplifyOuterJoins stops a join from padding a side with NULLs when a condition above it would
// remove every such row.
func (*planner) simplifyOuterJoins(root Node) Node {
	simplifyUnder(root, nil)
	return root
}

// simplifyUnder is given conditions that a row of node must meet to have any effect.
func simplifyUnder(node Node, conditions []expr.Expr) {
	switch node := node.(type) {
	case *Filter:
		simplifyUnder(node.Input, slices.Concat(conditions, node.Conditions))
	case *Project:
		simplifyUnder(node.Input, conditions)
	case *Join:
		for s, input := range node.inputs() {
			if s := side(s); node.Kind.pads(s) && anyRejectsNulls(conditions, setOf((*input).Columns())) {
				node.Kind = node.Kind.withoutPadding(s)
			}
		}
		for s, input := range node.inputs() {
			if node.Kind.keepsUnmatched(side(s)) {
				simplifyUnder(*input, conditions)
			} else {
				simplifyUnder(*input, slices.Concat(conditions, node.Residual))
			}
		}
	default:
		for _, input := range node.inputs() {
			simplifyUnder(*input, nil)
		}
	}
}

func (k JoinKind) withoutPadding(s side) JoinKind {
	if k == FullJoin {
		return LeftJoin.from(s)
	}
	return InnerJoin
}

func anyRejectsNulls(conditions []expr.Expr, nulls columnSet) bool {
	return slices.ContainsFunc(conditions, func(e expr.Expr) bool { return rejectsNulls(e, nulls) })
}

// rejectsNulls reports whether e cannot be true when all the columns in nulls are NULL.
func rejectsNulls(e expr.Expr, nulls columnSet) bool {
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
func becomesNull(e expr.Expr, nulls columnSet) bool {
	strict := false
	switch e := e.(type) {
	case *expr.Column:
		return nulls.has(e.ID)
	case *expr.Compare:
		strict = e.Op != sql.OpNullSafeEqual
	case *expr.In, *expr.Not:
		strict = true
	case *expr.Call:
		strict = e.Function.Strict
	}
	return strict && slices.ContainsFunc(e.Children(), func(child expr.Expr) bool { return becomesNull(child, nulls) })
}
