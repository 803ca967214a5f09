package plan

import (
	"slices"

	"tidemark/internal/expr"
)

// Copy returns a plan like node with new columns, and notes in copies what has become of each old one. It takes
// scans, filters, projections, aggregations, joins and unions, as they are before conditions are pushed down.
func (c *Context) Copy(node Node, copies map[expr.ColumnID]expr.Expr) Node {
	renewed := func(columns ...Column) []Column {
		all := make([]Column, len(columns))
		for i, column := range columns {
			if copies[column.ID] == nil {
				copies[column.ID] = c.ColumnFor(column.Ref()).Ref()
			}
			all[i] = Column{ID: copies[column.ID].(*expr.Column).ID, Type: column.Type}
		}
		return all
	}
	var inputs []Node
	for _, input := range node.Children() {
		inputs = append(inputs, c.Copy(*input, copies))
	}
	switch node := node.(type) {
	case *Scan:
		scan := *node
		scan.Read, scan.Positions = renewed(node.Read...), slices.Clone(node.Positions)
		scan.Filters = SubstituteAll(node.Filters, copies)
		return &scan
	case *Filter:
		return &Filter{Input: inputs[0], Conditions: SubstituteAll(node.Conditions, copies)}
	case *Project:
		return &Project{Input: inputs[0], Exprs: SubstituteAll(node.Exprs, copies), Output: renewed(node.Output...)}
	case *Aggregate:
		grouped := &Aggregate{Input: inputs[0], Keys: SubstituteAll(node.Keys, copies)}
		for _, call := range node.Calls {
			grouped.Calls = append(grouped.Calls, AggregateCall{Function: call.Function, Args: SubstituteAll(call.Args, copies)})
		}
		grouped.Output = renewed(node.Output...)
		return grouped
	case *Join:
		join := &Join{Kind: node.Kind, Left: inputs[0], Right: inputs[1], NullAware: node.NullAware, Hint: node.Hint}
		for _, key := range node.Keys {
			key.Left, key.Right = expr.Substitute(key.Left, copies), expr.Substitute(key.Right, copies)
			join.Keys = append(join.Keys, key)
		}
		if join.Residual = SubstituteAll(node.Residual, copies); node.Kind == MarkJoin {
			join.Mark = renewed(node.Mark)[0]
		}
		join.Output = renewed(node.Output...)
		return join
	default:
		return &UnionAll{Inputs: inputs, Output: renewed(node.Columns()...)}
	}
}

// SubstituteAll is expr.Substitute for a list, which it leaves as it is.
func SubstituteAll(exprs []expr.Expr, values map[expr.ColumnID]expr.Expr) []expr.Expr {
	all := make([]expr.Expr, len(exprs))
	for i, e := range exprs {
		all[i] = expr.Substitute(e, values)
	}
	return all
}
