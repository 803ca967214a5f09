package types

import (
	"math"

	"tidemark/internal/types/nested"
)

// scalar is the type of a part of an ARRAY or a MAP. Any string there is a STRING.
type scalar struct {
	kind             Kind
	precision, scale uint8
}

func scalarOf(t Type) scalar {
	if t.Kind.IsString() {
		return scalar{kind: String}
	}
	return scalar{t.Kind, t.Precision, t.Scale}
}

func (s scalar) asType() Type {
	t := Of(s.kind)
	t.Precision, t.Scale = s.precision, s.scale
	return t
}

// ArrayOf returns ARRAY<element>. The element's kind must be scalar.
func ArrayOf(element Type) Type { return Type{Kind: Array, element: scalarOf(element)} }

// MapOf returns MAP<key, value>. The kinds of both must be scalar.
func MapOf(key, value Type) Type {
	return Type{Kind: Map, key: scalarOf(key), element: scalarOf(value)}
}

// Element returns the type of an ARRAY's elements or of a MAP's values. For others it is that of NULL.
func (t Type) Element() Type { return t.element.asType() }

// Key returns the type of a MAP's keys. For others it is that of NULL.
func (t Type) Key() Type { return t.key.asType() }

// AppendIntegralElement appends the element for an Integral value.
func AppendIntegralElement(dst []byte, v Int128) []byte { return nested.AppendInteger(dst, v.Hi, v.Lo) }

// AppendFloatElement appends the element for a float, which is that of its FloatKey.
func AppendFloatElement(dst []byte, v float64) []byte {
	return AppendIntegralElement(dst, Int128From(FloatKey(v)))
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
	switch t.Class() {
	case Integral:
		return AppendIntegral(dst, t, IntegralElement(e))
	case Floating:
		return AppendFloat(dst, FloatElement(e), t.Kind)
	default:
		return append(dst, e.Text()...)
	}
}

// AppendNested appends the text form of an ARRAY or a MAP.
func AppendNested(dst []byte, t Type, encoded []byte) []byte {
	element, separator := t.Element(), ""
	if t.Kind == Array {
		dst = append(dst, '[')
		for _, e := range nested.Elements(encoded) {
			dst, separator = appendPart(append(dst, separator...), element, e), ", "
		}
		return append(dst, ']')
	}
	dst = append(dst, '{')
	for key, value := range nested.Entries(encoded) {
		dst, separator = appendPart(append(dst, separator...), t.Key(), key), ", "
		dst = appendPart(append(dst, ':'), element, value)
	}
	return append(dst, '}')
}

func appendPart(dst []byte, t Type, e nested.Element) []byte {
	switch {
	case e.IsNull():
		return append(dst, "null"...)
	case t.Kind == Boolean || t.Kind.IsNumeric():
		return AppendElementText(dst, t, e)
	default:
		return append(AppendElementText(append(dst, '"'), t, e), '"')
	}
}
