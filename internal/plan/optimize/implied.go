package optimize

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
)

// maxImplied bounds the terms that a search for implied conditions compares with each other.
const maxImplied = 64

// weakened returns a movable condition, over just the given columns, that follows from e. It may be
// TRUE. For the columns a and c, (a AND b) OR (c AND d) gives a OR c.
func weakened(e expr.Expr, columns plan.ColumnSet) expr.Expr {
	each := func(operands []expr.Expr) []expr.Expr {
		parts := make([]expr.Expr, len(operands))
		for i, operand := range operands {
			parts[i] = weakened(operand, columns)
		}
		return parts
	}
	switch e := e.(type) {
	case *expr.And:
		return expr.NewAnd(each(e.Operands)...)
	case *expr.Or:
		return expr.NewOr(each(e.Operands)...)
	}
	if columns.Covers(e) && expr.Movable(e) {
		return e
	}
	return expr.NewBool(true)
}

// impliedOn returns what follows for the given columns from the ORs among conditions.
func impliedOn(conditions []expr.Expr, columns []plan.Column) (implied []expr.Expr) {
	var set plan.ColumnSet
	for _, condition := range conditions {
		if _, or := condition.(*expr.Or); or {
			if set == nil {
				set = plan.SetOf(columns)
			}
			implied = append(implied, expr.Conjuncts(weakened(condition, set))...)
		}
	}
	return implied
}

// maxFactDepth bounds how many levels of a plan are searched for what is known of its rows.
const maxFactDepth = 6

// factsOf returns tests of one column against constants that every row of node meets.
func factsOf(node plan.Node, depth int) (facts []expr.Expr) {
	if depth > maxFactDepth {
		return nil
	}
	var known []expr.Expr
	switch node := node.(type) {
	case *plan.Filter:
		known = append(factsOf(node.Input, depth+1), node.Conditions...)
	case *plan.Join:
		for s, input := range node.Children() {
			if node.Kind.Shows(plan.Side(s)) && !node.Kind.Pads(plan.Side(s)) {
				known = append(known, factsOf(*input, depth+1)...)
			}
		}
	case *plan.Project, *plan.Aggregate:
		for _, defined := range definitionsOf(node) {
			for _, fact := range factsOf(*defined.input, depth+1) {
				if i := expr.IndexOfEqual(defined.exprs, testedColumn(fact)); i >= 0 {
					known = append(known, expr.Rewrite(fact, replacing(testedColumn(fact), defined.columns[i].Ref())))
				}
			}
		}
	}
	for _, fact := range known {
		if testedColumn(fact) != nil && len(facts) < maxImplied {
			facts = append(facts, fact)
		}
	}
	return facts
}

func replacing(old, replacement expr.Expr) func(expr.Expr) expr.Expr {
	return func(e expr.Expr) expr.Expr {
		if e == old {
			return replacement
		}
		return nil
	}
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
			if err == nil && expr.Movable(copied) && expr.IndexOfEqual(tests, copied) < 0 {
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
		if compare := asEquality(condition); compare != nil {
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
