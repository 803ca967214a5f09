package merge

import (
	"tidemark/internal/catalog"
	"tidemark/internal/vector"
)

// Effective returns the sequence by which rows rank: that which they have inherited, and where that is
// NULL their own.
func Effective(own, inherited *vector.Vector) *vector.Vector {
	if allNull(inherited) {
		return own
	}
	var both vector.Builder
	both.Reset(own.Class())
	for row := range own.Len {
		if inherited.IsNull(row) {
			both.AppendRow(own, row)
		} else {
			both.AppendRow(inherited, row)
		}
	}
	return both.Pack()
}

func allNull(v *vector.Vector) bool { return v.Nulls.Count() == v.Len }

// Inherit reports whether some of the pieces may have an inherited sequence. Hardly any rows do, so
// the others are merged and stored without those columns.
func Inherit(schema *catalog.Schema, pieces []Piece) (bool, error) {
	for _, position := range schema.Inherited {
		for _, piece := range pieces {
			if v, err := piece.Source.Column(position); err != nil || !allNull(v) {
				return true, err
			}
		}
	}
	return false, nil
}
