package catalog

import (
	"slices"
	"strings"

	"tidemark/internal/function/words"
)

// IndexKind is the structure that serves an index.
type IndexKind uint8

// The kinds. They are stored, so new ones go last.
const (
	// Inverted lists the rows of each value, element or term.
	Inverted IndexKind = iota
	// Bloom tells which blocks may hold a value.
	Bloom
	// Ngram tells which rows may hold a piece of text.
	Ngram
	// MinMax asks for the zone maps that every column has.
	MinMax
)

// Index describes an index of one column. No index changes an answer, but MATCH splits the column as
// its inverted index does.
type Index struct {
	// Name is empty for an entry of the property bloom_filter_columns.
	Name   string
	Column ColumnID
	Kind   IndexKind
	// Splitter finds the terms of an Inverted index, and Gram is the length of the pieces of an Ngram one.
	Splitter words.Splitter
	Gram     int

	// The rest is as it was declared, for showing. Method follows USING or, in a SkipIndex, TYPE.
	Method      string
	SkipIndex   bool
	Granularity int64
	Properties  map[string]string
	Comment     string
}

// FindIndex returns the place in Indexes of the named one, ignoring case, or -1.
func (s *Schema) FindIndex(name string) int {
	return slices.IndexFunc(s.Indexes, func(index Index) bool { return index.Name != "" && strings.EqualFold(index.Name, name) })
}

// Indexed returns the position of the column that an index covers.
func (s *Schema) Indexed(index *Index) int {
	return s.Position(index.Column)
}

// SplitterOf returns how MATCH splits a column that has inverted indexes: as the first one with a parser does.
func (s *Schema) SplitterOf(column ColumnID) (splitter words.Splitter, indexed bool) {
	for i := range s.Indexes {
		if index := &s.Indexes[i]; index.Column == column && index.Kind == Inverted && !index.SkipIndex && splitter.Parser == words.Whole {
			splitter, indexed = index.Splitter, true
		}
	}
	return splitter, indexed
}
