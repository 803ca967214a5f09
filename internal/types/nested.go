package types

import (
	"math"

	"tidemark/internal/types/nested"
)

// AppendIntegralElement appends the element for an Integral value.
func AppendIntegralElement(dst []byte, v Int128) []byte { return nested.AppendInteger(dst, v.Hi, v.Lo) }

// AppendFloatElement appends the element for a float, which is that of its FloatKey.
func AppendFloatElement(dst []byte, v float64) []byte {
	return AppendIntegralElement(dst, Int128From(FloatKey(v)))
}

// AppendElement appends the element for a value of a class.
func AppendElement(dst []byte, class Class, v Value) []byte {
	switch {
	case v.Null:
		return nested.AppendNull(dst)
	case class == Integral:
		return AppendIntegralElement(dst, v.Int)
	case class == Floating:
		return AppendFloatElement(dst, v.Float)
	default:
		return nested.AppendString(dst, []byte(v.Bytes))
	}
}

// IntegralElement is the inverse of AppendIntegralElement.
func IntegralElement(e nested.Element) Int128 {
	hi, lo := e.Integer()
	return Int128{Lo: lo, Hi: hi}
}

// FloatElement is the inverse of AppendFloatElement.
func FloatElement(e nested.Element) float64 {
	sign, key := e.Integer()
	if sign < 0 {
		return -math.Float64frombits(-key)
	}
	return math.Float64frombits(key)
}

// AppendElementText appends the text form of an element of type t that is not NULL.
func AppendElementText(dst []byte, t Type, e nested.Element) []byte {
	switch {
	case t.Class() == Integral:
		return AppendIntegral(dst, t, IntegralElement(e))
	case t.Class() == Floating:
		return AppendFloat(dst, FloatElement(e), t.Kind)
	case t.Kind.IsString():
		return e.AppendText(dst)
	case t.Kind.IsNested():
		return AppendNested(dst, t, e.Text())
	default:
		return AppendText(dst, t, Value{Bytes: string(e.Text())})
	}
}

// AppendNested appends the text form of an ARRAY, a MAP or a STRUCT.
func AppendNested(dst []byte, t Type, encoded []byte) []byte {
	element, separator := t.Element(), ""
	switch t.Kind {
	case Array:
		dst = append(dst, '[')
		for _, e := range nested.Elements(encoded) {
			dst, separator = appendPart(append(dst, separator...), element, e), ", "
		}
		return append(dst, ']')
	case Map:
		dst = append(dst, '{')
		for key, value := range nested.Entries(encoded) {
			dst, separator = appendPart(append(dst, separator...), t.Key(), key), ", "
			dst = appendPart(append(dst, ':'), element, value)
		}
	default:
		dst = append(dst, '{')
		l := linkAt(t.parts)
		for _, e := range nested.Elements(encoded) {
			dst, separator = appendQuoted(append(dst, separator...), l.field.Name), ", "
			dst, l = appendPart(append(dst, ':'), l.field.Type, e), linkAt(l.next)
		}
	}
	return append(dst, '}')
}

func appendPart(dst []byte, t Type, e nested.Element) []byte {
	switch {
	case e.IsNull():
		return append(dst, "null"...)
	case t.Kind.IsString():
		return appendQuoted(dst, e.Text())
	case t.Kind.IsDate() || t.Kind == Time:
		return append(AppendElementText(append(dst, '"'), t, e), '"')
	default:
		return AppendElementText(dst, t, e)
	}
}

// appendQuoted escapes only what would not read back otherwise.
func appendQuoted[T string | []byte](dst []byte, text T) []byte {
	dst = append(dst, '"')
	copied := 0
	for i := range len(text) {
		if text[i] == '"' || text[i] == '\\' {
			dst, copied = append(append(dst, text[copied:i]...), '\\'), i
		}
	}
	return append(append(dst, text[copied:]...), '"')
}
