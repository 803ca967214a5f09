package index

import (
	"bytes"
	"strings"

	"tidemark/internal/function/words"
	"tidemark/internal/types"
	"tidemark/internal/types/document"
)

// An index of a VARIANT has the terms of the text of every path, and does not say which path has each. So it finds
// the rows that may pass a test of one path's text, and these are then tested.

// variant visits the terms of a document.
func (r *termReader) variant(v document.Value, visit func(term []byte)) {
	if r.form.Splitter.Parser != words.Whole {
		// Quotes and brackets end terms, so all are in the text of the whole, unless it alters a string.
		r.printed = v.AppendText(r.printed[:0])
		if r.text(r.printed, visit); bytes.IndexByte(r.printed, '\\') < 0 && !bytes.Contains(r.printed, []byte("\uFFFD")) {
			return
		}
	}
	r.members(v, visit)
}

// members visits the terms of the paths that lead to anything but objects.
func (r *termReader) members(object document.Value, visit func(term []byte)) {
	for _, value := range object.Members() {
		if value.Kind() == document.Object {
			r.members(value, visit)
			continue
		}
		r.printed = value.AppendUnquoted(r.printed[:0])
		r.text(r.printed, visit)
	}
}

// mayBeObject reports whether the text of an object could equal a value, where the index lacks those.
func (f *Form) mayBeObject(value types.Value) bool {
	return f.Variant && f.Splitter.Parser == words.Whole && strings.HasPrefix(value.Bytes, "{")
}
