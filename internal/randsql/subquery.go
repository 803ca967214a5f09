package randsql

import "slices"

// subqueryRows bounds the rows of a subquery's FROM, which may be paired with every outer row.
const subqueryRows = 200

// startSubquery starts a subquery of an expression in outer: it returns its FROM, the scope of
// that FROM's columns, and any conditions on those alone.
func (g *generator) startSubquery(outer scope) (from relation, inner scope, where []text) {
	from = g.relation(outer.queryDepth-1, pick(g, 0, 0, 0, 1), subqueryRows*g.scale)
	inner = scope{from.columns, outer.queryDepth - 1}
	if g.chance(30) {
		where = append(where, g.condition(inner, 1))
	}
	return from, inner, where
}

func (g *generator) equalities(left, right scope, count int) (conditions []text) {
	for range count {
		if e, ok := g.equality(left, right); ok {
			conditions = append(conditions, e)
		}
	}
	return conditions
}

func subquery(item text, from relation, where []text) text {
	return fill("($1)", fill("SELECT $1 FROM $2", item, from.text).clause("WHERE", " AND ", where...))
}

// scalarSubquery never has more than one row.
func (g *generator) scalarSubquery(k kind, outer scope) text {
	defer g.enter("scalar subquery")()
	switch g.below(5) {
	case 3:
		return fill("($1)", g.firstRows(g.innerBlock(k, outer), 1))
	case 4:
		return g.lookup(k, outer)
	}
	from, inner, where := g.startSubquery(outer)
	where = append(where, g.equalities(inner, outer.columns(), pick(g, 0, 1, 1, 1, 1, 2))...)
	return subquery(g.dependent(k, scope{values: []value{g.aggregate(k, inner)}}), from, where)
}

// innerBlock is a subquery of any shape, and so at most correlated by an equality.
func (g *generator) innerBlock(k kind, outer scope) query {
	return g.correlatedBlock([]kind{k}, outer.queryDepth-1, pick(g, scope{}, outer.columns(), outer.columns()))
}

func (g *generator) firstRows(q query, limit int) text {
	if q.isTotal {
		return q.text
	}
	return fill("$1 $2", g.sorted(q).text, samef("LIMIT %d", limit))
}

// lookup reads the row of one key.
func (g *generator) lookup(k kind, outer scope) text {
	table := pick(g, slices.DeleteFunc(slices.Clone(g.tables), func(s source) bool { return s.uniqueKey == 0 })...)
	from := g.aliased(same(table.name), table)
	var where []text
	for _, key := range from.columns[:table.uniqueKey] {
		where = append(where, fill("$1 = $2", key.text, g.leaf(key.kind, outer.columns())))
	}
	return subquery(g.expression(k, scope{values: from.columns}, 1), from, where)
}

// subqueryTest is an IN, an EXISTS, or a comparison with a scalar subquery.
func (g *generator) subqueryTest(outer scope) text {
	defer g.enter("subquery test")()
	choice, not, k := g.below(10), pick(g, "", "NOT "), g.someKind(outer)
	tested := g.expression(g.akin(k), outer.withoutSubqueries(), 1)
	switch choice {
	case 4:
		return fill("($1 "+not+"IN ($2))", tested, g.query([]kind{k}, outer.queryDepth-1).text)
	case 5:
		return fill("("+not+"EXISTS ($1))", g.query(g.kinds(), outer.queryDepth-1).text)
	case 8, 9:
		q := g.innerBlock(k, outer)
		if g.chance(30) {
			q.text = g.firstRows(q, 1+g.below(3))
		}
		return fill(pick(g, "($1 "+not+"IN ($2))", "("+not+"EXISTS ($2))"), tested, q.text)
	case 6, 7:
		return fill("($1 "+pick(g, "=", "<", ">=")+" $2)", tested, g.scalarSubquery(k, outer))
	}
	from, inner, where := g.startSubquery(outer)
	where = append(where, g.equalities(inner, outer.columns(), pick(g, 0, 0, 1, 1, 1, 1, 2))...)
	if g.chance(35) {
		where = append(where, g.crossCondition(inner, outer.columns()))
	}
	if choice < 2 {
		return fill("("+not+"EXISTS $1)", subquery(same(pick(g, "1", "*")), from, where))
	}
	return fill("($1 "+not+"IN $2)", tested, subquery(g.expression(k, inner.withoutSubqueries(), 1), from, where))
}

// crossCondition is any condition on the values of two scopes, often one that compares them.
func (g *generator) crossCondition(left, right scope) text {
	defer g.enter("cross condition")()
	both := scope{values: slices.Concat(left.values, right.values)}
	if g.chance(50) {
		return g.condition(both, 2)
	}
	k := g.someKind(left)
	pattern := pick(g, "$1 < $2", "$1 >= $2", "$1 <> $2", "$1 <=> $2 => $1 IS NOT DISTINCT FROM $2", "$1 = $2 OR $3")
	return fill("($1)", fill(pattern, g.leaf(k, left), g.leaf(k, right), g.condition(both, 0)))
}
