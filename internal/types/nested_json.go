package types

import (
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"tidemark/internal/types/nested"
)

// AppendNestedJSON appends an ARRAY, a MAP or a STRUCT as JSON. Keys, dates, infinities and NaN become
// strings. Bytes that are not UTF-8 are kept, so the result is valid JSON just if it is valid UTF-8.
func AppendNestedJSON(dst []byte, t Type, encoded []byte) []byte {
	separator := ""
	switch t.Kind {
	case Array:
		dst = append(dst, '[')
		for _, e := range nested.Elements(encoded) {
			dst, separator = appendJSONPart(append(dst, separator...), t.Element(), e), ","
		}
		return append(dst, ']')
	case Map:
		dst = append(dst, '{')
		for key, value := range nested.Entries(encoded) {
			name := []byte("null")
			if !key.IsNull() {
				name = AppendElementText(name[:0], t.Key(), key)
			}
			dst, separator = appendJSONString(append(dst, separator...), name), ","
			dst = appendJSONPart(append(dst, ':'), t.Element(), value)
		}
	default:
		dst = append(dst, '{')
		l := linkAt(t.parts)
		for _, e := range nested.Elements(encoded) {
			dst, separator = appendJSONString(append(dst, separator...), []byte(l.field.Name)), ","
			dst, l = appendJSONPart(append(dst, ':'), l.field.Type, e), linkAt(l.next)
		}
	}
	return append(dst, '}')
}

func appendJSONPart(dst []byte, t Type, e nested.Element) []byte {
	switch {
	case e.IsNull() || t.Kind.IsSketch():
		return append(dst, "null"...)
	case t.Kind.IsNested():
		return AppendNestedJSON(dst, t, e.Text())
	case t.Kind.IsString():
		return appendJSONString(dst, e.Text())
	case t.Kind == Boolean:
		return strconv.AppendBool(dst, !IntegralElement(e).IsZero())
	case t.Kind.IsFloat() && (math.IsInf(FloatElement(e), 0) || math.IsNaN(FloatElement(e))):
		return append(AppendElementText(append(dst, '"'), t, e), '"')
	}
	return appendPart(dst, t, e)
}

func appendJSONString(dst, text []byte) []byte {
	if !utf8.Valid(text) {
		return appendQuoted(dst, text)
	}
	dst, _ = jsontext.AppendQuote(dst, text)
	return dst
}
