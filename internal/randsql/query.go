package randsql

import (
	"fmt"
	"slices"
)

// query is a SELECT or a set operation. Its columns are named c1, c2 and so on.
type query struct {
	text
	kinds   []kind
	rows    int
	ordered bool
	isBlock bool  // it is a bare SELECT, so it needs no parentheses in a set operation
	isTotal bool  // it aggregates without GROUP BY
	hidden  scope // what its ORDER BY may use besides its columns
}

func (q query) source(name string) source {
	s := source{name: name, rows: q.rows}
	for i, k := range q.kinds {
		s.columns = append(s.columns, column{name: fmt.Sprint("c", i+1), kind: k})
	}
	return s
}

func (g *generator) query(kinds []kind, depth int) query {
	defer g.enter("query")()
	outerCTEs := g.ctes
	defer func() { g.ctes = outerCTEs }()
	g.names++ // Each level counts toward the query's size.
	with := g.with(depth)

	var q query
	if g.chance(12) && g.nests(depth) {
		q = g.setOperation(kinds, depth-1)
	} else {
		q = g.block(kinds, depth)
	}
	if g.chance(25) {
		q = g.sorted(q)
		if limit, offset := pick(g, 3, 1, 2, 5, 7, 10, 15, 20, 40, 100, 1000, 0), pick(g, 0, 0, 0, 1, 4); g.chance(75) {
			q.text = fill("$1 $2", q.text, samef("LIMIT %d OFFSET %d", limit, offset))
			q.rows = min(q.rows, limit)
		}
	}
	if with != (text{}) {
		q.text, q.isBlock = fill("$1 $2", with, q.text), false
	}
	return q
}

// sorted orders by every column, so that only equal rows tie.
func (g *generator) sorted(q query) query {
	defer g.enter("order")()
	var keys []text
	if g.chance(30) && len(q.hidden.values) > 0 {
		keys = append(keys, g.sortKey(g.dependent(g.someKind(q.hidden), q.hidden)))
	}
	for _, c := range sample(g, len(q.kinds), q.source("").columns) {
		alias, ordinal := c.name, c.name[1:]
		keys = append(keys, g.sortKey(same(pick(g, alias, ordinal))))
	}
	q.text, q.ordered, q.isBlock = q.clause("ORDER BY", ", ", keys...), true, false
	return q
}

func (g *generator) setOperation(kinds []kind, depth int) query {
	defer g.enter("set operation")()
	q := query{kinds: kinds}
	for i := range pick(g, 2, 2, 3) {
		branchKinds := slices.Clone(kinds)
		if column := g.below(len(kinds)); i > 0 {
			branchKinds[column] = g.akin(kinds[column])
		}
		branch := g.query(branchKinds, depth)
		if !branch.isBlock {
			branch.text = fill("($1)", branch.text)
		}
		if q.rows += branch.rows; i == 0 {
			q.text = branch.text
		} else {
			q.text = fill("$1 "+pick(g, "UNION ALL", "UNION ALL", "UNION", "UNION", "EXCEPT", "INTERSECT")+" $2", q.text, branch.text)
		}
	}
	return q
}

// with brings some CTEs into scope, and returns their clause, if any.
func (g *generator) with(depth int) text {
	defer g.enter("with")()
	if !g.chance(12) || !g.nests(depth) {
		return text{}
	}
	var definitions []text
	define := func(name string, q query) {
		definitions = append(definitions, fill(name+" AS ($1)", q.text))
		g.ctes = append(slices.Clip(g.ctes), q.source(name))
	}
	if g.chance(20) {
		name := g.newName("w")
		define(name, g.recursive(name))
		return fill("WITH RECURSIVE $1", definitions[0])
	}
	for range pick(g, 1, 1, 2) {
		define(g.newName("w"), g.query(g.kinds(), depth-1))
	}
	return fill("WITH $1", joined(", ", definitions))
}

// recursive counts its steps in c1, so it ends.
func (g *generator) recursive(name string) query {
	defer g.enter("recursive")()
	const maxRows = 100
	seed := g.relation(0, 0, maxRows)
	q := query{kinds: []kind{integer, integer}, rows: seed.rows}
	step := g.aliased(same(name), q.source(name))
	counter, union := step.columns[0].text, pick(g, "UNION ALL", "UNION")
	if g.chance(50) {
		// Only dropping duplicates keeps the rows of a repeated join few.
		other := g.relation(0, 0, maxRows)
		on := fill("$1 = $2", step.columns[1].text, g.leaf(integer, scope{values: other.columns}))
		step.text, step.columns = fill("$1 JOIN $2 ON $3", step.text, other.text, on), slices.Concat(step.columns, other.columns)
		union = "UNION"
	}
	q.text = fill("SELECT CAST(0 AS BIGINT) AS c1, CAST($1 AS BIGINT) AS c2 FROM $2 "+union+
		" SELECT $3 + 1, CAST($4 AS BIGINT) FROM $5 WHERE $3 < $6",
		g.expression(integer, scope{values: seed.columns}, 1), seed.text,
		counter, g.expression(integer, scope{values: step.columns}, 1), step.text, samef("%d", 1+g.below(3)))
	q.rows *= 4
	return q
}

// block is one SELECT, up to its QUALIFY.
func (g *generator) block(kinds []kind, depth int) query {
	return g.correlatedBlock(kinds, depth, scope{})
}

// correlatedBlock also equates one of its rows' values with one of outer, if it can.
func (g *generator) correlatedBlock(kinds []kind, depth int, outer scope) query {
	defer g.enter("block")()
	grouped, windowed, distinct, filters := g.chance(35), g.chance(20), g.chance(10), pick(g, 0, 0, 0, 0, 1, 1, 1, 1, 2)
	isInexact := slices.Contains(kinds, inexact)
	from, where := g.from(depth)
	s := scope{from.columns, depth}
	for range filters {
		where = append(where, g.condition(s, 2))
	}
	where = append(where, g.equalities(s, outer, 1)...)
	q := query{kinds: kinds, rows: from.rows, isBlock: true}
	tail := fill("FROM $1", from.text).clause("WHERE", " AND ", where...)

	var items []text
	if grouped {
		var clauses text
		clauses, s, q.isTotal = g.grouping(kinds, s, len(outer.values) > 0)
		if tail = fill("$1$2", tail, clauses); q.isTotal {
			// Only an aggregate makes this query one of a single group.
			items, windowed, q.rows = append(items, g.dependent(kinds[0], s)), false, 1
		}
	}
	if windowed {
		var calls scope
		if s, calls = g.windows(kinds, s); g.chance(35) {
			tail = tail.clause("QUALIFY", "", g.qualification(s, calls))
		}
	}
	if len(outer.values) > 0 {
		// With a subquery in its select list, DuckDB gives an empty correlated subquery a row.
		s = s.withoutSubqueries()
	}
	for _, k := range kinds[len(items):] {
		items = append(items, g.expression(k, s, 2))
	}
	for i := range items {
		items[i] = fill(fmt.Sprint("$1 AS c", i+1), items[i])
	}
	if distinct && !isInexact {
		q.text = fill("SELECT DISTINCT $1 $2", joined(", ", items), tail)
	} else {
		q.text, q.hidden = fill("SELECT $1 $2", joined(", ", items), tail), s
	}
	return q
}
