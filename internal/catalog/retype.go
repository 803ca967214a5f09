package catalog

import (
	"slices"

	"tidemark/internal/types"
)

// StoresAlike reports whether the stored values of a type serve as they are for a wider one.
func StoresAlike(from, to types.Type) bool {
	return from == to || from.Kind.IsInteger() && to.Kind.IsInteger() || from.Kind.IsString() && to.Kind.IsString() ||
		from.Kind == types.Decimal && to.Kind == types.Decimal && from.Scale == to.Scale
}

// KeepsApart reports whether values that differ still do once a key column has changed its type.
func KeepsApart(from, to types.Type) bool {
	return StoresAlike(from, to) || !from.Kind.IsString() && to.Kind != types.Date
}

// Converts reports whether the stored values of the column at a position do not serve for a later schema that has it.
func (s *Schema) Converts(position int, later *Schema) bool {
	at := later.Position(s.Columns[position].ID)
	return at >= 0 && !StoresAlike(s.Columns[position].Type, later.Columns[at].Type)
}

// Keeps reports whether a later schema has the same values in one list of positions as this has in another.
func (s *Schema) Keeps(positions []int, later *Schema, laterPositions []int) bool {
	return slices.EqualFunc(positions, laterPositions, func(position, at int) bool {
		return s.Columns[position].ID == later.Columns[at].ID && !s.Converts(position, later)
	})
}

// NeedsRewrite reports whether the rows that are stored under a schema do not serve for a later one.
func (s *Schema) NeedsRewrite(later *Schema) bool {
	for position := range s.Columns {
		if s.Converts(position, later) {
			return true
		}
	}
	return !s.Keeps(s.Key, later, later.Key)
}

// JoinsKeys reports whether rows that the schema keeps apart may have to be merged under a later one.
func (s *Schema) JoinsKeys(later *Schema) bool {
	return s.Model != Duplicate && slices.ContainsFunc(s.Key, func(position int) bool {
		at := later.Position(s.Columns[position].ID)
		return at < 0 || !KeepsApart(s.Columns[position].Type, later.Columns[at].Type)
	})
}

// ReordersExtremes reports whether a later schema may pick another of the values of some MIN or MAX column.
func (s *Schema) ReordersExtremes(later *Schema) bool {
	for position, column := range s.Columns {
		if (column.Merge == MergeMin || column.Merge == MergeMax) && s.Converts(position, later) {
			from, to := column.Type.Kind, later.Columns[later.Position(column.ID)].Type.Kind
			if from.IsNumeric() != to.IsNumeric() || from.IsDate() != to.IsDate() {
				return true
			}
		}
	}
	return false
}
