package bind

import (
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// Lookup is a query for plain columns of the rows that have listed keys. It depends on no literal's
// value, and so stays right while those of its statement are replaced.
type Lookup struct {
	Table   *catalog.Table
	Outputs []plan.Output
	// Positions has the schema position of each output.
	Positions []int
	// terms has one for each key column, in the key's order.
	terms []keyTerm
}

// maxLookupList is the longest IN list of a Lookup.
const maxLookupList = 1024

// keyTerm is `column = literal` or `column IN (literals)`.
type keyTerm struct {
	column   expr.Expr
	literals []sql.Expr
}

// AsLookup returns nil unless a query is a Lookup, in key order or in none, and is free of errors.
// It leaves LIMIT to the caller.
func AsLookup(env *plan.Env, query *sql.Select) *Lookup {
	ref, ok := query.From.(*sql.TableRef)
	if !ok || ref.Partitions != nil || ref.AsOf != nil || env.Tuning.Off || !onlyPicksColumns(query) || env.CheckRead(ref.Table) != nil {
		return nil
	}
	database, table, err := env.Table(ref.Table)
	if err != nil || table.Schema.Model != catalog.Unique {
		return nil
	}
	p := newPlanner(env)
	scan, visible, err := p.bindTable(database, table, ref)
	if err != nil || scan.Tombstones || scan.AcrossPartitions {
		return nil
	}
	lookup := &Lookup{Table: table, terms: make([]keyTerm, len(table.Schema.Key))}
	if !lookup.addTerms(query.Where, &visible) || slices.ContainsFunc(lookup.terms, func(t keyTerm) bool { return t.column == nil }) {
		return nil
	}
	bound, err := p.bindBlock(query, visible)
	if err != nil || len(bound.order) > len(lookup.terms) {
		return nil
	}
	for i, key := range bound.order {
		if key.Descending || !expr.Equal(key.Expr, lookup.terms[i].column) {
			return nil
		}
	}
	for i, value := range bound.values {
		column, ok := value.(*expr.Column)
		if !ok {
			return nil
		}
		lookup.Positions = append(lookup.Positions, scan.Positions[plan.IndexOf(scan.Read, column.ID)])
		lookup.Outputs = append(lookup.Outputs, plan.Output{Name: bound.names[i], Type: column.Type(), Nullable: p.Nullable[column.ID]})
	}
	return lookup
}

func onlyPicksColumns(query *sql.Select) bool {
	if query.Where == nil || query.With != nil || query.Distinct || query.GroupBy != nil || query.GroupingSets != nil ||
		query.Having != nil || query.Qualify != nil {
		return false
	}
	computes := func(e sql.Expr) bool {
		_, isColumn := e.(*sql.ColumnRef)
		return e != nil && !isColumn
	}
	return !slices.ContainsFunc(query.Items, func(item sql.SelectItem) bool { return computes(item.Expr) || item.Replace != nil }) &&
		!slices.ContainsFunc(query.OrderBy, func(key sql.OrderItem) bool { return computes(key.Expr) })
}

// addTerms reports whether a condition is nothing but terms, each on a key column of its own.
func (l *Lookup) addTerms(condition sql.Expr, visible *scope) bool {
	switch e := condition.(type) {
	case *sql.Logical:
		return e.Op == sql.OpAnd && !slices.ContainsFunc(e.Operands, func(operand sql.Expr) bool { return !l.addTerms(operand, visible) })
	case *sql.Binary:
		return e.Op == sql.OpEqual && (l.addTerm(e.Left, []sql.Expr{e.Right}, visible) || l.addTerm(e.Right, []sql.Expr{e.Left}, visible))
	case *sql.In:
		return !e.Not && l.addTerm(e.Operand, e.List, visible)
	}
	return false
}

func (l *Lookup) addTerm(operand sql.Expr, list []sql.Expr, visible *scope) bool {
	ref, ok := operand.(*sql.ColumnRef)
	if !ok || len(list) > maxLookupList || slices.ContainsFunc(list, func(e sql.Expr) bool { _, isLiteral := e.(*sql.Literal); return !isLiteral }) {
		return false
	}
	position, err := visible.find(ref, whereClause)
	part := slices.Index(l.Table.Schema.Key, position)
	if err != nil || part < 0 || l.terms[part].column != nil {
		return false
	}
	l.terms[part] = keyTerm{column: visible.fields[position].value(), literals: list}
	return true
}

// ListValues sets values to those that each key column may have now, ascending and distinct. It fails if
// comparing with some literal is no plain equality of the column, as with NULL, a number out of range,
// or a number against text.
func (l *Lookup) ListValues(build expr.Builder, values [][]types.Value) bool {
	for part := range l.terms {
		term, list := &l.terms[part], values[part][:0]
		for _, written := range term.literals {
			literal, _ := written.(*sql.Literal)
			value, ok := term.value(build, literal)
			if !ok {
				return false
			}
			list = append(list, value)
		}
		class := term.column.Type().Class()
		slices.SortFunc(list, func(a, b types.Value) int { return types.Compare(class, a, b) })
		values[part] = slices.Compact(list)
	}
	return true
}

// value returns the one value of the column that equals a literal.
func (term *keyTerm) value(build expr.Builder, literal *sql.Literal) (_ types.Value, ok bool) {
	switch t := term.column.Type(); {
	case t.Kind.IsString() && literal.Kind == sql.StringLiteral:
		return types.Value{Bytes: literal.Text}, true
	case t.Kind.IsInteger() && literal.Kind == sql.IntegerLiteral:
		n, ok := types.ParseInteger([]byte(literal.Text), types.RefuseFractions)
		return types.Value{Int: n}, ok && t.Holds(n)
	case t.Class() == types.Floating:
		return types.Value{}, false
	}
	constant, err := build.Literal(literal)
	if err != nil {
		return types.Value{}, false
	}
	condition, _ := build.Binary(sql.OpEqual, term.column, constant) // the general path reports an error
	if equality, ok := condition.(*expr.Compare); ok && equality.Op == sql.OpEqual && equality.Left == term.column {
		if right, ok := equality.Right.(*expr.Constant); ok {
			return right.Value, true
		}
	}
	return types.Value{}, false
}
