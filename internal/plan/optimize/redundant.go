package optimize

import (
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/plan"
)

// dropRedundant removes what unique columns make needless: a DISTINCT over distinct rows, and a left
// join that adds neither rows nor columns.
func (*planner) dropRedundant(root plan.Node) plan.Node { return rewriteUp(root, withoutRedundant) }

func withoutRedundant(node plan.Node) plan.Node {
	switch node := node.(type) {
	case *plan.Aggregate:
		if len(node.Keys) > 0 && len(node.Calls) == 0 && uniqueOn(node.Input, bareColumns(node.Keys)) {
			return &plan.Project{Input: node.Input, Exprs: node.Keys, Output: node.Output}
		}
	case *plan.Join:
		if node.Kind != plan.LeftJoin && node.Kind != plan.SingleJoin {
			break
		}
		left := plan.SetOf(node.Left.Columns())
		addsColumns := slices.ContainsFunc(node.Output, func(column plan.Column) bool { return !left.Has(column.ID) })
		if !addsColumns && matchesOnce(node) {
			return plan.Exactly(node.Left, node.Output)
		}
	}
	return node
}

// matchesOnce reports whether no left row of a join can have two matches.
func matchesOnce(join *plan.Join) bool {
	keys, _ := splitKeys(join)
	operands := make([]expr.Expr, len(keys))
	for i, key := range keys {
		operands[i] = key.Right
	}
	return uniqueOn(join.Right, bareColumns(operands))
}

func bareColumns(exprs []expr.Expr) (set plan.ColumnSet) {
	for _, e := range exprs {
		if column, ok := e.(*expr.Column); ok {
			set.Add(column.ID)
		}
	}
	return set
}

// uniqueOn reports whether it is sure that no two rows of node agree on all the columns.
func uniqueOn(node plan.Node, columns plan.ColumnSet) bool {
	lacks := func(column plan.Column) bool { return !columns.Has(column.ID) }
	switch node := node.(type) {
	case *plan.Scan:
		schema := node.Table.Schema
		return schema.Model != catalog.Duplicate && !node.Tombstones && !slices.ContainsFunc(schema.Key, func(position int) bool {
			index := slices.Index(node.Positions, position)
			return index < 0 || lacks(node.Read[index])
		})
	case *plan.Aggregate:
		return !slices.ContainsFunc(node.Output[:len(node.Keys)], lacks)
	case *plan.Filter:
		return uniqueOn(node.Input, columns)
	case *plan.Project:
		return uniqueOn(node.Input, bareColumns(keepUsed(columns, node.Exprs, node.Output)))
	case *plan.Join:
		return !node.Kind.Shows(plan.Right) && uniqueOn(node.Left, columns)
	}
	return false
}
