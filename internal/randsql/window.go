package randsql

import (
	"slices"
	"strings"
)

// windows returns a scope of a few of the input's values and a window function of each of the
// kinds, and a scope of the exact ones among those calls.
//
// Calls that depend on a row's position share one window, which orders by all those values. Rows
// that still tie are then alike in all that the query can see.
func (g *generator) windows(kinds []kind, input scope) (output, calls scope) {
	defer g.enter("windows")()
	exact := slices.DeleteFunc(slices.Clone(input.values), func(v value) bool { return v.kind == inexact })
	visible := scope{values: sample(g, 2+g.below(3), exact)}
	total := g.window(visible, len(visible.values))
	if strings.Contains(total.duckDB, "grouping") {
		// DuckDB sorts anew for each call that has grouping() in its window, and may break ties differently.
		total = text{}
	}
	output = scope{slices.Clone(visible.values), input.queryDepth}
	for _, k := range append([]kind{integer}, kinds...) {
		call := value{text: g.windowCall(k, visible, total), kind: k}
		if output.values = append(output.values, call, call); k != inexact {
			calls.values = append(calls.values, call)
		}
	}
	return output, calls
}

// window draws a PARTITION BY, and an ORDER BY of the given number of values.
func (g *generator) window(s scope, orderKeys int) text {
	defer g.enter("window")()
	var partition, order []text
	for _, v := range sample(g, pick(g, 0, 1, 1, 2), s.values) {
		partition = append(partition, v.text)
	}
	for _, v := range sample(g, orderKeys, s.values) {
		order = append(order, g.sortKey(v.text))
	}
	return text{}.clause("PARTITION BY", ", ", partition...).clause("ORDER BY", ", ", order...)
}

// windowCall depends on the position of a row only if it is given a total order.
func (g *generator) windowCall(k kind, s scope, total text) text {
	defer g.enter("window call")()
	var f form
	window, positional := total, total != text{}
	switch choice := g.below(10); {
	case choice < 2 && k == integer && positional:
		f = pick(g, numberings...)
	case choice < 4 && rankings[k] != nil:
		f, window = pick(g, rankings[k]...), g.window(s, 1+g.below(2))
	case choice < 5 && k != inexact && positional:
		f = pick(g, offsets...)
	case choice < 6 && k != inexact && positional:
		f, window = pick(g, framedPositions...), fill("$1$2", total, pick(g, g.rowsFrame(), g.rangeFrame()))
	case choice < 8 && positional:
		f, window = pick(g, aggregatesOf(k)...), fill("$1$2", total, g.rowsFrame())
	case choice < 9:
		f, window = pick(g, aggregatesOf(k)...), fill("$1$2", g.window(s, 1+g.below(2)), g.rangeFrame())
	default:
		f, window = pick(g, aggregatesOf(k)...), g.window(s, 0)
	}
	return over(g.apply(f, k, s, 1), fill(" OVER ($1 )", window))
}

func (g *generator) rowsFrame() text {
	bounds := []string{"UNBOUNDED PRECEDING", "5 PRECEDING", "1 PRECEDING", "CURRENT ROW", "1 FOLLOWING", "3 FOLLOWING", "UNBOUNDED FOLLOWING"}
	start := g.below(len(bounds) - 1)
	return samef(" ROWS BETWEEN %s AND %s", bounds[start], pick(g, bounds[max(start, 1):]...))
}

func (g *generator) rangeFrame() text {
	if g.chance(60) {
		return samef(" RANGE BETWEEN %s AND %s", pick(g, "UNBOUNDED PRECEDING", "CURRENT ROW"), pick(g, "CURRENT ROW", "UNBOUNDED FOLLOWING"))
	}
	return text{}
}

// qualification is a condition that uses a window function.
func (g *generator) qualification(s, calls scope) text {
	defer g.enter("qualify")()
	test := fill("$1 $2", g.leaf(integer, calls), samef("%s %d", pick(g, "<=", "=", "<", ">"), 1+g.below(3)))
	if g.chance(30) {
		return fill("$1 "+pick(g, "AND", "OR")+" $2", test, g.condition(s.withoutSubqueries(), 1))
	}
	return test
}
