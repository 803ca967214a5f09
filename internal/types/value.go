package types

import (
	"math"
	"strings"
)

// Value is one value of a type known from context. The type's Class selects the field.
type Value struct {
	Null  bool
	Int   Int128
	Float float64
	Bytes string
}

// NullValue returns NULL.
func NullValue() Value { return Value{Null: true} }

// IntValue returns an Integral value.
func IntValue(v int64) Value { return Value{Int: Int128From(v)} }

// BoolValue returns a BOOLEAN value.
func BoolValue(v bool) Value {
	if v {
		return IntValue(1)
	}
	return IntValue(0)
}

// Compare orders two values of one class, NULL first.
func Compare(class Class, a, b Value) int {
	switch {
	case a.Null && b.Null:
		return 0
	case a.Null:
		return -1
	case b.Null:
		return 1
	case class == Integral:
		return a.Int.Cmp(b.Int)
	case class == Floating:
		return CompareFloats(a.Float, b.Float)
	default:
		return strings.Compare(a.Bytes, b.Bytes)
	}
}

// CompareFloats orders floats as SQL does: NaN equals NaN and is the greatest, and -0 equals 0.
func CompareFloats(a, b float64) int {
	switch {
	case a < b:
		return -1
	case a > b:
		return 1
	case a == b, math.IsNaN(a) && math.IsNaN(b):
		return 0
	case math.IsNaN(a):
		return 1
	default:
		return -1
	}
}

// FloatKey maps floats to integers in SQL's order, in which -0 is 0 and NaN is the greatest.
func FloatKey(f float64) int64 {
	raw := int64(math.Float64bits(f))
	size, sign := raw&math.MaxInt64, raw>>63
	if math.IsNaN(f) {
		return math.MaxInt64
	}
	return size ^ sign - sign
}
