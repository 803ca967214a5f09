package bind

import (
	"fmt"
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// enclosing is the query around the subquery that is being bound.
type enclosing struct {
	binder *binder
	parent *enclosing
	// first is the subquery's first column ID. Any lesser one in its plan is an enclosing query's.
	first expr.ColumnID
	// hoisted is an enclosing query's too: the results of nested subqueries that use only its columns.
	hoisted plan.ColumnSet
	// uses counts the names in the subquery that mean such a column.
	uses int
}

// resolve returns the nearest enclosing query's column or alias of a name, or nil.
func (e *enclosing) resolve(ref *sql.ColumnRef, in clause) (value expr.Expr, err error) {
	if e == nil {
		return nil, nil
	}
	b := e.binder
	index, err := b.scope.find(ref, in)
	switch {
	case index >= 0:
		value = b.grouping.keyFor(b.scope.fields[index].value())
	case err == nil && ref.Table == "" && b.grouping != nil && b.clause != groupClause:
		value, err = b.bindItemNamed(ref)
	}
	if value == nil && err == nil {
		value, err = e.parent.resolve(ref, in)
	}
	if value != nil {
		e.uses++
	}
	return value, err
}

func (e *enclosing) useCount() int {
	if e == nil {
		return 0
	}
	return e.uses
}

// owns reports whether a column is an enclosing query's.
func (e *enclosing) owns(id expr.ColumnID) bool {
	return e != nil && (id < e.first || e.hoisted.Has(id))
}

// hoist leaves a nested subquery's step to the outermost query that has all the columns it needs.
func (e *enclosing) hoist(step *deferred) {
	needs := expr.Columns(step.needs...)
	for ; len(needs) > 0 && !slices.ContainsFunc(needs, func(id expr.ColumnID) bool { return !e.owns(id) }); e = e.parent {
		for _, column := range step.outputs {
			e.hoisted.Add(column.ID)
		}
	}
}

// subquery turns one bound subquery into a deferred join, and an expression over that join's columns.
type subquery struct {
	*planner
	around *enclosing
	kind   sql.SubqueryKind
	// operand is the left side of IN.
	operand expr.Expr
}

// ErrSubquery refuses a subquery where nothing could run one.
var ErrSubquery = unsupported("a subquery outside SELECT, SET, INSERT .. SELECT, UPDATE, DELETE and MERGE")

func (b *binder) bindSubquery(written *sql.Subquery) (_ expr.Expr, err error) {
	if b.noSubqueries {
		return nil, ErrSubquery
	}
	s := subquery{planner: b.planner, kind: written.Kind}
	if written.Operand != nil {
		// The operand meets many rows of the subquery, and must be the same for all.
		once := *b
		once.sharesValue = true
		if s.operand, err = once.bind(written.Operand); err != nil {
			return nil, err
		}
	}
	// The copy keeps b off the heap in statements that have no subquery.
	outer := *b
	s.around = &enclosing{binder: &outer, parent: b.enclosing, first: expr.ColumnID(len(b.Nullable))}
	b.enclosing = s.around
	bound, err := b.bindQuery(withoutIdleClauses(written))
	b.enclosing = s.around.parent
	switch {
	case err != nil:
		return nil, err
	case s.kind != sql.ExistsSubquery && len(bound.names) != 1:
		return nil, sqlerr.New(sqlerr.OperandColumns, "Operand should contain 1 column(s), but the subquery has %d", len(bound.names))
	case s.around.uses == 0:
		return s.uncorrelated(bound.node)
	}
	if aggregation, above := singleRowAggregation(bound.node); aggregation != nil {
		return s.correlatedAggregation(aggregation, above, bound.node.Columns()[0])
	}
	return s.correlated(bound.node)
}

// withoutIdleClauses drops a DISTINCT or LIMIT that cannot change the answer.
func withoutIdleClauses(written *sql.Subquery) *sql.Select {
	query := *written.Query
	if written.Kind == sql.ExistsSubquery && query.Limit != nil && query.Limit.Count > 0 && query.Limit.Offset == 0 {
		query.Limit = nil
	}
	if written.Kind != sql.ScalarSubquery && query.Limit == nil {
		query.Distinct = false
	}
	return &query
}

func (s *subquery) uncorrelated(node plan.Node) (expr.Expr, error) {
	column := node.Columns()[0]
	switch s.kind {
	case sql.ExistsSubquery:
		return s.mark(lifted{node: &plan.Limit{Input: node, Count: 1}}, nil)
	case sql.InSubquery:
		return s.mark(lifted{node: node}, column.Ref())
	}
	// With exactly one row it joins like any table, in whichever order is best.
	if !hasOneRow(node) {
		s.padded(node)
		node = plan.NewJoin(plan.SingleJoin, plan.OneRow(), &plan.Limit{Input: node, Count: 2}, nil)
	}
	return subqueryValue(column), s.postponeJoin(plan.InnerJoin, lifted{node: node})
}

func subqueryValue(column plan.Column) expr.Expr { return named(column, "subquery") }

// hasOneRow reports whether node is sure to produce exactly one row.
func hasOneRow(node plan.Node) bool {
	switch node := node.(type) {
	case *plan.Project:
		return hasOneRow(node.Input)
	case *plan.Aggregate:
		return len(node.Keys) == 0
	case *plan.Values:
		return len(node.Rows) == 1
	case *plan.Join:
		return node.Kind == plan.SingleJoin && hasOneRow(node.Left)
	}
	return false
}

func (s *subquery) correlated(node plan.Node) (expr.Expr, error) {
	column := node.Columns()[0]
	rows, err := s.lift(node)
	if err != nil {
		return nil, err
	}
	value, moved := rows.values[column.ID]
	if !moved {
		value = subqueryValue(column)
	}
	switch s.kind {
	case sql.ExistsSubquery:
		return s.mark(rows, nil)
	case sql.InSubquery:
		return s.mark(rows, value)
	}
	if moved {
		// The value is computed above the join, so padding does not make it NULL.
		found := s.NewColumn(boolean, true)
		rows.node = extended(rows.node, []expr.Expr{expr.NewBool(true)}, []plan.Column{found})
		if value, err = s.onlyIf(found.Ref(), value); err != nil {
			return nil, err
		}
	}
	s.padded(rows.node)
	return value, s.postponeJoin(plan.SingleJoin, rows)
}

var boolean = types.Of(types.Boolean)

// onlyIf returns value where the condition is true, and else NULL.
func (p *planner) onlyIf(condition, value expr.Expr) (expr.Expr, error) {
	return p.Build.Case(nil, []expr.When{{Condition: condition, Result: value}}, nil)
}

func (s *subquery) postponeJoin(kind plan.JoinKind, rows lifted) error {
	step := &deferred{
		outputs: rows.node.Columns(),
		needs:   s.outerColumns(rows.conditions),
		add: func(input plan.Node) (plan.Node, error) {
			return plan.NewJoin(kind, input, rows.node, rows.conditions), nil
		},
	}
	s.enclosing.hoist(step)
	return s.postpone(step)
}

func (s *subquery) outerColumns(exprs []expr.Expr) []expr.Expr {
	var columns []expr.Expr
	for _, e := range exprs {
		plan.EachColumn(e, func(column *expr.Column) {
			if s.around.owns(column.ID) {
				columns = append(columns, column)
			}
		})
	}
	return columns
}

// mark returns the answer of EXISTS or, given the value that each row offers, of IN.
func (s *subquery) mark(rows lifted, value expr.Expr) (expr.Expr, error) {
	equality, needs := expr.Expr(expr.NewBool(true)), s.outerColumns(rows.conditions)
	if value != nil {
		var err error
		if equality, err = s.Build.Binary(sql.OpEqual, s.operand, value); err != nil {
			return nil, err
		}
		needs = append(needs, s.outerColumns([]expr.Expr{s.operand, value})...)
	}
	conditions := slices.Concat(rows.conditions, expr.Conjuncts(equality))
	// Whether a column of the operand can be NULL is settled only once the rows under it are planned.
	twoValued := func() bool { return !s.nullable(equality) }
	mark := s.NewColumn(boolean, value != nil)

	step := &deferred{outputs: []plan.Column{mark}, needs: needs}
	step.keep = func(input plan.Node, wanted bool) plan.Node {
		switch {
		case wanted:
			return plan.NewJoin(plan.LeftSemiJoin, input, rows.node, conditions)
		case twoValued():
			return plan.NewJoin(plan.LeftAntiJoin, input, rows.node, conditions)
		}
		return nil
	}
	step.add = func(input plan.Node) (plan.Node, error) {
		join := &plan.Join{Kind: plan.MarkJoin, Left: input, Right: rows.node, Residual: conditions, Mark: mark}
		join.Output = append(slices.Clone(input.Columns()), mark)
		if twoValued() {
			return join, nil
		}
		key, err := s.comparisonKey(value)
		join.NullAware, join.Keys, join.Residual = true, []plan.JoinKey{key}, rows.conditions
		return join, err
	}
	s.enclosing.hoist(step)
	return subqueryValue(mark), s.postpone(step)
}

// comparisonKey returns IN's comparison as a join key. It compares a stand-in for the operand, since
// a comparison with a constant may fold into another form.
func (s *subquery) comparisonKey(value expr.Expr) (plan.JoinKey, error) {
	if s.usesOuter(value) {
		return plan.JoinKey{}, unsupported("an IN subquery that selects a column of the enclosing query, unless the IN is a whole condition of WHERE or HAVING,")
	}
	operands := []expr.Expr{s.operand, value}
	for i, operand := range operands {
		// A NULL of no type compares as any type does.
		if operand.Type().Kind == types.Null {
			operands[i] = expr.NewNull(boolean)
			if other := operands[1-i].Type(); other.Kind != types.Null {
				operands[i] = expr.NewNull(other)
			}
		}
	}
	standIns := map[expr.ColumnID]expr.Expr{}
	for i, operand := range operands {
		column := s.NewColumn(operand.Type(), true)
		standIns[column.ID], operands[i] = operand, column.Ref()
	}
	equality, err := s.Build.Binary(sql.OpEqual, operands[0], operands[1])
	if err != nil {
		return plan.JoinKey{}, err
	}
	compare, ok := equality.(*expr.Compare)
	if !ok {
		return plan.JoinKey{}, fmt.Errorf("IN cannot compare %s with %s", s.operand.Type(), value.Type())
	}
	return plan.JoinKey{Left: expr.Substitute(compare.Left, standIns), Right: expr.Substitute(compare.Right, standIns)}, nil
}
