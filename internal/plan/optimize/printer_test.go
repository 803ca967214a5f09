package optimize_test

import (
	"fmt"
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/types"
)

var joinKindNames = [...]string{"inner", "left", "right", "full", "left semi", "right semi", "left anti", "right anti"}

// printer writes a plan on one line, as name[details](inputs). A stored column is table.name, and
// any other is #.
type printer map[expr.ColumnID]string

func printPlan(root plan.Node) string {
	names := printer{}
	plan.Walk(root, func(node plan.Node) {
		if scan, ok := node.(*plan.Scan); ok {
			for i, column := range scan.Read {
				names[column.ID] = scan.Table.Name + "." + scan.Table.Schema.Columns[scan.Positions[i]].Name
			}
		}
	})
	return names.node(root)
}

func (p printer) node(node plan.Node) string {
	var inputs []string
	for _, input := range node.Children() {
		inputs = append(inputs, p.node(*input))
	}
	if len(inputs) == 0 {
		return p.head(node)
	}
	return p.head(node) + "(" + strings.Join(inputs, ", ") + ")"
}

func (p printer) head(node plan.Node) string {
	switch node := node.(type) {
	case *plan.Scan:
		local := func(exprs []expr.Expr) string { return strings.ReplaceAll(p.list(exprs), node.Table.Name+".", "") }
		return node.Table.Name + details(local(plan.Refs(node.Columns())), labelled("if", local(node.Filters)))
	case *plan.Values:
		return fmt.Sprintf("values[%d]", len(node.Rows))
	case *plan.Filter:
		return "filter" + details(p.list(node.Conditions))
	case *plan.Project:
		return "project" + details(p.list(node.Exprs))
	case *plan.Aggregate:
		var calls []string
		for _, call := range node.Calls {
			calls = append(calls, call.Function.Name+"("+p.list(call.Args)+")")
		}
		return "aggregate" + details(strings.Join(calls, " "), labelled("by", p.list(node.Keys)))
	case *plan.Join:
		var keys []string
		for _, key := range node.Keys {
			operator := map[bool]string{false: "=", true: "<=>"}[key.NullSafe]
			keys = append(keys, p.expr(key.Left)+operator+p.expr(key.Right))
		}
		return joinKindNames[node.Kind] + details(strings.Join(keys, " "), labelled("if", p.list(node.Residual)))
	case *plan.Sort:
		return fmt.Sprintf("sort[%d]", node.Limit)
	case *plan.Limit:
		return fmt.Sprintf("limit[%d,%d]", node.Offset, node.Count)
	default:
		return "union"
	}
}

func labelled(label, text string) string {
	if text == "" {
		return ""
	}
	return label + " " + text
}

func details(parts ...string) string { return "[" + strings.TrimSpace(strings.Join(parts, " ")) + "]" }

func (p printer) list(exprs []expr.Expr) string {
	parts := make([]string, len(exprs))
	for i, e := range exprs {
		parts[i] = p.expr(e)
	}
	return strings.Join(parts, " ")
}

func (p printer) expr(e expr.Expr) string {
	return expr.String(expr.Rewrite(e, func(e expr.Expr) expr.Expr {
		column, ok := e.(*expr.Column)
		if !ok {
			return nil
		}
		if name, stored := p[column.ID]; stored {
			return expr.NewColumn(column.ID, name, column.Type())
		}
		return expr.NewColumn(column.ID, "#", column.Type())
	}))
}

// printConstraints writes each constraint as `column: NULL low..high point`.
func printConstraints(scan *plan.Scan) string {
	var parts []string
	for _, constraint := range scan.Constraints {
		column := &scan.Table.Schema.Columns[constraint.Column]
		part := column.Name + ":"
		if constraint.Null {
			part += " NULL"
		}
		for _, r := range constraint.Ranges {
			part += " " + printRange(column.Type, r)
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "; ")
}

func printRange(t types.Type, r catalog.Range) string {
	end := func(value types.Value) string {
		if value.Null {
			return ""
		}
		return string(types.AppendText(nil, t, value))
	}
	if r.Low == r.High && !r.Low.Null {
		return end(r.Low)
	}
	return end(r.Low) + ".." + end(r.High)
}
