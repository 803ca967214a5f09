package bind

import (
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
)

// Merged plans a query with a row for each row of a MERGE's join that some clause takes. Its first
// column is the number of that clause. Value i of clause c is in the column at fields[c][i], and
// computed only in that clause's rows.
func Merged(env *plan.Env, merge *sql.Merge, values [][]Value) (query *plan.Query, fields [][]int, err error) {
	p := newPlanner(env)
	t, err := p.bindTarget(merge.With, &merge.Target)
	if err != nil {
		return nil, nil, err
	}
	m := merger{planner: p, target: t, merge: merge}
	node, err := m.join()
	if err != nil {
		return nil, nil, err
	}
	node, taken, err := m.chooseClauses(node)
	if err != nil {
		return nil, nil, err
	}
	columns := listOf([]expr.Expr{taken})
	fields = make([][]int, len(values))
	for c := range merge.Clauses {
		bound, err := m.bindClause(c, taken, values[c])
		if err != nil {
			return nil, nil, err
		}
		for _, value := range bound {
			fields[c] = append(fields[c], columns.position(value))
		}
	}
	query, err = p.finishWith(node, columns.exprs)
	return query, fields, err
}

type merger struct {
	*planner
	target *target
	merge  *sql.Merge
	// A clause for rows that are not matched sees the source alone.
	source, both scope
}

func inserts(clause sql.MergeClause) bool { return clause.Action == sql.MergeInsert }

func (m *merger) join() (plan.Node, error) {
	source, visible, err := m.bindRelation(m.merge.Source)
	if err != nil {
		return nil, err
	}
	m.source = visible
	if m.both, err = m.target.beside(visible); err != nil {
		return nil, err
	}
	b := binder{planner: m.planner, scope: m.both, clause: onClause}
	conditions, err := b.conditions(m.merge.On)
	if err != nil {
		return nil, err
	}
	kind := plan.InnerJoin
	if slices.ContainsFunc(m.merge.Clauses, inserts) {
		kind = plan.LeftJoin
	}
	return m.joinOn(kind, sql.NoHint, [2]plan.Node{source, m.target.node}, conditions)
}

func (m *merger) binderFor(clause sql.MergeClause) *binder {
	if inserts(clause) {
		return &binder{planner: m.planner, scope: m.source, clause: fieldList, sharesValue: true}
	}
	return &binder{planner: m.planner, scope: m.both, clause: fieldList, sharesValue: true}
}

// chooseClauses keeps the rows that some clause takes, and adds its number as a column.
func (m *merger) chooseClauses(node plan.Node) (_ plan.Node, taken expr.Expr, err error) {
	sign := m.target.stored(m.target.schema.WithRole(catalog.DeleteSign)) // no stored row has a NULL there
	var whens []expr.When
	for c, clause := range m.merge.Clauses {
		conditions, err := m.binderFor(clause).conditions(clause.Condition)
		if err != nil {
			return nil, nil, err
		}
		conditions = slices.Insert(conditions, 0, expr.NewIsNull(sign, !inserts(clause)))
		whens = append(whens, expr.When{Condition: expr.NewAnd(conditions...), Result: bigint(int64(c))})
	}
	choice, err := m.Build.Case(nil, whens, nil)
	if err != nil {
		return nil, nil, err
	}
	if node, err = m.supply(node, []expr.Expr{choice}); err != nil {
		return nil, nil, err
	}
	column := m.ColumnFor(choice)
	node = extended(node, []expr.Expr{choice}, []plan.Column{column})
	return plan.Filtered(node, []expr.Expr{expr.NewIsNull(column.Ref(), true)}), column.Ref(), nil
}

func (m *merger) bindClause(c int, taken expr.Expr, values []Value) ([]expr.Expr, error) {
	bound, err := m.binderFor(m.merge.Clauses[c]).bindValues(m.target, values)
	if err != nil {
		return nil, err
	}
	for i, value := range bound {
		if !expr.CanFail(value) {
			continue
		}
		if bound[i], err = m.Build.Case(taken, []expr.When{{Condition: bigint(int64(c)), Result: value}}, nil); err != nil {
			return nil, err
		}
	}
	return bound, nil
}
