package index

import (
	"cmp"
	"math"
	"slices"
)

// Segment is what a search needs of one.
type Segment interface {
	Blocks
	// Open returns the index of a form, or nil if the segment has none.
	Open(form *Form) File
	// Failed is told of an index that could not be read, and so was passed over.
	Failed(form *Form, err error)
}

// Found is what the indexes of a segment know about some conditions.
type Found struct {
	// Rows has at least those that meet all the conditions. It is nil if no index was used.
	Rows Rows
	// Settled has a bit for each of the first 64 conditions that all of Rows are known to meet.
	Settled uint64
	// Cost is an estimate of the work done, in nanoseconds.
	Cost float64
}

// Thorough is a number of rows for which Find uses every index whatever that costs.
const Thorough = math.MaxInt / 2

// Find searches for the rows that meet all the conditions, of which some may be nil. It passes over an
// index where testing the given number of rows would be cheaper.
func Find(segment Segment, conditions []Condition, rows int) Found {
	s := &search{Segment: segment, readers: map[uint64]*reader{}, costs: map[*termSet]float64{}}
	var found Found
	found.Rows = s.findAll(conditions, scope{scanned: rows}, func(i int) { found.Settled |= 1 << i })
	found.Cost = s.spent
	return found
}

// search is the state of one Find.
type search struct {
	Segment
	// readers has nil for an index that is missing or has failed.
	readers map[uint64]*reader
	costs   map[*termSet]float64
	spent   float64
}

// scope is the rows that still matter, and the number that a scan would have to test.
type scope struct {
	rows    Rows // nil for all
	scanned int
}

// answer holds within a scope. Its rows are nil if the indexes were passed over.
type answer struct {
	rows  Rows
	exact bool
}

// reading runs read on an index, and reports whether the segment has it and all went well.
func (s *search) reading(form *Form, read func(*reader)) bool {
	r, known := s.readers[form.Key]
	if !known {
		if file := s.Open(form); file != nil {
			r = &reader{file: file}
			r.readDirectory(form, s.Blocks())
		}
		s.readers[form.Key] = r
	}
	if r == nil {
		return false
	}
	if r.err == nil {
		read(r)
	}
	if r.err != nil {
		s.readers[form.Key] = nil
		s.Failed(form, r.err)
	}
	return r.err == nil
}

// findAll takes the cheapest conditions first, so that the rows which they leave may not be worth the
// others. It calls settled with each one whose answer is exact.
func (s *search) findAll(conditions []Condition, in scope, settled func(i int)) (rows Rows) {
	var order []int
	costs := make([]float64, len(conditions))
	for i, condition := range conditions {
		if condition != nil {
			order, costs[i] = append(order, i), condition.cost(s, in)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(costs[a], costs[b]) })
	for _, i := range order {
		found := conditions[i].find(s, in)
		if found.rows == nil {
			continue
		}
		if found.exact {
			settled(i)
		}
		rows = found.rows
		rows.keep(in.rows)
		if in.rows = rows; in.scanned != Thorough {
			in.scanned = min(in.scanned, rows.scanned())
		}
	}
	return rows
}
