package parse

import (
	"slices"

	"tidemark/internal/sql"
)

// keySet is a grouping set: indexes in a query's GroupBy.
type keySet = []int

// groupBy parses what follows GROUP BY. Its grouping sets are every way to take one set from each
// of its elements.
func (p *parser) groupBy(query *sql.Select) {
	var elements [][]keySet
	plain := true
	for more := true; more; more = p.accept(",") {
		sets := p.groupingForm(query)
		if sets != nil {
			plain = false
		} else {
			set := p.groupingKeys(query)
			sets, plain = []keySet{set}, plain && len(set) > 0
		}
		elements = append(elements, sets)
	}
	switch {
	case plain && p.accept("WITH", "ROLLUP"):
		query.GroupingSets = p.rollup(slices.Concat(elements...))
	case !plain:
		query.GroupingSets = p.product(elements)
	}
}

// groupingForm parses ROLLUP, CUBE or GROUPING SETS, and returns nil if none is next.
func (p *parser) groupingForm(query *sql.Select) []keySet {
	members := func() []keySet { return parenthesizedList(p, func() keySet { return p.groupingKeys(query) }) }
	switch next := p.peek(); {
	case next.is("(") && p.accept("ROLLUP"):
		return p.rollup(members())
	case next.is("(") && p.accept("CUBE"):
		var choices [][]keySet
		for _, member := range members() {
			choices = append(choices, []keySet{member, nil})
		}
		return p.product(choices)
	case next.is("SETS") && p.accept("GROUPING", "SETS"):
		return p.listedSets(query)
	}
	return nil
}

func (p *parser) listedSets(query *sql.Select) []keySet {
	outer := p.descend()
	var sets []keySet
	p.expect("(")
	for more := true; more; more = p.accept(",") {
		listed := p.groupingForm(query)
		if listed == nil {
			listed = []keySet{p.groupingKeys(query)}
		}
		sets = append(sets, listed...)
		p.checkLimit(len(sets), sql.MaxGroupingSets, "grouping sets")
	}
	p.closeList()
	p.ascend(outer)
	return sets
}

// groupingKeys parses one key, or any number of them in parentheses, and adds them to the query.
func (p *parser) groupingKeys(query *sql.Select) keySet {
	var keys []sql.Expr
	switch {
	case !p.atKeyList():
		keys = []sql.Expr{p.expr()}
	case p.peek().is(")"):
		p.expect("(", ")")
	default:
		keys = parenthesizedList(p, p.expr)
	}
	set := make(keySet, len(keys))
	for i := range keys {
		set[i] = len(query.GroupBy) + i
	}
	query.GroupBy = append(query.GroupBy, keys...)
	return set
}

// atKeyList tells `()` and `(a, b)` from an expression that starts with a parenthesis.
func (p *parser) atKeyList() bool {
	if !p.token.is("(") {
		return false
	}
	next := p.peek()
	if next.is(")") {
		return true
	}
	for depth := 1; depth > 0 && next.kind != endToken; next = p.scan(next.end) {
		switch {
		case depth == 1 && (next.is("SELECT") || next.is("WITH")):
			return false
		case next.is("("):
			depth++
		case next.is(")"):
			depth--
		case next.is(",") && depth == 1:
			return true
		}
	}
	return false
}

// rollup returns each leading run of the members, the longest first.
func (p *parser) rollup(members []keySet) []keySet {
	p.checkLimit(len(members)+1, sql.MaxGroupingSets, "grouping sets")
	sets := make([]keySet, len(members)+1)
	for i, member := range members {
		sets[i+1] = p.joinSets(sets[i], member)
	}
	slices.Reverse(sets)
	return sets
}

func (p *parser) product(elements [][]keySet) []keySet {
	sets := []keySet{nil}
	for _, element := range elements {
		if len(element) == 1 && len(element[0]) == 0 {
			continue
		}
		p.checkLimit(len(sets)*len(element), sql.MaxGroupingSets, "grouping sets")
		var longer []keySet
		for _, set := range sets {
			for _, choice := range element {
				longer = append(longer, p.joinSets(set, choice))
			}
		}
		sets = longer
	}
	return sets
}

func (p *parser) joinSets(a, b keySet) keySet {
	p.checkLimit(len(a)+len(b), sql.MaxGroupingSetKeys, "keys in a grouping set")
	return slices.Concat(a, b)
}
