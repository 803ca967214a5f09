package csv

import (
	"bytes"
	"strings"

	"tidemark/internal/types"
	"tidemark/internal/types/document"
	"tidemark/internal/vector"
)

// Encoder writes rows so that they read back the same with the enclose character ". It serves one goroutine.
type Encoder struct {
	separator, lineEnd []byte
	types              []types.Type
	// suspect marks the bytes of which a field that must be enclosed has one.
	suspect [256]bool
	field   []byte
}

// NewEncoder returns an encoder of rows of some types.
func NewEncoder(separator, lineEnd string, columns []types.Type) *Encoder {
	e := &Encoder{separator: []byte(separator), lineEnd: []byte(lineEnd), types: columns}
	for _, b := range []byte{separator[0], lineEnd[0], '\n', '\r', '"', '\\'} {
		e.suspect[b] = true
	}
	return e
}

// AppendTexts appends a row of strings.
func (e *Encoder) AppendTexts(dst []byte, texts []string) []byte {
	for i, text := range texts {
		if i > 0 {
			dst = append(dst, e.separator...)
		}
		dst = e.enclose(append(dst, text...), len(dst))
	}
	return append(dst, e.lineEnd...)
}

// AppendRow appends one row of the columns.
func (e *Encoder) AppendRow(dst []byte, columns []*vector.Vector, row int) []byte {
	for i, v := range columns {
		if i > 0 {
			dst = append(dst, e.separator...)
		}
		start := len(dst)
		switch t := &e.types[i]; {
		case v.IsNull(row):
			dst = append(dst, `\N`...)
			continue
		case t.Kind.IsString():
			dst = append(dst, v.Bytes(row)...)
		case t.Kind.IsDocument():
			dst = document.Value(v.Bytes(row)).AppendText(dst)
		case t.Kind.IsNested():
			dst = types.AppendNested(dst, *t, v.Bytes(row))
		case t.Kind.IsFloat():
			dst = types.AppendFloat(dst, v.Float(row), t.Kind)
		default:
			dst = types.AppendIntegral(dst, *t, v.Wide(row))
		}
		dst = e.enclose(dst, start)
	}
	return append(dst, e.lineEnd...)
}

// enclose quotes the field that dst has from start on, if it needs that.
func (e *Encoder) enclose(dst []byte, start int) []byte {
	field, suspect := dst[start:], false
	if len(field) == 0 && len(e.types) == 1 { // readers skip an empty line
		return append(dst, `""`...)
	}
	for _, b := range field {
		if e.suspect[b] {
			suspect = true
			break
		}
	}
	if !suspect || !e.needsQuotes(field) {
		return dst
	}
	e.field = append(e.field[:0], field...)
	dst = append(dst[:start], '"')
	for _, b := range e.field {
		if dst = append(dst, b); b == '"' {
			dst = append(dst, b)
		}
	}
	return append(dst, '"')
}

func (e *Encoder) needsQuotes(field []byte) bool {
	return field[0] == '"' || string(field) == `\N` || bytes.ContainsAny(field, "\r\n") || meets(field, e.separator) || meets(field, e.lineEnd)
}

// meets reports whether a delimiter would be found within a field, or starting within it if one follows.
func meets(field, delimiter []byte) bool {
	if len(delimiter) == 1 {
		return bytes.IndexByte(field, delimiter[0]) >= 0
	}
	return strings.Index(string(field)+string(delimiter), string(delimiter)) < len(field)
}
