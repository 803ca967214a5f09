package txn

import (
	"iter"
	"math"
	"sort"
	"sync"

	"tidemark/internal/catalog"
)

// A value that a write gives to an AUTO_INCREMENT column must not be generated later, or the new row would replace
// the old. The counter of a MySQL table moves past it at once. That of a Doris table stays, since its users keep
// ranges of their own above it. It leaps over the span of the given values when it reaches them.

// counterReach is further from its start than any counter gets. Values beyond are hashes or sentinels, and
// a leap over them would use the counter up.
const counterReach = 1 << 40

// valueSpan is the values from First to Last. It is empty if First is greater.
type valueSpan struct{ First, Last int64 }

var noValues = valueSpan{First: math.MaxInt64, Last: math.MinInt64}

func (s valueSpan) empty() bool { return s.First > s.Last }

func (s valueSpan) with(other valueSpan) valueSpan {
	return valueSpan{min(s.First, other.First), max(s.Last, other.Last)}
}

func (s valueSpan) meets(other valueSpan) bool { return s.First <= other.Last && other.First <= s.Last }

// Give keeps the counter from generating values that a write has given.
func (c *Counter) Give(values iter.Seq[int64]) error {
	c.mu.Lock()
	passed := c.last
	c.mu.Unlock()
	given := noValues
	for value := range values {
		if value > passed && (c.follows || value-c.start < counterReach) {
			given = given.with(valueSpan{value, value})
		}
	}
	if given.empty() {
		return nil
	} else if c.follows {
		return c.Pass(given.Last)
	}
	known := c.node.givenValues(c.table)
	if known.with(given) == known {
		return nil
	}
	// A span that keeps growing is widened ahead, so that its log entries grow rare.
	if !known.empty() && given.First < known.First {
		given.First -= (given.First - passed) / 2
	}
	if !known.empty() && given.Last > known.Last {
		given.Last += min((given.Last-known.First)/8, math.MaxInt64-given.Last)
	}
	_, err := c.node.propose(&entry{kind: givenEntry, given: givenValues{table: c.table, span: given}})
	return harmless(err)
}

// givenValues widens the span that a table's counter leaps over.
type givenValues struct {
	table catalog.ID
	span  valueSpan
}

func (n *Node) givenValues(table catalog.ID) valueSpan {
	n.machine.mu.Lock()
	defer n.machine.mu.Unlock()
	return n.machine.state.givenTo(table)
}

func (s *machineState) givenTo(table catalog.ID) valueSpan {
	if span, known := s.Given[table]; known {
		return span
	}
	return noValues
}

func (s *machineState) give(values givenValues) {
	if s.Given == nil {
		s.Given = make(map[catalog.ID]valueSpan)
	}
	s.Given[values.table] = s.givenTo(values.table).with(values.span)
}

// generatedValues is disjoint runs of a counter's values, in ascending order.
type generatedValues struct {
	sync.Mutex
	runs []valueSpan
}

// Generate takes n consecutive values of a counter, and remembers them for FindGenerated.
func (w *Writer) Generate(counter *Counter, n int) (first int64, err error) {
	g := &w.generated
	g.Lock()
	defer g.Unlock()
	if first, err = counter.Take(n); err != nil {
		return 0, err
	}
	last := first + int64(n-1)
	if end := len(g.runs) - 1; end >= 0 && g.runs[end].Last == first-1 {
		g.runs[end].Last = last
	} else {
		g.runs = append(g.runs, valueSpan{first, last})
	}
	return first, nil
}

// FindGenerated returns one of the given values that Generate has returned too. If the counter has been
// given them by then, no call of Generate can escape it.
func (w *Writer) FindGenerated(given iter.Seq[int64]) (value int64, found bool) {
	g := &w.generated
	g.Lock()
	defer g.Unlock()
	if len(g.runs) == 0 {
		return 0, false
	}
	for value := range given {
		at := sort.Search(len(g.runs), func(i int) bool { return g.runs[i].Last >= value })
		if at < len(g.runs) && g.runs[at].First <= value {
			return value, true
		}
	}
	return 0, false
}
