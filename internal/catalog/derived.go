package catalog

import (
	"slices"
	"strings"

	"tidemark/internal/expr"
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

// Follows reports whether the column is derived from the one at a position.
func (c *Column) Follows(position int) bool {
	return c.Derivation.Function != "" && c.Derivation.Source == position
}

// DecidesKey reports whether the column at a position is in the key, or is the source of one that is.
// To change it is to make another key.
func (s *Schema) DecidesKey(position int) bool {
	return slices.ContainsFunc(s.Key, func(key int) bool { return key == position || s.Columns[key].Follows(position) })
}
