package json

import (
	"slices"
	"strings"

	"tidemark/internal/format/text"
	"tidemark/internal/types/document"
	"tidemark/internal/vector/kernel"
)

var numericEscape = []byte(`\u`)

// Finder finds the value at one path in each of many objects, by the layouts that it learns of them. It gives what a
// document.Extractor does, or else leaves a row to that.
type Finder struct {
	extractor extractor
	top       *node
	// parents are the keys that lead to the last step, in quotes.
	parents [][]byte
	cell    [1]text.Span
	// escapes says that some row may spell a key with a numeric escape.
	escapes bool

	builder document.Builder
	found   []byte
}

// NewFinder returns nil unless the path starts with a key, and goes on by plain keys and by positions from the start.
func NewFinder(steps document.Path) *Finder {
	p, ok := forward(steps)
	if !ok || len(p) == 0 || p[0].index != noIndex {
		return nil
	}
	f := &Finder{top: newNode()}
	for _, s := range p[:len(p)-1] {
		if strings.ContainsFunc(s.key, func(c rune) bool { return c < ' ' || strings.ContainsRune(`"\/`, c) }) {
			return nil
		} else if s.index == noIndex {
			f.parents = append(f.parents, []byte(`"`+s.key+`"`))
		}
	}
	f.top.reach(p).cell = 0
	f.extractor.forget()
	return f
}

// Reset starts on a copy of the text in which the rows lie.
func (f *Finder) Reset(rows []byte) {
	f.extractor.reset(append(slices.Grow(f.extractor.text[:0], len(rows)+text.Padding), rows...))
	f.escapes = len(f.parents) > 0 && kernel.Index(rows, numericEscape) >= 0
}

// Find returns the value in the row between two positions, which is valid until the next call. It is not sure of a
// row that is malformed, is no object, or may have a parent of the value twice.
func (f *Finder) Find(start, end int) (v document.Value, sure bool) {
	e := &f.extractor
	if e.extra = e.extra[:0]; start == end || e.text[start] != '{' || e.extract(f.top, start, end, f.cell[:]) != nil {
		return nil, false
	}
	switch cell, value := f.cell[0], e.bytesOf(f.cell[0]); {
	case cell == absent:
		return nil, true
	case f.mayRepeatParent(start, end, cell):
		return nil, false
	case cell == null:
		f.found = append(f.found[:0], byte(document.Null))
	case e.isString(cell):
		f.found = document.AppendString(f.found[:0], value)
	case value[0] <= '9':
		f.found = document.AppendNumber(f.found[:0], value)
	default:
		var err error
		f.found, err = f.builder.Parse(f.found[:0], value)
		return f.found, err == nil
	}
	return f.found, true
}

// mayRepeatParent matters since the scanner keeps a value from the first of two parents if the second lacks it.
func (f *Finder) mayRepeatParent(start, end int, cell text.Span) bool {
	rest := f.extractor.text[start:end]
	inPlace := start < int(cell.Start) && int(cell.End) < end && cell != null
	if inPlace {
		rest = rest[int(cell.End)-start:]
	}
	for _, parent := range f.parents {
		if first := kernel.Index(rest, parent); first >= 0 && (inPlace || kernel.Index(rest[first+1:], parent) >= 0) {
			return true
		}
	}
	return f.escapes && kernel.Index(rest, numericEscape) >= 0
}
