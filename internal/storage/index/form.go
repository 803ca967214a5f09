// Package index builds and searches the indexes of one segment.
//
// An index is a run of bytes apart from the segment's rows, made of sections that each cover some blocks.
// An inverted index keeps a sorted dictionary of terms with the rows of each. Bloom and n-gram indexes keep
// a filter for each granule of rows. docs/file-format.md describes the bytes.
package index

import (
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"tidemark/internal/catalog"
	"tidemark/internal/function/words"
	"tidemark/internal/types"
)

// Form is all that settles the bytes of an index, besides the rows. Declarations of one form share a file.
type Form struct {
	// Key tells the form from all others of its table, past and present.
	Key      uint64
	Kind     catalog.IndexKind
	Column   catalog.ColumnID
	Splitter words.Splitter
	// Array says that the column's elements are indexed. class is theirs, or else the column's.
	Array bool
	// Variant says that the texts of the column's paths are.
	Variant bool
	class   types.Class
	gram    int
}

// maxGram is the longest piece that an n-gram index hashes, in bytes. Longer ones would tell little more.
const maxGram = 8

// FormOf returns the form of an index of a column, if it has any bytes of its own.
func FormOf(column *catalog.Column, declared *catalog.Index) (form Form, stored bool) {
	t := column.Type
	form = Form{Kind: declared.Kind, Column: column.ID, Splitter: declared.Splitter, gram: min(declared.Gram, maxGram)}
	if form.Array = t.Kind == types.Array; form.Array {
		t = t.Element()
	}
	// A character filter could join the terms of two paths.
	if form.Variant = column.Type.Kind == types.Variant && form.Kind == catalog.Inverted && form.Splitter.Replaced == ""; form.Variant {
		t = types.Of(types.String)
	}
	// A stored total is not yet the value that a query sees.
	if form.Kind == catalog.MinMax || t.Kind > types.String || column.Merge == catalog.MergeSum {
		return form, false
	}
	if t.Kind.IsString() {
		t = types.Of(types.String)
	}
	form.class, form.Splitter.KeepsStopWords = t.Class(), false
	form.Key = xxh3.HashString(fmt.Sprintf("%d %d %t %d %s %s", form.Column, form.Kind, form.Array, form.gram, t, form.Splitter))
	return form, true
}

// FormsOf returns the distinct forms of a table's indexes.
func FormsOf(schema *catalog.Schema) (forms []Form) {
	for i := range schema.Indexes {
		declared := &schema.Indexes[i]
		if form, stored := FormOf(&schema.Columns[schema.Indexed(declared)], declared); stored && !slices.Contains(forms, form) {
			forms = append(forms, form)
		}
	}
	return forms
}

// HoldsValues reports whether each row has its value as its only term.
func (f *Form) HoldsValues() bool {
	return f.Kind != catalog.Ngram && !f.Array && !f.Variant && f.Splitter.Parser == words.Whole
}
