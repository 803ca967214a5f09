package catalog

import "slices"

// RetiredColumn is a column that was dropped, and the version that did it.
type RetiredColumn struct {
	Column  Column
	Version uint64
}

// Position returns that of the column with an ID, or -1.
func (s *Schema) Position(id ColumnID) int {
	return slices.IndexFunc(s.Columns, func(column Column) bool { return column.ID == id })
}

// SameColumns reports whether no column was added or dropped between two schemas of a table.
func (s *Schema) SameColumns(other *Schema) bool {
	return s.NextColumnID == other.NextColumnID && len(s.Columns) == len(other.Columns)
}

// Arrange leaves a private copy of a table and its schema with the columns at the listed positions, in that order.
// The others leave the key and every other list.
func (t *Table) Arrange(order []int) {
	s := t.Schema
	next := slices.Repeat([]int{-1}, len(s.Columns))
	for position, former := range order {
		next[former] = position
	}
	moved := func(positions []int) (kept []int) {
		for _, position := range positions {
			if next[position] >= 0 {
				kept = append(kept, next[position])
			}
		}
		return kept
	}
	columns := make([]Column, len(order))
	for position, former := range order {
		column := s.Columns[former]
		if column.Derivation.Function != "" {
			column.Derivation.Source = next[column.Derivation.Source]
		}
		if column.Generation != nil {
			generation := *column.Generation
			generation.Sources, column.Generation = moved(generation.Sources), &generation
		}
		columns[position] = column
	}
	s.Columns, s.Key, s.Sequence, s.Inherited = columns, moved(s.Key), moved(s.Sequence), moved(s.Inherited)
	s.Groups = slices.Clone(s.Groups)
	for i, group := range s.Groups {
		s.Groups[i] = SequenceGroup{Sequence: next[group.Sequence], Members: moved(group.Members)}
	}
	s.Indexes = slices.DeleteFunc(slices.Clone(s.Indexes), func(index Index) bool { return s.Indexed(&index) < 0 })
	t.PartitionBy, t.HashBy = moved(t.PartitionBy), moved(t.HashBy)
}

// Extended returns a copy of the table in which its columns, even those that a later schema has dropped, keep their
// positions, and are followed by those that it has added. The table must not have been rewritten between the two.
func (t *Table) Extended(later *Schema) *Table {
	schema := *later
	schema.Columns = slices.Clone(later.Columns)
	var order []int
	for _, column := range t.Schema.Columns {
		position := later.Position(column.ID)
		if position < 0 {
			column.Generation = nil
			position, schema.Columns = len(schema.Columns), append(schema.Columns, column)
		}
		order = append(order, position)
	}
	for position := range later.Columns {
		if later.Columns[position].ID >= t.Schema.NextColumnID {
			order = append(order, position)
		}
	}
	(&Table{Schema: &schema}).Arrange(order)
	extended := *t
	extended.Schema = &schema
	return &extended
}

// WithRetired returns the schema followed by the columns that were dropped after a version.
func (s *Schema) WithRetired(after uint64) *Schema {
	if len(s.Retired) == 0 || s.Retired[len(s.Retired)-1].Version <= after {
		return s
	}
	wider := *s
	wider.Columns = slices.Clip(s.Columns)
	for _, retired := range s.Retired {
		if retired.Version > after {
			wider.Columns = append(wider.Columns, retired.Column)
		}
	}
	return &wider
}

// retire notes the columns that a private schema lacks of the one before it.
func (s *Schema) retire(before *Schema, version uint64) {
	if s.Model == Unique || s.SameColumns(before) {
		return
	}
	for _, column := range before.Columns {
		if s.Position(column.ID) < 0 {
			column.Generation = nil
			s.Retired = append(slices.Clip(s.Retired), RetiredColumn{Column: column, Version: version})
		}
	}
}
