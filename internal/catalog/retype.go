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

// NeedsRewrite reports whether the rows that are stored under a schema do not serve for a later one.
func (s *Schema) NeedsRewrite(later *Schema) bool {
	for i := range s.Columns {
		if at := later.Position(s.Columns[i].ID); at >= 0 && !StoresAlike(s.Columns[i].Type, later.Columns[at].Type) {
			return true
		}
	}
	return !slices.EqualFunc(s.Key, later.Key, func(a, b int) bool { return s.Columns[a].ID == later.Columns[b].ID })
}
