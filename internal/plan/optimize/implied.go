package optimize

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
)

// maxImplied bounds the terms that a search for implied conditions compares with each other.
const maxImplied = 64

// factored lifts out what every branch of an OR requires, so that it can prune or be a join key:
// (a AND b) OR (a AND c) becomes a, and b OR c.
func factored(conditions []expr.Expr) []expr.Expr {
	lifted := make([]expr.Expr, 0, len(conditions))
	for _, condition := range conditions {
		if or, ok := condition.(*expr.Or); ok {
			lifted = append(lifted, factorOr(or)...)
		} else {
			lifted = append(lifted, condition)
		}
	}
	return lifted
}

func factorOr(or *expr.Or) []expr.Expr {
	candidates := expr.Conjuncts(or.Operands[0])
	var common []expr.Expr
	for _, candidate := range candidates[:min(len(candidates), maxImplied)] {
		lacks := func(branch expr.Expr) bool { return plan.IndexOfEqual(expr.Conjuncts(branch), candidate) < 0 }
		if !slices.ContainsFunc(or.Operands[1:], lacks) && movable(candidate) {
			common = append(common, candidate)
		}
	}
	if len(common) == 0 {
		return []expr.Expr{or}
	}
	rest := make([]expr.Expr, len(or.Operands))
	for i, branch := range or.Operands {
		terms := slices.Clone(expr.Conjuncts(branch))
		rest[i] = expr.NewAnd(slices.DeleteFunc(terms, func(e expr.Expr) bool { return plan.IndexOfEqual(common, e) >= 0 })...)
	}
	return append(common, expr.Conjuncts(expr.NewOr(rest...))...)
}

// carryConstants returns the new conditions that follow when those of known that test a column
// against constants are applied to the columns that equalities make equal to it.
func (p *planner) carryConstants(known, equalities []expr.Expr) []expr.Expr {
	var tests []expr.Expr
	for _, condition := range known {
		if testedColumn(condition) != nil && len(tests) < maxImplied {
			tests = append(tests, condition)
		}
	}
	if len(tests) == 0 {
		return nil
	}
	equal := equalColumns(equalities)
	var carried []expr.Expr
	for _, test := range tests {
		for _, column := range equal.reachableFrom(testedColumn(test).ID) {
			copied, err := p.retarget(test, column)
			// A copy only ever saves work, so one that cannot be built is left out.
			if err == nil && movable(copied) && plan.IndexOfEqual(tests, copied) < 0 {
				carried = append(carried, expr.Conjuncts(copied)...)
			}
		}
	}
	return carried
}

// testedColumn returns the bare column that e compares with constants, or nil.
func testedColumn(e expr.Expr) *expr.Column {
	var column *expr.Column
	switch e := e.(type) {
	case *expr.Compare:
		if _, constant := e.Right.(*expr.Constant); constant {
			column, _ = e.Left.(*expr.Column)
		}
	case *expr.In:
		column, _ = e.Operand.(*expr.Column)
	}
	return column
}

// retarget applies a test that testedColumn accepts to another column, perhaps of another type.
func (p *planner) retarget(test expr.Expr, column *expr.Column) (expr.Expr, error) {
	in, ok := test.(*expr.In)
	if !ok {
		compare := test.(*expr.Compare)
		return p.Build.Binary(compare.Op, column, compare.Right)
	}
	if in.Operand.Type() == column.Type() {
		return &expr.In{Operand: column, Values: in.Values, Not: in.Not}, nil
	}
	list := make([]expr.Expr, len(in.Values))
	for i, value := range in.Values {
		list[i] = expr.NewConstant(in.Operand.Type(), value)
	}
	return p.Build.In(column, list, in.Not)
}

// equalityGraph maps a column to those that a condition equates it with.
type equalityGraph map[expr.ColumnID][]*expr.Column

func equalColumns(conditions []expr.Expr) equalityGraph {
	graph := equalityGraph{}
	for _, condition := range conditions {
		if compare, ok := condition.(*expr.Compare); ok && compare.Op == sql.OpEqual {
			a, _ := compare.Left.(*expr.Column)
			b, _ := compare.Right.(*expr.Column)
			if a != nil && b != nil {
				graph[a.ID], graph[b.ID] = append(graph[a.ID], b), append(graph[b.ID], a)
			}
		}
	}
	return graph
}

// reachableFrom lists the other columns that are equal to start, directly or not.
func (g equalityGraph) reachableFrom(start expr.ColumnID) []*expr.Column {
	var reached []*expr.Column
	var seen plan.ColumnSet
	seen.Add(start)
	for queue := slices.Clone(g[start]); len(queue) > 0; queue = queue[1:] {
		if column := queue[0]; !seen.Has(column.ID) {
			seen.Add(column.ID)
			reached, queue = append(reached, column), append(queue, g[column.ID]...)
		}
	}
	return reached
}
