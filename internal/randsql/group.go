package randsql

import (
	"slices"
	"strings"
)

func (g *generator) aggregate(k kind, input scope) value {
	defer g.enter("aggregate")()
	f := pick(g, slices.Concat(aggregatesOf(k), groupAggregates[k])...)
	return value{text: over(g.apply(f, k, input.withoutSubqueries(), 1), text{}), kind: k}
}

func aggregatesOf(k kind) []form {
	if k == inexact {
		return aggregates[k]
	}
	return slices.Concat(aggregates[k], commonAggregates)
}

// grouping returns any GROUP BY and HAVING, the scope after them, and whether all rows are one
// group. The scope has an aggregate of each of the kinds. For a correlated subquery it leaves out
// the shapes that Tidemark refuses.
func (g *generator) grouping(kinds []kind, input scope, correlated bool) (clauses text, output scope, single bool) {
	defer g.enter("grouping")()
	output = scope{queryDepth: input.queryDepth}
	var keys []text
	// Each key has a column of its own, so that no expression can be read as two different keys.
	for _, key := range sample(g, pick(g, 1, 1, 1, 2, 2, 3, 0), input.values) {
		if g.chance(25) {
			computed := g.dependent(key.kind, scope{values: []value{key}})
			key = value{computed, key.kind, computed == key.text}
		}
		keys, output.values = append(keys, key.text), append(output.values, key)
	}
	for _, k := range append(slices.Clip(kinds), integer) {
		output.values = append(output.values, g.aggregate(k, input))
	}
	if correlated && len(keys) == 0 {
		output = output.withoutSubqueries()
	}
	var having []text
	if g.chance(30) && len(keys) > 0 && !correlated {
		output.values = append(output.values,
			value{text: fill("grouping($1)", pick(g, keys...)), kind: integer},
			value{text: fill("grouping_id($1)", joined(", ", sample(g, 3, keys))), kind: integer})
		keys = []text{g.groupingSets(keys)}
		// Over no rows DuckDB still gives a grand total.
		having = append(having, text{duckDB: "count(*) > 0"})
	}
	if g.chance(30) {
		having = append(having, g.condition(output, 1))
	}
	return text{}.clause("GROUP BY", ", ", keys...).clause("HAVING", " AND ", having...), output, len(keys) == 0
}

func (g *generator) groupingSets(keys []text) text {
	pattern := pick(g, "ROLLUP ($1)", "$1 WITH ROLLUP => ROLLUP ($1)", "CUBE ($1)", "GROUPING SETS ($2)", "GROUPING SETS ($2)")
	var sets []text
	for range 1 + g.below(3) {
		sets = append(sets, fill("($1)", joined(", ", sample(g, g.below(3), keys))))
	}
	for _, key := range keys {
		if !strings.Contains(joined("", sets).tidemark, key.tidemark) {
			sets = append(sets, fill("($1)", key))
		}
	}
	return fill(pattern, joined(", ", keys), joined(", ", sets))
}
