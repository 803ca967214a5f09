package plan

import (
	"slices"

	"tidemark/internal/expr"
)

// Ref returns an expression that reads the column.
func (c Column) Ref() expr.Expr { return expr.NewColumn(c.ID, "", c.Type) }

// Refs returns an expression for each column.
func Refs(columns []Column) []expr.Expr {
	exprs := make([]expr.Expr, len(columns))
	for i, column := range columns {
		exprs[i] = column.Ref()
	}
	return exprs
}

// ColumnSet is a set of column IDs. The zero value is empty.
type ColumnSet []uint64

// SetOf returns the IDs of the columns.
func SetOf(columns []Column) ColumnSet {
	var set ColumnSet
	for _, column := range columns {
		set.Add(column.ID)
	}
	return set
}

// Add adds a member.
func (s *ColumnSet) Add(id expr.ColumnID) {
	if missing := int(id/64) + 1 - len(*s); missing > 0 {
		*s = append(*s, make([]uint64, missing)...)
	}
	(*s)[id/64] |= 1 << (id % 64)
}

// Has reports whether id is a member.
func (s *ColumnSet) Has(id expr.ColumnID) bool {
	return int(id/64) < len(*s) && (*s)[id/64]&(1<<(id%64)) != 0
}

// AddUsedBy adds the columns that the expressions use.
func (s *ColumnSet) AddUsedBy(exprs ...expr.Expr) {
	for _, e := range exprs {
		EachColumn(e, func(column *expr.Column) { s.Add(column.ID) })
	}
}

// Covers reports whether e uses no column outside the set.
func (s *ColumnSet) Covers(e expr.Expr) bool {
	covered := true
	EachColumn(e, func(column *expr.Column) { covered = covered && s.Has(column.ID) })
	return covered
}

// EachColumn visits every use of a column in e.
func EachColumn(e expr.Expr, visit func(*expr.Column)) {
	expr.Walk(e, func(e expr.Expr) bool {
		if column, ok := e.(*expr.Column); ok {
			visit(column)
		}
		return true
	})
}

// Exactly returns a node that produces just the given columns of node, in their order.
func Exactly(node Node, columns []Column) Node {
	if slices.Equal(node.Columns(), columns) {
		return node
	}
	return &Project{Input: node, Exprs: Refs(columns), Output: slices.Clone(columns)}
}

// Filtered returns node under the conditions, of which there may be none.
func Filtered(node Node, conditions []expr.Expr) Node {
	if len(conditions) == 0 {
		return node
	}
	return &Filter{Input: node, Conditions: conditions}
}

// OneRow returns a single row that has no columns.
func OneRow() Node { return &Values{Rows: [][]expr.Expr{nil}} }

// Size counts the nodes of an expression.
func Size(e expr.Expr) int {
	nodes := 0
	expr.Walk(e, func(expr.Expr) bool {
		nodes++
		return true
	})
	return nodes
}

// Walk visits node and then everything under it.
func Walk(node Node, visit func(Node)) {
	visit(node)
	for _, input := range node.Children() {
		Walk(*input, visit)
	}
}

// IndexOf returns the position of a column in a list, or -1.
func IndexOf(columns []Column, id expr.ColumnID) int {
	return slices.IndexFunc(columns, func(column Column) bool { return column.ID == id })
}
