package explain

import (
	"fmt"
	"strings"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
)

// maxExprLength is the most characters shown of one expression.
const maxExprLength = 1000

// names holds a name for each column of a plan. A stored column is table.name, with #2 and so on
// after a table that is read again. A copy has the name of its original, and any other is $1, $2 and so on.
type names map[expr.ColumnID]string

func nameColumns(root plan.Node) names {
	all, scans, computed := names{}, map[string]int{}, 0
	var visit func(plan.Node)
	visit = func(node plan.Node) {
		for _, input := range node.Children() {
			visit(*input)
		}
		switch node := node.(type) {
		case *plan.Scan, *plan.FileScan:
			scan := plan.ScanOf(node)
			table := scan.Table.Name
			if scans[table]++; scans[table] > 1 {
				table = fmt.Sprintf("%s#%d", table, scans[table])
			}
			for i, column := range scan.Read {
				all[column.ID] = scannedName(table, scan, scan.Positions[i])
			}
		case *plan.Project:
			all.nameCopies(node.Output, node.Exprs)
		case *plan.Aggregate:
			all.nameCopies(node.Output, node.Keys)
		}
		for _, column := range node.Columns() {
			if all[column.ID] == "" {
				computed++
				all[column.ID] = fmt.Sprintf("$%d", computed)
			}
		}
	}
	visit(root)
	return all
}

// scannedName names a column of a table, or spells a path from one.
func scannedName(table string, scan *plan.Scan, position int) string {
	if path := scan.PathAt(position); path != nil {
		column := &scan.Table.Schema.Columns[path.Column]
		return expr.String(path.Of(expr.NewColumn(0, table+"."+column.Name, column.Type)))
	}
	return table + "." + scan.Table.Schema.Columns[position].Name
}

func (n names) nameCopies(columns []plan.Column, exprs []expr.Expr) {
	for i, e := range exprs {
		if original, ok := e.(*expr.Column); ok {
			n[columns[i].ID] = n[original.ID]
		}
	}
}

func (n names) expr(e expr.Expr) string {
	text := expr.String(expr.Rewrite(e, func(e expr.Expr) expr.Expr {
		if column, ok := e.(*expr.Column); ok {
			return expr.NewColumn(column.ID, n[column.ID], column.Type())
		}
		return nil
	}))
	if shown := fmt.Sprintf("%.*s", maxExprLength, text); len(shown) < len(text) {
		return shown + "..."
	}
	return text
}

func (n names) conditions(conditions []expr.Expr) string {
	texts := make([]string, len(conditions))
	for i, condition := range conditions {
		texts[i] = n.expr(condition)
	}
	return strings.Join(texts, " AND ")
}

func (n names) columns(columns []plan.Column) string {
	return list(columns, func(column plan.Column) string { return n[column.ID] })
}

// assignments describes how each of exprs gives the column at its position.
func (n names) assignments(columns []plan.Column, exprs []expr.Expr) string {
	texts := make([]string, len(exprs))
	for i, e := range exprs {
		if texts[i] = n.expr(e); texts[i] != n[columns[i].ID] {
			texts[i] = n[columns[i].ID] + " := " + texts[i]
		}
	}
	return strings.Join(texts, ", ")
}

func (n names) sortKeys(keys []plan.SortKey) string {
	return list(keys, func(key plan.SortKey) string {
		switch name := n[key.Column]; {
		case key.Descending && key.NullsFirst:
			return name + " DESC NULLS FIRST"
		case key.Descending:
			return name + " DESC"
		case key.NullsFirst:
			return name
		default:
			return name + " NULLS LAST"
		}
	})
}
