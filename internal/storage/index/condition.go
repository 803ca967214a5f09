package index

import "math"

// Condition is a test of rows that indexes may answer. It is immutable. The functions that make one
// return nil where no index can help, and take nil for the same.
type Condition interface {
	// cost estimates the work of find, in nanoseconds.
	cost(s *search, in scope) float64
	find(s *search, in scope) answer
}

type (
	allOf []Condition
	anyOf []Condition
	loose struct{ Condition }
	// noneOf is the rows that do not meet its operand, for which an answer must be exact.
	noneOf struct{ operand Condition }
)

// And returns the condition that all of the operands hold.
func And(operands ...Condition) Condition {
	var known allOf
	for _, operand := range operands {
		if operand != nil {
			known = append(known, operand)
		}
	}
	switch {
	case len(known) == 0:
		return nil
	case len(known) < len(operands):
		return Loose(And(known...))
	case len(known) == 1:
		return known[0]
	}
	return known
}

// Or returns the condition that one of the operands holds, of which there is at least one.
func Or(operands ...Condition) Condition {
	for _, operand := range operands {
		if operand == nil {
			return nil
		}
	}
	return anyOf(operands)
}

// Loose returns a condition that the wanted rows meet, and perhaps others too.
func Loose(operand Condition) Condition {
	if operand == nil {
		return nil
	}
	return loose{operand}
}

// Not returns the rows that fail a test of the form's column. The test must be NULL just where that is.
func (f *Form) Not(operand Condition) Condition {
	_, isLoose := operand.(loose)
	if either := Or(operand, f.IsNull()); either != nil && !isLoose {
		return noneOf{either}
	}
	return nil
}

func (c loose) find(s *search, in scope) answer { return answer{rows: c.Condition.find(s, in).rows} }

func (c allOf) cost(s *search, in scope) float64 {
	least := math.Inf(1)
	for _, operand := range c {
		least = min(least, operand.cost(s, in))
	}
	return least
}

func (c allOf) find(s *search, in scope) answer {
	settled := 0
	rows := s.findAll(c, in, func(int) { settled++ })
	return answer{rows: rows, exact: settled == len(c)}
}

func (c anyOf) cost(s *search, in scope) (total float64) {
	for _, operand := range c {
		total += operand.cost(s, in)
	}
	return total
}

func (c anyOf) find(s *search, in scope) answer {
	if math.IsInf(c.cost(s, in), 1) {
		return answer{}
	}
	union := answer{rows: make(Rows, s.Blocks()), exact: true}
	for _, operand := range c {
		found := operand.find(s, in)
		if found.rows == nil {
			return answer{}
		}
		union.rows.add(found.rows)
		union.exact = union.exact && found.exact
	}
	return union
}

func (c noneOf) cost(s *search, in scope) float64 {
	const perRow = 0.05
	return c.operand.cost(s, in) + perRow*float64(in.scanned)
}

func (c noneOf) find(s *search, in scope) answer {
	found := c.operand.find(s, in)
	if found.rows == nil || !found.exact {
		return answer{}
	}
	for block := range found.rows {
		if !in.rows.skips(block) {
			found.rows.at(s, block).Invert(s.BlockRows(block))
		}
	}
	return found
}
