package storage

import (
	"slices"
	"sync"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/loose"
	"tidemark/internal/vector"
)

// Shape is what writes and lookups need to know of a table, worked out once.
type Shape struct {
	Table *catalog.Table
	// Router routes to all partitions.
	Router *catalog.Router

	// History is nil unless the table has one.
	History *Shape

	layout  *loose.Layout
	written []int
	// unmerged is the schema as that of a table that keeps every row.
	unmerged   *catalog.Schema
	checksSums bool
	// sign is the position of the delete sign, and sequences those of all columns that decide
	// between the rows of a key.
	sign      int
	sequences []int
}

// Shape returns that of a table.
func (s *Store) Shape(table *catalog.Table) *Shape {
	if shape, known := s.shapes.Load(table); known {
		return shape.(*Shape)
	}
	shape := newShape(table)
	s.shapes.Store(table, shape)
	return shape
}

func newShape(table *catalog.Table) *Shape {
	schema, unmerged := table.Schema, *table.Schema
	unmerged.Model = catalog.Duplicate
	shape := &Shape{
		Table: table, Router: catalog.NewRouter(table, nil), layout: loose.NewLayout(schema), unmerged: &unmerged,
		written: storedColumns(schema, false), sign: schema.WithRole(catalog.DeleteSign),
		sequences: slices.Concat(schema.Sequence, schema.Inherited),
	}
	for _, group := range schema.Groups {
		shape.sequences = append(shape.sequences, group.Sequence)
	}
	for position := range schema.Columns {
		shape.checksSums = shape.checksSums || sumCanOverflow(&schema.Columns[position])
	}
	if table.History != nil {
		shape.History = newShape(table.HistoryTable())
	}
	return shape
}

// Ranks reports whether a sequence decides between the rows of a key.
func (shape *Shape) Ranks() bool { return len(shape.sequences) > 0 }

// blends reports whether a column reads as the sequence that a row has inherited, if it has.
func (shape *Shape) blends(position int) bool {
	schema := shape.Table.Schema
	return len(schema.Inherited) > 0 && schema.Columns[position].Role == catalog.SequenceMirror
}

var spareExtractors = sync.Pool{New: func() any { return new(vector.Extractor) }}

// Extract returns a copy of the listed rows of the columns that writers supply.
func (shape *Shape) Extract(columns []*vector.Vector, rows []uint32) Rows {
	extractor := spareExtractors.Get().(*vector.Extractor)
	defer spareExtractors.Put(extractor)
	copied := make(Rows, len(columns))
	for _, position := range shape.written {
		copied[position] = extractor.Extract(columns[position], rows)
	}
	return copied
}
