package catalog

import (
	"slices"
	"strings"

	"tidemark/internal/expr"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// Derivation says how a Derived column follows from a declared one.
type Derivation struct {
	// Function names a function of one date or time that never falls as that grows, and never fails.
	// If it is empty the column has no source, and holds its default.
	Function string
	Source   int
}

// Of returns the derived value, given that of the source.
func (d Derivation) Of(source expr.Expr) (expr.Expr, error) {
	return expr.Builder{}.Call(strings.ToLower(d.Function), source)
}

// Generation says how writers compute a generated column.
type Generation struct {
	// Text is the expression, and Mode how it is read.
	Text string
	Mode sql.Mode
	// Sources has the positions of the columns that it uses.
	Sources []int
}

// Changed marks, besides the given columns, the generated ones that follow from them.
func (s *Schema) Changed(given []bool) []bool {
	for position := range s.Columns {
		if generation := s.Columns[position].Generation; generation != nil {
			given[position] = given[position] || slices.ContainsFunc(generation.Sources, func(source int) bool { return given[source] })
		}
	}
	return given
}

// feeds reports whether a generated column follows from the one at a position, however indirectly.
func (s *Schema) feeds(position, generated int) bool {
	if s.Columns[generated].Generation == nil {
		return false
	}
	given := make([]bool, len(s.Columns))
	given[position] = true
	return s.Changed(given)[generated]
}

// Follows reports whether the column is derived from the one at a position.
func (c *Column) Follows(position int) bool {
	return c.Derivation.Function != "" && c.Derivation.Source == position
}

// DecidesKey reports whether the column at a position is in the key, or is the source of one that is.
// To change it is to make another key.
func (s *Schema) DecidesKey(position int) bool {
	return slices.ContainsFunc(s.Key, func(key int) bool {
		return key == position || s.Columns[key].Follows(position) || s.feeds(position, key)
	})
}

// maxDerivedRanges is the most ranges that are carried over to a derived column one by one.
const maxDerivedRanges = 1024

// WithDerived adds to constraints what they imply about the columns that are derived from theirs.
func (s *Schema) WithDerived(constraints []Constraint) []Constraint {
	for _, known := range constraints {
		for position := range s.Columns {
			if column := &s.Columns[position]; column.Follows(known.Column) {
				ranges := column.Derivation.ranges(s.Columns[known.Column].Type, known.Ranges)
				constraints = append(constraints, Constraint{Column: position, Null: known.Null, Ranges: ranges})
			}
		}
	}
	return constraints
}

// ranges maps the ends of ranges, which is enough since a derivation never falls.
func (d Derivation) ranges(source types.Type, ranges []Range) (derived []Range) {
	if len(ranges) > maxDerivedRanges {
		ranges = []Range{{Low: ranges[0].Low, High: ranges[len(ranges)-1].High}}
	}
	derive := func(end types.Value) (types.Value, error) {
		e, err := d.Of(expr.NewConstant(source, end))
		if err != nil {
			return types.Value{}, err
		}
		return expr.Value(e)
	}
	for _, r := range ranges {
		low, lowErr := derive(r.Low)
		high, highErr := derive(r.High)
		switch last := len(derived) - 1; {
		case lowErr != nil || highErr != nil:
			return []Range{{Low: types.NullValue(), High: types.NullValue()}}
		case last >= 0 && derived[last].High.Int == low.Int:
			derived[last].High = high
		default:
			derived = append(derived, Range{Low: low, High: high})
		}
	}
	return derived
}
