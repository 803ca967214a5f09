package plan

import (
	"slices"

	"tidemark/internal/expr"
)

func (c Column) ref() expr.Expr { return expr.NewColumn(c.ID, "", c.Type) }

func refs(columns []Column) []expr.Expr {
	exprs := make([]expr.Expr, len(columns))
	for i, column := range columns {
		exprs[i] = column.ref()
	}
	return exprs
}

// columnSet is a set of column IDs. The zero value is empty.
type columnSet []uint64

func setOf(columns []Column) columnSet {
	var set columnSet
	for _, column := range columns {
		set.add(column.ID)
	}
	return set
}

func (s *columnSet) add(id expr.ColumnID) {
	if missing := int(id/64) + 1 - len(*s); missing > 0 {
		*s = append(*s, make([]uint64, missing)...)
	}
	(*s)[id/64] |= 1 << (id % 64)
}

func (s *columnSet) has(id expr.ColumnID) bool {
	return int(id/64) < len(*s) && (*s)[id/64]&(1<<(id%64)) != 0
}

// addUsedBy adds the columns that the expressions use.
func (s *columnSet) addUsedBy(exprs ...expr.Expr) {
	for _, e := range exprs {
		eachColumn(e, func(column *expr.Column) { s.add(column.ID) })
	}
}

// covers reports whether e uses no column outside the set.
func (s *columnSet) covers(e expr.Expr) bool {
	covered := true
	eachColumn(e, func(column *expr.Column) { covered = covered && s.has(column.ID) })
	return covered
}

func eachColumn(e expr.Expr, visit func(*expr.Column)) {
	expr.Walk(e, func(e expr.Expr) bool {
		if column, ok := e.(*expr.Column); ok {
			visit(column)
		}
		return true
	})
}

// exactly returns a node that produces just the given columns of node, in their order.
func exactly(node Node, columns []Column) Node {
	if slices.Equal(node.Columns(), columns) {
		return node
	}
	return &Project{Input: node, Exprs: refs(columns), Output: slices.Clone(columns)}
}

// passesThrough reports whether the projection does no more than choose among its input's columns.
func (n *Project) passesThrough() bool {
	for i, e := range n.Exprs {
		if column, ok := e.(*expr.Column); !ok || column.ID != n.Output[i].ID {
			return false
		}
	}
	return true
}

// project computes exprs over input. The first use of a bare column keeps its ID.
func (p *planner) project(input Node, exprs []expr.Expr) *Project {
	output := make([]Column, len(exprs))
	var passed columnSet
	for i, e := range exprs {
		if column, ok := e.(*expr.Column); ok && !passed.has(column.ID) {
			passed.add(column.ID)
			output[i] = Column{ID: column.ID, Type: column.Type()}
		} else {
			output[i] = p.columnFor(e)
		}
	}
	return &Project{Input: input, Exprs: exprs, Output: output}
}

// filtered returns node under the conditions, of which there may be none.
func filtered(node Node, conditions []expr.Expr) Node {
	if len(conditions) == 0 {
		return node
	}
	return &Filter{Input: node, Conditions: conditions}
}

// emptied returns a node with the same columns and no rows.
func emptied(node Node) Node { return &Values{Output: slices.Clone(node.Columns())} }

// oneRow returns a single row that has no columns.
func oneRow() Node { return &Values{Rows: [][]expr.Expr{nil}} }

func indexOfEqual(exprs []expr.Expr, e expr.Expr) int {
	return slices.IndexFunc(exprs, func(other expr.Expr) bool { return expr.Equal(other, e) })
}

// movable reports whether a condition may be tested on rows that would not have reached it.
func movable(e expr.Expr) bool { return !expr.CanFail(e) }
