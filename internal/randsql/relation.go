package randsql

import (
	"slices"
	"strings"
)

// source is a table, a CTE or a subquery's result.
type source struct {
	name      string
	columns   []column
	rows      int // an estimate, unless it is a table
	uniqueKey int // how many leading columns tell its rows apart; 0: unknown
}

// relation is an entry of FROM.
type relation struct {
	text
	columns []value
	rows    int
	isTable bool
	isJoin  bool
}

func (r relation) nested() text {
	if r.isJoin {
		return fill("($1)", r.text)
	}
	return r.text
}

func (g *generator) aliased(sql text, s source) relation {
	alias := g.newName("r")
	r := relation{text: fill("$1 "+alias, sql), rows: s.rows}
	for _, c := range s.columns {
		r.columns = append(r.columns, value{same(alias + "." + c.name), c.kind, true})
	}
	return r
}

// relation has up to the given number of joins, and leaves out those that would make it much larger than maxRows.
func (g *generator) relation(depth, joins, maxRows int) relation {
	defer g.enter("relation")()
	switch choice := g.below(100); {
	case choice > 0 && g.nests(joins):
		rightJoins := pick(g, 0, 0, g.below(joins))
		return g.join(g.relation(depth, joins-1-rightJoins, maxRows), g.relation(depth, rightJoins, maxRows), maxRows)
	case choice >= 97 && g.nests(depth):
		// Which rows a LIMIT without an order keeps is open, but not how many.
		limit := fill("LIMIT $1, $2 => LIMIT $2 OFFSET $1", samef("%d", g.below(4)), samef("%d", g.below(30)))
		counted := fill("(SELECT count(*) AS c1 FROM ($1 $2) "+g.newName("r")+")", g.block(g.kinds(), depth-1).text, limit)
		return g.aliased(counted, query{kinds: []kind{integer}, rows: 1}.source(""))
	case choice >= 75 && g.nests(depth):
		q := g.query(g.kinds(), depth-1)
		return g.aliased(fill("($1)", q.text), q.source(""))
	case choice >= 25 && len(g.ctes) > 0:
		cte := pick(g, g.ctes...)
		return g.aliased(same(cte.name), cte)
	case choice == 1:
		count := g.below(8)
		numbers := source{columns: []column{{name: "number", kind: integer}}, rows: count}
		return g.aliased(fill(`numbers("number" = "$1") => (SELECT range AS number FROM range($1))`, samef("%d", count)), numbers)
	default:
		table := pick(g, g.tables...)
		r := g.aliased(same(table.name), table)
		r.isTable = true
		return r
	}
}

var joinKinds = []string{
	"JOIN", "JOIN", "JOIN", "INNER JOIN", "LEFT JOIN", "LEFT JOIN", "LEFT OUTER JOIN", "RIGHT JOIN", "FULL JOIN", "CROSS JOIN",
	"LEFT SEMI JOIN", "RIGHT SEMI JOIN", "LEFT ANTI JOIN", "RIGHT ANTI JOIN",
}

func (g *generator) join(left, right relation, maxRows int) relation {
	kind := pick(g, joinKinds...)
	leftScope, rightScope := scope{values: left.columns}, scope{values: right.columns}
	on := g.equalities(leftScope, rightScope, pick(g, 1, 1, 1, 1, 1, 1, 1, 1, 2, 0))
	r := relation{columns: slices.Concat(left.columns, right.columns), rows: left.rows * right.rows, isJoin: true}
	if len(on) > 0 && kind != "CROSS JOIN" {
		r.rows /= g.values / 2
	}
	if r.rows = max(r.rows, left.rows, right.rows); r.rows > maxRows {
		return left
	}
	if g.chance(25) || len(on) == 0 {
		on = append(on, g.crossCondition(leftScope, rightScope))
	}
	condition := fill("ON $1", joined(" AND ", on))
	if g.chance(10) && left.isTable && right.isTable {
		condition = same(pick(g, "USING (k)", "USING (i, s)"))
	}

	pattern := "$1 " + kind + " $2 $3"
	switch side, filter, _ := strings.Cut(kind, " "); {
	case side == "CROSS":
		pattern = "$1 CROSS JOIN $2"
	case filter != "SEMI JOIN" && filter != "ANTI JOIN":
	case side == "LEFT":
		pattern += " => $1 " + filter + " $2 $3"
		r.columns, r.rows = left.columns, left.rows
	default:
		pattern += " => $2 " + filter + " $4 $3"
		r.columns, r.rows = right.columns, right.rows
	}
	hinted := right.nested()
	hinted.tidemark = pick(g, "", "", "", "", "", "", "[broadcast] ", "[shuffle] ") + hinted.tidemark
	r.text = fill(pattern, left.text, hinted, condition, left.nested())
	return r
}

// from is a FROM list, with the conditions that look up keys or tie its entries together.
func (g *generator) from(depth int) (relation, []text) {
	maxRows := 1500 * g.scale
	defer g.enter("from")()
	r := g.relation(depth, pick(g, 0, 0, 0, 1, 1, 2, 3), maxRows)
	var where []text
	if g.chance(8) && r.isTable {
		for _, key := range r.columns[:1+g.below(2)] {
			where = append(where, fill(pick(g, "$1 = $2", "$1 IN ($2, $3)"), key.text, g.literal(key.kind), g.literal(key.kind)))
		}
	}
	for g.chance(10) {
		next := g.relation(depth, 0, maxRows)
		tie, ok := g.equality(scope{values: r.columns}, scope{values: next.columns})
		rows := max(r.rows, r.rows*next.rows/(g.values/2))
		if !ok || rows > maxRows {
			break
		}
		r = relation{text: fill("$1, $2", r.text, next.text), columns: slices.Concat(r.columns, next.columns), rows: rows}
		where = append(where, tie)
	}
	return r, where
}
