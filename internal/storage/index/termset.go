package index

import (
	"math"

	"tidemark/internal/function/words"
	"tidemark/internal/types"
)

// The costs of reading a dictionary, in nanoseconds.
const (
	seekCost     = 1500
	termCost     = 25
	acceptCost   = 60
	postingsCost = 1.5 // for each byte
)

// termRange is the terms from low up to, and without, high.
type termRange struct{ low, high string }

var everyValue = termRange{low: string(rune(valueTag)), high: string(rune(valueTag + 1))}

// termSet is the rows that have a term in one of some ranges.
type termSet struct {
	form   *Form
	ranges []termRange
	// newAccept, if set, makes a further test of the terms, for one goroutine.
	newAccept func() func(word []byte) bool
}

// terms returns the condition on some ranges, widened to what a dictionary of cut terms can tell.
func (f *Form) terms(ranges ...termRange) Condition {
	cut := false
	for i := range ranges {
		r := &ranges[i]
		if len(r.low) > maxTerm {
			r.low, cut = r.low[:maxTerm], true
		}
		cut = cut || len(r.high) > maxTerm
	}
	set := &termSet{form: f, ranges: ranges}
	if cut {
		return Loose(set)
	}
	return set
}

// rowCost is about what a scan spends on testing one row of the column.
func (f *Form) rowCost() float64 {
	switch {
	case f.Array || f.Splitter.Parser != words.Whole:
		return 10
	case f.class == types.Bytes:
		return 0.6
	}
	return 0.15
}

// cost is infinite if a scan is cheaper.
func (c *termSet) cost(s *search, in scope) float64 {
	limit := c.form.rowCost() * float64(in.scanned)
	if c.newAccept != nil {
		limit = acceptCost * float64(in.scanned)
	}
	total, known := s.costs[c]
	if !known {
		if limit < seekCost || !s.reading(c.form, func(r *reader) { total = c.measure(r, limit) }) {
			total = math.Inf(1)
		}
		s.costs[c] = total
	}
	if total > limit {
		return math.Inf(1)
	}
	return total
}

// measure gives up once the cost is past a limit.
func (c *termSet) measure(r *reader, limit float64) float64 {
	total := float64(seekCost * len(c.ranges) * len(r.sections))
	for i := range r.sections {
		s := &r.sections[i]
		for _, terms := range c.ranges {
			if total > limit {
				return math.Inf(1)
			}
			from, to := r.leavesOf(s, terms)
			if c.newAccept != nil {
				total += float64((to - from) * leafTerms * (termCost + acceptCost))
				continue
			}
			count := func(_ []byte, start, end int64) { total += termCost + postingsCost*float64(end-start) }
			if inner := to - from - 2; inner > 0 {
				_, start := r.fences(s, from)
				end, _ := r.fences(s, to-1)
				total += float64(inner*leafTerms*termCost) + postingsCost*float64(end.postings-start.postings)
				r.walk(s, from, from+1, terms, count)
				from = to - 1
			}
			r.walk(s, from, to, terms, count)
		}
	}
	return total
}

func (c *termSet) find(s *search, in scope) answer {
	cost := c.cost(s, in)
	if math.IsInf(cost, 1) {
		return answer{}
	}
	s.spent += cost
	found := answer{rows: make(Rows, s.Blocks()), exact: true}
	if !s.reading(c.form, func(r *reader) { c.collect(r, s, in, &found) }) {
		return answer{}
	}
	return found
}

func (c *termSet) collect(r *reader, blocks Blocks, in scope, found *answer) {
	var accept func([]byte) bool
	if c.newAccept != nil {
		accept = c.newAccept()
	}
	for i := range r.sections {
		s := &r.sections[i]
		for _, terms := range c.ranges {
			from, to := r.leavesOf(s, terms)
			r.walk(s, from, to, terms, func(term []byte, start, end int64) {
				switch {
				case accept == nil:
				case len(term) >= maxTerm:
					found.exact = false
				case !accept(term[1:]):
					return
				}
				if !addPostings(found.rows, r.read(s, start, end, &r.long), blocks, in.rows) {
					r.corrupt("a list of rows is malformed")
				}
			})
		}
	}
}
