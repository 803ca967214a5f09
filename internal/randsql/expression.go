package randsql

import (
	"slices"
	"strings"
)

// value is what an expression may use as it is: a column, a grouping key, or the call of an
// aggregate or a window function.
type value struct {
	text
	kind     kind
	isColumn bool
}

// scope is what an expression may be made of.
type scope struct {
	values     []value
	queryDepth int // how deep subqueries may nest in it
}

func (s scope) of(k kind) []value {
	return slices.DeleteFunc(slices.Clone(s.values), func(v value) bool { return v.kind != k })
}

// columns is what a subquery may be correlated with.
func (s scope) columns() scope {
	return scope{values: slices.DeleteFunc(slices.Clone(s.values), func(v value) bool { return !v.isColumn })}
}

func (s scope) withoutSubqueries() scope { return scope{values: s.values} }

// someKind draws an exact kind, if possible one that the scope has values of.
func (g *generator) someKind(s scope) kind {
	if len(s.values) > 0 {
		if k := pick(g, s.values...).kind; k != inexact {
			return k
		}
	}
	return integer
}

// akin is mostly k, and otherwise a kind that converts to it.
func (g *generator) akin(k kind) kind {
	if other, ok := narrower[k]; g.chance(20) && ok {
		return other
	}
	return k
}

func (g *generator) literal(k kind) text {
	defer g.enter("literal")()
	n := (g.below(g.values)-lowest)%g.values + lowest
	if g.chance(3) {
		return samef("CAST(NULL AS %s)", typeNames[k])
	}
	return same(k.literal(n))
}

// leaf is a value of the scope, or else a literal.
func (g *generator) leaf(k kind, s scope) text {
	defer g.enter("leaf")()
	if values := s.of(k); len(values) > 0 {
		return pick(g, values...).text
	}
	if k == inexact {
		return g.apply(pick(g, forms[k]...), k, s, 0)
	}
	return g.literal(k)
}

func (g *generator) expression(k kind, s scope, depth int) text {
	defer g.enter("expression")()
	choice := g.below(100)
	switch {
	case k == inexact:
		return g.leaf(k, s)
	case k == boolean && choice > 5:
		return g.condition(s, depth)
	case choice >= 93:
		return g.literal(k)
	case choice >= 88 && g.nests(s.queryDepth):
		return g.scalarSubquery(k, s)
	case depth <= 0 || choice < 55 && len(s.of(k)) > 0 || choice == 0:
		return g.leaf(k, s)
	case choice >= 78:
		return g.apply(pick(g, commonForms...), k, s, depth-1)
	default:
		return g.apply(pick(g, forms[k]...), k, s, depth-1)
	}
}

func (g *generator) condition(s scope, depth int) text {
	defer g.enter("condition")()
	choice := g.below(100)
	switch {
	case choice >= 75 && g.nests(s.queryDepth):
		return g.subqueryTest(s)
	case choice < 30 || depth <= 0:
		return g.apply(pick(g, simpleTests...), boolean, s, 0)
	case choice < 55:
		return g.apply(pick(g, connectives...), boolean, s, depth-1)
	case choice < 59:
		return g.apply(pick(g, commonForms...), boolean, s, depth-1)
	default:
		return g.apply(pick(g, forms[boolean]...), boolean, s, depth-1)
	}
}

// dependent is an expression without subqueries that uses a value of the scope, which must have
// one of its kind.
func (g *generator) dependent(k kind, s scope) text {
	e := g.expression(k, s.withoutSubqueries(), 1)
	if slices.ContainsFunc(s.values, func(v value) bool { return strings.Contains(e.tidemark, v.tidemark) }) {
		return e
	}
	return g.leaf(k, s)
}

// apply draws a form's arguments. It leaves $9 in place.
func (g *generator) apply(f form, result kind, s scope, depth int) text {
	some := g.someKind(s)
	args := make([]text, len(f.args))
	for i, letter := range []byte(f.args) {
		switch letter {
		case ofResult:
			args[i] = g.expression(result, s, depth)
		case ofAny:
			args[i] = g.expression(some, s, depth)
		case anyLiteral:
			args[i] = g.literal(some)
		case anyColumn:
			args[i] = g.leaf(some, s)
		case smallCount:
			args[i] = samef("%d", 1+g.below(4))
		case likePattern:
			args[i] = same(pick(g, "'a%'", "'%a%'", "'%2'", "'_'", "'n_'", "'a%s%1'", "'%'", "'ab'", "''"))
		case comparator:
			args[i] = same(pick(g, "=", "<>", "<>", "<", "<=", ">", ">="))
		default:
			args[i] = g.expression(kind(letter), s, depth)
		}
		if i > 0 && args[i] == args[0] && (letter == ofAny || letter == anyColumn) && !g.chance(15) {
			args[i] = g.literal(some) // Comparing a value with itself tells little.
		}
	}
	return fill(f.pattern, args...)
}

// over puts a window, or nothing, after the call of an aggregate or a window function.
func over(call, window text) text {
	return text{strings.ReplaceAll(call.tidemark, "$9", window.tidemark), strings.ReplaceAll(call.duckDB, "$9", window.duckDB)}
}

// equality compares a value of each scope. It reports false if they have no kind in common.
func (g *generator) equality(left, right scope) (text, bool) {
	defer g.enter("equality")()
	candidates := slices.DeleteFunc(slices.Clone(left.values), func(v value) bool { return len(right.of(v.kind)) == 0 })
	if len(candidates) == 0 {
		return text{}, false
	}
	chosen := pick(g, candidates...)
	if g.chance(15) {
		return fill("$1 = $2", g.dependent(chosen.kind, left), g.dependent(chosen.kind, right)), true
	}
	if g.chance(30) && chosen.kind == decimal {
		return fill(pick(g, "$1 * 0.5 = $2", "$1 = round($2, 1)"), chosen.text, g.leaf(decimal, right)), true
	}
	return fill(pick(g, "$1 = $2", "$2 = $1"), chosen.text, g.leaf(g.akin(chosen.kind), right)), true
}

// sortKey states for DuckDB that NULL is the smallest value.
func (g *generator) sortKey(key text) text {
	return fill(pick(g, "$1 => $1 NULLS FIRST", "$1 DESC => $1 DESC NULLS LAST", "$1 ASC NULLS LAST", "$1 DESC NULLS FIRST"), key)
}
