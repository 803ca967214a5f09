package rewrite

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/plan/optimize"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// stock is the expressions that some columns hold.
type stock struct {
	// values[i], unless nil, is in columns[i].
	values, columns []expr.Expr
	facts           *facts
	build           expr.Builder
	// grouped says that each value stands for all that equal it.
	grouped bool
}

// restate computes an expression from the columns, or returns nil.
func (s *stock) restate(e expr.Expr) expr.Expr {
	missing := false
	restated := expr.Rewrite(e, func(e expr.Expr) expr.Expr {
		if _, constant := e.(*expr.Constant); constant || missing {
			return e
		}
		if at := s.facts.indexOf(s.values, e); at >= 0 {
			column, err := s.build.Cast(s.columns[at], e.Type(), true)
			if missing = err != nil; missing {
				return e
			}
			return column
		}
		switch e := e.(type) {
		case *expr.Column:
			missing = true
		case *expr.Call:
			// A group holds both 0 and -0, which a function may tell apart.
			missing = s.grouped && slices.ContainsFunc(e.Args, s.readsFloat)
		}
		return nil
	})
	if missing {
		return nil
	}
	return restated
}

func (s *stock) readsFloat(e expr.Expr) bool {
	return isFloat(e) && (s.facts.indexOf(s.values, e) >= 0 || slices.ContainsFunc(e.Children(), s.readsFloat))
}

// stockOf returns the view's columns, as the query would write them.
func (r *rewriter) stockOf(m *match) *stock {
	s := &stock{columns: plan.Refs(m.view.Definition.Columns()), facts: m.held, build: r.Build}
	for _, column := range m.view.Definition.Columns() {
		value := m.view.whole.values[column.ID]
		if value != nil {
			value = expr.Substitute(value, m.renamed)
		}
		s.values = append(s.values, value)
	}
	return s
}

// readRows returns a plan that has a row of the view for each of node, or nil.
func (r *rewriter) readRows(c *candidate, node plan.Node, above []expr.Expr) plan.Node {
	if c.Partial && c.whole.parts[0].kind == groups {
		return nil
	}
	query := r.flatten(node)
	return c.matches(c.whole, query, above, func(m *match) plan.Node {
		stored := r.stockOf(m)
		wanted, ok := each(plan.Refs(node.Columns()), query.resolve)
		if !ok || c.Reorders && !m.wantsOrder(stored) {
			return nil
		}
		values, ok := each(wanted, stored.restate)
		conditions, alsoOK := each(m.left, stored.restate)
		if !ok || !alsoOK {
			return nil
		}
		d, ok := m.divide(query)
		if !ok {
			return nil
		}
		rows := r.read(c, d, conditions, values)
		if rows == nil {
			return nil
		}
		if len(d.stale) > 0 {
			rows = r.unite(rows, r.staleRows(node, d))
		}
		return &plan.Project{Input: rows, Exprs: plan.Refs(rows.Columns()), Output: slices.Clone(node.Columns())}
	})
}

// wantsOrder reports whether the query constrains the view's first column, and not the first key of its table.
func (m *match) wantsOrder(stored *stock) bool {
	constrained := func(e expr.Expr) bool {
		return slices.ContainsFunc(newFacts(m.known).conditions, func(condition expr.Expr) bool { return constrains(condition, e) })
	}
	scan := m.paired[m.view.whole.scans[0]]
	if key := scan.Table.Schema.Key; len(key) > 0 {
		if at := slices.Index(scan.Positions, key[0]); at >= 0 && constrained(scan.Read[at].Ref()) {
			return false
		}
	}
	return stored.values[0] != nil && constrained(stored.values[0])
}

// constrains reports whether a condition confines an expression to some ranges of values.
func constrains(condition, e expr.Expr) bool {
	also := func(operand expr.Expr) bool { return constrains(operand, e) }
	switch condition := condition.(type) {
	case *expr.And:
		return slices.ContainsFunc(condition.Operands, also)
	case *expr.Or:
		return all(condition.Operands, also)
	case *expr.IsNull:
		return !condition.Not && expr.Equal(condition.Operand, e)
	case *expr.In:
		return !condition.Not && expr.Equal(condition.Operand, e)
	case *expr.Call:
		return optimize.LikePrefix(condition) != "" && expr.Equal(condition.Args[0], e)
	}
	operand, op, _ := bound(condition)
	return operand != nil && op != sql.OpNotEqual && expr.Equal(operand, e)
}

// read computes values from the view's rows that meet the conditions. Both are over the definition's columns.
// It returns nil if the view cannot be read, which leaves the query to the tables.
func (r *rewriter) read(c *candidate, d division, conditions, values []expr.Expr) plan.Node {
	var needed plan.ColumnSet
	needed.AddUsedBy(slices.Concat(conditions, values)...)
	defined := c.Definition.Columns()
	used := make([]bool, len(defined))
	for i, column := range defined {
		used[i] = needed.Has(column.ID)
	}
	seeks := slices.ContainsFunc(conditions, func(condition expr.Expr) bool { return constrains(condition, defined[0].Ref()) })
	if !seeks && c.TooLarge != nil && c.TooLarge(d.served, used) {
		return nil
	}
	rows, err := c.Read(d.served, used)
	if err != nil {
		return nil
	}
	stored := map[expr.ColumnID]expr.Expr{}
	for i, column := range rows.Columns() {
		if !used[i] {
			continue
		}
		if stored[defined[i].ID], err = r.asType(column.Ref(), defined[i].Type); err != nil {
			return nil
		}
	}
	return r.Project(plan.Filtered(rows, plan.SubstituteAll(conditions, stored)), plan.SubstituteAll(values, stored))
}

// asType converts a value that is known to be one of a type. A total that is not fails, as it would have.
func (r *rewriter) asType(e expr.Expr, t types.Type) (expr.Expr, error) {
	if e.Type() == t || !t.Kind.IsNumeric() {
		return r.Build.Cast(e, t, true)
	}
	return r.Build.Assign(e, t, types.RefuseFractions)
}

// staleRows returns a copy of a part of the query that reads only the partitions which the view does not serve.
func (r *rewriter) staleRows(node plan.Node, d division) plan.Node {
	all := d.scan.Partitions
	defer func() { d.scan.Partitions = all }()
	d.scan.Partitions = d.stale
	return r.Copy(node, map[expr.ColumnID]expr.Expr{})
}

func (r *rewriter) unite(first, second plan.Node) plan.Node {
	union := &plan.UnionAll{Inputs: []plan.Node{first, second}}
	for _, column := range first.Columns() {
		union.Output = append(union.Output, r.NewColumn(column.Type, true))
	}
	return union
}
