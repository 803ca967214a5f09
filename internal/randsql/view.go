package randsql

import (
	"fmt"
	"math/rand/v2"
	"slices"
)

// ViewCase is the query of a materialized view, whose columns are v1, v2 and so on, and queries that resemble it.
// The view can serve some of them, and others miss it by one detail.
type ViewCase struct {
	View    string
	Queries []Query
	// Simple says that the view reads one table, without a subquery.
	Simple bool
}

// ViewCase returns the database's case of a number.
func (d *Database) ViewCase(number uint64) ViewCase {
	const mutants = 6
	random, root := rand.New(rand.NewPCG(d.seed, ^number)), new(choices)
	c := d.buildViewCase(root, random)
	for range mutants {
		mutant := root.clone()
		draws := mutant.allDraws()
		*draws[random.IntN(len(draws))] = random.IntN(100)
		c.Queries = append(c.Queries, oneOf(random, d.buildViewCase(mutant, random).Queries...))
	}
	return c
}

func (c *choices) allDraws() (draws []*int) {
	for i := range c.draws {
		draws = append(draws, &c.draws[i])
	}
	for _, part := range c.parts {
		draws = append(draws, part.allDraws()...)
	}
	return draws
}

// viewed is what a view reads, and what it keeps of that.
type viewed struct {
	from             relation
	where            []text
	keys, aggregates []value
}

func (d *Database) buildViewCase(root *choices, random *rand.Rand) ViewCase {
	const queries = 4
	g := &generator{chooser: newChooser(root, random), Database: d, size: 4}
	var v viewed
	depth := pick(g, 0, 0, 0, 1)
	v.from, v.where = g.from(depth)
	input := scope{v.from.columns, depth}
	for range pick(g, 0, 0, 1, 1, 2) {
		v.where = append(v.where, g.condition(input, 1))
	}
	// The first column is often one that its table is partitioned by.
	v.keys = slices.Concat(input.values[:pick(g, 1, 1, 0)], sample(g, g.below(4), input.values[1:]))
	for i, key := range v.keys {
		if computed := g.dependent(key.kind, scope{values: []value{key}}); i > 0 && g.chance(20) {
			v.keys[i] = value{computed, key.kind, computed == key.text}
		}
	}
	if len(v.keys) == 0 || g.chance(75) {
		v.aggregates = g.storedAggregates(input)
	}
	view := v.selecting("v", slices.Concat(v.keys, v.aggregates), nil)
	if v.aggregates != nil {
		view = view.clause("GROUP BY", ", ", textsOf(v.keys)...)
	}
	c := ViewCase{View: view.tidemark, Simple: v.from.isTable && depth == 0}
	for range queries {
		c.Queries = append(c.Queries, g.queryLike(v, input.withoutSubqueries()))
	}
	return c
}

func (g *generator) storedAggregates(input scope) []value {
	defer g.enter("stored")()
	all := []value{{text: same("count(*)"), kind: integer}}
	for range 1 + g.below(3) {
		k := pick(g, integer, integer, decimal, double)
		column := g.leaf(k, input)
		all = append(all, value{text: fill(pick(g, "sum($1)", "sum($1)", "min($1)", "max($1)"), column), kind: k},
			value{text: fill("count($1)", column), kind: integer})
	}
	if g.chance(30) {
		all = append(all, g.aggregate(pick(g, exactKinds...), input))
	}
	return all
}

func textsOf(values []value) (texts []text) {
	for _, v := range values {
		texts = append(texts, v.text)
	}
	return texts
}

func (v *viewed) selecting(prefix string, items []value, more []text) text {
	named := textsOf(items)
	for i := range named {
		named[i] = fill(fmt.Sprint("$1 AS ", prefix, i+1), named[i])
	}
	return fill("SELECT $1 FROM $2", joined(", ", named), v.from.text).clause("WHERE", " AND ", slices.Concat(more, v.where)...)
}

// queryLike draws a query over the rows of a view, mostly of what that keeps.
func (g *generator) queryLike(v viewed, input scope) Query {
	defer g.enter("like")()
	g.size = g.names + 2
	kept := scope{values: v.keys}
	if g.chance(10) || len(v.keys) == 0 {
		kept = input
	}
	var filters []text
	for range pick(g, 0, 0, 1, 1, 2) {
		filters = append(filters, g.condition(scope{kept.values, 1}, 1))
	}
	keys := sample(g, pick(g, 1, 2, 0, 4), kept.values)
	var aggregates []value
	if v.aggregates != nil || len(keys) == 0 {
		aggregates = append(sample(g, 1+g.below(3), v.aggregates), value{text: same("count(*)"), kind: integer})
		if g.chance(25) {
			aggregates = append(aggregates, g.aggregate(pick(g, exactKinds...), kept))
		}
	}
	output := scope{values: slices.Concat(keys, aggregates)}
	items := slices.Clone(output.values)
	if k := g.someKind(output); g.chance(30) {
		items = append(items, value{text: g.expression(k, output, 1), kind: k})
	}
	if g.chance(25) {
		v.from = g.join(v.from, g.relation(0, 0, 1500*g.scale), 1500*g.scale)
	}
	statement, groups := v.selecting("c", items, filters), textsOf(keys)
	if len(groups) > 0 && g.chance(15) {
		groups = []text{g.groupingSets(groups)}
	}
	if aggregates != nil {
		if statement = statement.clause("GROUP BY", ", ", groups...); g.chance(20) {
			statement = statement.clause("HAVING", "", g.condition(output, 1))
		}
	}
	q := query{text: statement}
	for _, item := range items {
		q.kinds = append(q.kinds, item.kind)
	}
	if g.chance(25) {
		inner := g.aliased(fill("($1)", q.text), q.source(""))
		q.text = fill("SELECT * FROM $1 WHERE $2", inner.text, g.condition(scope{inner.columns, 1}, 1))
	}
	return Query{Tidemark: q.tidemark, kinds: q.kinds}
}
