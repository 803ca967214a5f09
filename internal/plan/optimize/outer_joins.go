package optimize

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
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
		computed, inputs := computedBy(node), plan.SetOf(node.Input.Columns())
		below := computed.requiredBy(conditions)
		for _, condition := range conditions {
			if rejectsNulls(condition, inputs) {
				below = append(below, condition)
			}
		}
		simplifyUnder(node.Input, below)
	case *plan.Sort:
		simplifyUnder(node.Input, conditions)
	case *plan.With:
		simplifyUnder(node.Definition, nil)
		simplifyUnder(node.Body, conditions)
	case *plan.Join:
		simplifyJoin(node, conditions)
	default:
		definitions := definitionsOf(node)
		for i, input := range node.Children() {
			var below []expr.Expr
			if definitions != nil {
				below = definitions[i].requiredBy(conditions)
			}
			simplifyUnder(*input, below)
		}
	}
}

// requiredBy returns a test for NULL of each defined column without which the conditions cannot be met.
func (d *definition) requiredBy(conditions []expr.Expr) (tests []expr.Expr) {
	var used plan.ColumnSet
	used.AddUsedBy(conditions...)
	for i, column := range d.columns {
		if used.Has(column.ID) && anyRejectsNulls(conditions, plan.SetOf(d.columns[i:i+1])) {
			tests = append(tests, &expr.IsNull{Operand: d.exprs[i], Not: true})
		}
	}
	return tests
}

func simplifyJoin(join *plan.Join, conditions []expr.Expr) {
	inputs := join.Children()
	for _, s := range plan.BothSides {
		// A single join must still see its second match.
		if join.Kind.Pads(s) && join.Kind != plan.SingleJoin && anyRejectsNulls(conditions, plan.SetOf((*inputs[s]).Columns())) {
			join.Kind = withoutPadding(join.Kind, s)
		}
	}
	for _, s := range plan.BothSides {
		var below []expr.Expr
		if join.Kind.Shows(s) && !join.Kind.Pads(s) {
			below = conditions
		}
		if !join.Kind.KeepsUnmatched(s) {
			below = slices.Concat(below, join.Residual)
		}
		simplifyUnder(*inputs[s], below)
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
		return e.Not && expr.BecomesNull(e.Operand, nulls.Has)
	default:
		return expr.BecomesNull(e, nulls.Has)
	}
}
