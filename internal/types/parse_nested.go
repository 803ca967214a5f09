package types

import (
	"bytes"
	"encoding/json"
	"strings"

	"tidemark/internal/types/nested"
)

// NestedParser reads the text of many values of one nested type, for one goroutine.
//
// An ARRAY is [a, b], a MAP {key: value} and a STRUCT either {name: value} or {a, b}. A scalar may be
// in single or double quotes, and a bare null is NULL.
type NestedParser struct {
	Field
	options ParseOptions
	scalar  Parser
	parts   []NestedParser
	maker   *DocumentMaker

	unquoted, encoded, entries []byte
	items                      [][]byte // of a STRUCT, by field
}

// NewNestedParser returns a parser for t.
func NewNestedParser(t Type, options ParseOptions) *NestedParser {
	p := &NestedParser{Field: Field{Type: t}, options: options, scalar: NewParser(t, options)}
	for _, field := range t.Fields() {
		part := NewNestedParser(field.Type, options)
		part.Name = field.Name
		p.parts = append(p.parts, *part)
	}
	p.items = make([][]byte, len(p.parts))
	return p
}

// Append appends the encoding of the value that text spells, or reports that it spells none.
func (p *NestedParser) Append(dst, text []byte) (_ []byte, ok bool) {
	text, start, frame := trimSpace(text), len(dst), "{}"
	if p.Type.Kind == Array {
		frame = "[]"
	}
	if len(text) < 2 || text[0] != frame[0] || text[len(text)-1] != frame[1] {
		return dst, false
	}
	switch inner := trimSpace(text[1 : len(text)-1]); p.Type.Kind {
	case Array:
		ok = eachItem(inner, func(item []byte) (ok bool) {
			dst, ok = p.parts[0].appendElement(dst, item)
			return ok
		})
	case Map:
		dst, ok = p.appendMap(dst, inner)
	default:
		dst, ok = p.appendStruct(dst, inner)
	}
	if !ok || len(dst)-start > MaxNestedBytes {
		return dst[:start], false
	}
	return dst, true
}

func (p *NestedParser) appendMap(dst, inner []byte) ([]byte, bool) {
	p.entries = p.entries[:0]
	ok := eachItem(inner, func(item []byte) (ok bool) {
		colon := findOutside(item, ':')
		if colon < 0 || colon == len(item) {
			return false
		}
		if p.entries, ok = p.parts[0].appendElement(p.entries, item[:colon]); ok {
			p.entries, ok = p.parts[1].appendElement(p.entries, item[colon+1:])
		}
		return ok
	})
	if !ok {
		return dst, false
	}
	return nested.AppendMap(dst, p.entries), true
}

// appendStruct takes the items by name if the first is named, and then a field without one is NULL.
func (p *NestedParser) appendStruct(dst, inner []byte) ([]byte, bool) {
	clear(p.items)
	count, named := 0, true
	ok := eachItem(inner, func(item []byte) bool {
		position := -1
		if colon := findOutside(item, ':'); named && colon >= 0 && colon < len(item) {
			if position = p.findField(item[:colon], count); position >= 0 {
				item = item[colon+1:]
			}
		}
		if named = named && (count > 0 || position >= 0); !named {
			position = count
		}
		if count++; position < 0 || position >= len(p.items) {
			return false
		}
		p.items[position] = item
		return true
	})
	ok = ok && (named || count == len(p.items))
	for i := 0; i < len(p.items) && ok; i++ {
		if p.items[i] == nil {
			dst = nested.AppendNull(dst)
		} else {
			dst, ok = p.parts[i].appendElement(dst, p.items[i])
		}
	}
	return dst, ok
}

func (p *NestedParser) findField(text []byte, likely int) int {
	name := p.unquote(trimSpace(text))
	for i := range p.parts {
		if at := (likely + i) % len(p.parts); strings.EqualFold(p.parts[at].Name, string(name)) {
			return at
		}
	}
	return -1
}

func (p *NestedParser) appendElement(dst, text []byte) (_ []byte, ok bool) {
	if text = trimSpace(text); len(text) == len("null") && strings.EqualFold(string(text), "null") {
		return nested.AppendNull(dst), true
	}
	switch t := p.Type; {
	case t.Class() == Integral:
		if v, ok := p.scalar.Int128(p.unquote(text)); ok {
			return AppendIntegralElement(dst, v), true
		}
	case t.Class() == Floating:
		if v, ok := ParseFloat(p.unquote(text), t.Kind); ok {
			return AppendFloatElement(dst, v), true
		}
	case t.Kind.IsString():
		if text = p.unquote(text); p.options.AnyLength || len(text) <= int(t.Length) {
			return nested.AppendString(dst, text), true
		}
	case t.Kind.IsNested():
		if p.encoded, ok = p.Append(p.encoded[:0], text); ok {
			return nested.AppendString(dst, p.encoded), true
		}
	default:
		if p.maker == nil {
			p.maker = NewDocumentMaker(t, p.options)
		}
		var err error
		if p.encoded, err = p.maker.FromText(p.encoded[:0], text); err == nil {
			return nested.AppendString(dst, p.encoded), true
		}
	}
	return nested.AppendNull(dst), p.options.NullElements
}

// unquote returns text without its quotes, if it has them. A backslash escapes as it does in JSON, and
// before any other character it stands for that.
func (p *NestedParser) unquote(text []byte) []byte {
	if len(text) < 2 || !isQuote(text[0]) || closingQuote(text, 0) != len(text)-1 {
		return text
	}
	text = text[1 : len(text)-1]
	if bytes.IndexByte(text, '\\') < 0 {
		return text
	}
	p.unquoted = p.unquoted[:0]
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '\\' {
			if decoded, size := unicodeEscapes(text[i:]); size > 0 {
				p.unquoted, i = append(p.unquoted, decoded...), i+size-1
				continue
			}
			i++
			if c = text[i]; strings.IndexByte("bfnrt", c) >= 0 {
				c = "\b\f\n\r\t"[strings.IndexByte("bfnrt", c)]
			}
		}
		p.unquoted = append(p.unquoted, c)
	}
	return p.unquoted
}

// unicodeEscapes decodes the one or two \uXXXX that text starts with, which may be a surrogate pair.
func unicodeEscapes(text []byte) (decoded string, size int) {
	const one = len(`\u0000`)
	if len(text) < one || text[1] != 'u' {
		return "", 0
	}
	size = one
	if isHigh := text[2]|0x20 == 'd' && bytes.ContainsAny(text[3:4], "89abAB"); isHigh && len(text) >= 2*one && string(text[one:one+2]) == `\u` {
		size = 2 * one
	}
	if json.Unmarshal([]byte(`"`+string(text[:size])+`"`), &decoded) != nil {
		return "", 0
	}
	return decoded, size
}

func isQuote(c byte) bool { return c == '"' || c == '\'' }

// closingQuote returns the position of the quote that closes the one at open, or -1.
func closingQuote(text []byte, open int) int {
	for i := open + 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case text[open]:
			return i
		}
	}
	return -1
}

// eachItem visits what lies between commas, and reports whether all was well.
func eachItem(text []byte, visit func(item []byte) bool) bool {
	for more := len(text) > 0; more; {
		end := findOutside(text, ',')
		if end < 0 || !visit(text[:end]) {
			return false
		}
		if more = end < len(text); more {
			text = text[end+1:]
		}
	}
	return true
}

// findOutside returns the position of the first separator outside quotes and brackets, or len(text).
// It is -1 if those do not pair up. A quote counts only where a value starts.
func findOutside(text []byte, separator byte) int {
	depth, atStart := 0, true
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == separator && depth == 0:
			return i
		case isQuote(c) && atStart:
			if i, atStart = closingQuote(text, i), false; i < 0 {
				return -1
			}
		case c == '[' || c == '{':
			depth, atStart = depth+1, true
		case c == ']' || c == '}':
			if depth, atStart = depth-1, false; depth < 0 {
				return -1
			}
		case c > ' ':
			atStart = c == ',' || c == ':'
		}
	}
	if depth > 0 {
		return -1
	}
	return len(text)
}
