package optimize

import (
	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/types"
)

// maxDerivedRanges is the most ranges that are carried over to a derived column one by one.
const maxDerivedRanges = 1024

// withDerived adds to constraints what they imply about the columns that are derived from theirs.
func withDerived(schema *catalog.Schema, constraints []catalog.Constraint) []catalog.Constraint {
	for _, known := range constraints {
		for position := range schema.Columns {
			if column := &schema.Columns[position]; column.Follows(known.Column) {
				ranges := derivedRanges(column.Derivation, schema.Columns[known.Column].Type, known.Ranges)
				constraints = append(constraints, catalog.Constraint{Column: position, Null: known.Null, Ranges: ranges})
			}
		}
	}
	return constraints
}

// derivedRanges maps the ends of ranges, which is enough since a derivation never falls.
func derivedRanges(derivation catalog.Derivation, source types.Type, ranges []catalog.Range) []catalog.Range {
	if len(ranges) > maxDerivedRanges {
		ranges = []catalog.Range{{Low: ranges[0].Low, High: ranges[len(ranges)-1].High}}
	}
	derive := func(end types.Value) types.Value {
		if e, err := derivation.Of(expr.NewConstant(source, end)); err == nil {
			if value, err := expr.Value(e); err == nil {
				return value
			}
		}
		return types.NullValue() // unbounded
	}
	derived := make([]catalog.Range, len(ranges))
	for i, r := range ranges {
		derived[i] = catalog.Range{Low: derive(r.Low), High: derive(r.High)}
	}
	return mergeRanges(types.Integral, derived)
}
