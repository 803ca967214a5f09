package load

import (
	"slices"
	"strings"

	"tidemark/internal/types"
)

// assignField is assign for a column of a typed file. A cast takes the fields of a STRUCT by position, and a load
// by name, as JSON does. So where the two differ the value goes by way of JSON.
func (b *fieldBinder) assignField(position, slot int) error {
	if column := &b.schema.Columns[position]; needsNames(b.slots[slot].Type, column.Type) {
		asJSON, err := b.builder.Assign(b.reference(slot), types.Of(types.JSON), b.fractions)
		if err != nil {
			return inColumn(column.Name, err)
		}
		slot = b.addStep(column.Name, asJSON)
	}
	return b.assign(position, slot)
}

// needsNames is false for two STRUCTs that have no name in common, which leaves only the positions to go by.
func needsNames(from, to types.Type) bool {
	if !from.Kind.IsNested() || !to.Kind.IsNested() {
		return false
	}
	if from.Kind != to.Kind {
		return from.Kind != types.Array && to.Kind != types.Array
	}
	sources, targets := from.Fields(), to.Fields()
	if from.Kind == types.Struct && !slices.EqualFunc(sources, targets, sameName) {
		return slices.ContainsFunc(sources, func(source types.Field) bool { return to.FindField(source.Name) >= 0 })
	}
	for i := range sources {
		if needsNames(sources[i].Type, targets[i].Type) {
			return true
		}
	}
	return false
}

func sameName(a, b types.Field) bool { return strings.EqualFold(a.Name, b.Name) }
