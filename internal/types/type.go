// Package types defines the SQL types, single values of them, their text forms,
// and the calendar and decimal arithmetic under them.
package types

import (
	"fmt"
	"math"
	"unique"
)

// Kind is a SQL type without its parameters. Kinds are stored, so new ones go last.
type Kind uint8

// The kinds. Integer kinds are in order of width.
const (
	Null Kind = iota // the type of a bare NULL literal
	Boolean
	TinyInt
	SmallInt
	Int
	BigInt
	LargeInt
	Decimal
	Date
	DateTime
	Time
	Float
	Double
	Char
	Varchar
	String
	Bitmap
	HLL
	JSON
	Variant
	Array
	Map
	Struct
)

var kindNames = [...]string{
	Null: "NULL", Boolean: "BOOLEAN", TinyInt: "TINYINT", SmallInt: "SMALLINT", Int: "INT",
	BigInt: "BIGINT", LargeInt: "LARGEINT", Decimal: "DECIMAL", Date: "DATE", DateTime: "DATETIME",
	JSON: "JSON", Variant: "VARIANT",
	Time: "TIME", Float: "FLOAT", Double: "DOUBLE", Char: "CHAR", Varchar: "VARCHAR",
	String: "STRING", Bitmap: "BITMAP", HLL: "HLL", Array: "ARRAY", Map: "MAP", Struct: "STRUCT",
}

// String returns the kind's SQL name.
func (k Kind) String() string { return kindNames[k] }

// IsInteger reports whether k is one of TINYINT to LARGEINT. BOOLEAN is not.
func (k Kind) IsInteger() bool { return k >= TinyInt && k <= LargeInt }

// IsFloat reports whether k is FLOAT or DOUBLE.
func (k Kind) IsFloat() bool { return k == Float || k == Double }

// IsNumeric reports whether k is an integer, DECIMAL, FLOAT or DOUBLE. BOOLEAN is not.
func (k Kind) IsNumeric() bool { return k.IsInteger() || k == Decimal || k.IsFloat() }

// IsDate reports whether k is DATE or DATETIME.
func (k Kind) IsDate() bool { return k == Date || k == DateTime }

// IsString reports whether k is CHAR, VARCHAR or STRING.
func (k Kind) IsString() bool { return k >= Char && k <= String }

// IsDocument reports whether k is JSON or VARIANT, whose values are bytes as package document encodes them.
func (k Kind) IsDocument() bool { return k == JSON || k == Variant }

// IsSketch reports whether k is BITMAP or HLL, which cannot be compared, grouped or sorted.
func (k Kind) IsSketch() bool { return k == Bitmap || k == HLL }

// IsNested reports whether k is ARRAY, MAP or STRUCT.
func (k Kind) IsNested() bool { return k == Array || k == Map || k == Struct }

// IsScalar reports whether k is a number, a time or a string, and so can be the key of a MAP.
func (k Kind) IsScalar() bool { return k <= String }

// Class is the physical form of a type's values.
type Class uint8

// The classes.
const (
	// Integral holds BOOLEAN, integers, DECIMAL unscaled, DATE as days since 1970-01-01, and
	// DATETIME(p) and TIME(p) as a count of 10^-p seconds. The Null kind is Integral too.
	Integral Class = iota
	// Floating holds FLOAT and DOUBLE as float64, a FLOAT already rounded to float32.
	Floating
	// Bytes holds strings, serialized sketches, and nested values as package nested encodes them.
	Bytes
)

// Limits on the parameters of types.
const (
	MaxPrecision     = 38 // digits of a DECIMAL
	MaxTimeScale     = 6  // decimals of a DATETIME or TIME
	MaxCharLength    = 255
	MaxVarcharLength = 65533
	MaxStringLength  = 1 << 20
)

// Type is a SQL type. Build it with Of and its siblings, so that equal types are ==.
type Type struct {
	Kind      Kind
	Precision uint8 // digits of a DECIMAL
	Scale     uint8 // decimals of a DECIMAL, DATETIME or TIME
	Length    int32 // most bytes of a stored CHAR, VARCHAR or STRING

	parts unique.Handle[link] // of a nested type
}

// Of returns the type of a kind with its default parameters.
func Of(kind Kind) Type {
	switch kind {
	case Decimal:
		return DecimalOf(MaxPrecision, 9)
	case Char:
		return CharOf(1)
	case Varchar:
		return VarcharOf(MaxVarcharLength)
	case String:
		return Type{Kind: String, Length: MaxStringLength}
	default:
		return Type{Kind: kind}
	}
}

// DecimalOf returns DECIMAL(precision, scale). Like its siblings it trusts its arguments.
func DecimalOf(precision, scale int) Type {
	return Type{Kind: Decimal, Precision: uint8(precision), Scale: uint8(scale)}
}

// DateTimeOf returns DATETIME(scale).
func DateTimeOf(scale int) Type { return Type{Kind: DateTime, Scale: uint8(scale)} }

// TimeOf returns TIME(scale).
func TimeOf(scale int) Type { return Type{Kind: Time, Scale: uint8(scale)} }

// CharOf returns CHAR(length).
func CharOf(length int) Type { return Type{Kind: Char, Length: int32(length)} }

// VarcharOf returns VARCHAR(length).
func VarcharOf(length int) Type { return Type{Kind: Varchar, Length: int32(length)} }

// Class returns the physical form of t's values.
func (t Type) Class() Class {
	switch {
	case t.Kind <= Time:
		return Integral
	case t.Kind <= Double:
		return Floating
	default:
		return Bytes
	}
}

// String returns t as it is written in SQL.
func (t Type) String() string {
	switch {
	case t.Kind == Decimal:
		return fmt.Sprintf("DECIMAL(%d,%d)", t.Precision, t.Scale)
	case t.Kind == Char || t.Kind == Varchar:
		return fmt.Sprintf("%s(%d)", t.Kind, t.Length)
	case t.Kind == Variant:
		return t.variantName()
	case t.Kind.IsNested():
		return t.nestedName()
	case t.Scale > 0:
		return fmt.Sprintf("%s(%d)", t.Kind, t.Scale)
	default:
		return t.Kind.String()
	}
}

// Bounds of DATE, in days since 1970-01-01, and of TIME, in seconds either side of zero.
const (
	MinDate        = -719528 // 0000-01-01
	MaxDate        = 2932896 // 9999-12-31
	MaxTimeSeconds = 838*3600 + 59*60 + 59
	SecondsPerDay  = 86400
)

// Range returns the least and the greatest value of an Integral type.
func (t Type) Range() (least, greatest Int128) {
	between := func(lo, hi int64) (Int128, Int128) { return Int128From(lo), Int128From(hi) }
	switch t.Kind {
	case Boolean:
		return between(0, 1)
	case TinyInt:
		return between(math.MinInt8, math.MaxInt8)
	case SmallInt:
		return between(math.MinInt16, math.MaxInt16)
	case Int:
		return between(math.MinInt32, math.MaxInt32)
	case BigInt:
		return between(math.MinInt64, math.MaxInt64)
	case LargeInt:
		return MinInt128, MaxInt128
	case Decimal:
		greatest, _ = Pow10Wide(int(t.Precision)).Sub(Int128From(1))
		return greatest.negated(), greatest
	case Date:
		return between(MinDate, MaxDate)
	case DateTime:
		day := t.TicksPerDay()
		return between(MinDate*day, (MaxDate+1)*day-1)
	case Time:
		return between(-MaxTimeSeconds*Pow10(int(t.Scale)), MaxTimeSeconds*Pow10(int(t.Scale)))
	default:
		return between(0, 0)
	}
}

// IsWide reports whether some values of the Integral type t need more than 64 bits.
func (t Type) IsWide() bool { return t.Kind == LargeInt || t.Precision > MaxPow10 }

// Holds reports whether v is within the range of the Integral type t.
func (t Type) Holds(v Int128) bool {
	least, greatest := t.Range()
	return !v.Less(least) && !greatest.Less(v)
}

// TicksPerDay returns how much a value of the DATE or DATETIME type t grows in a day.
func (t Type) TicksPerDay() int64 {
	if t.Kind == Date {
		return 1
	}
	return SecondsPerDay * Pow10(int(t.Scale))
}

// AsDecimal returns the DECIMAL that stands for a BOOLEAN, integer or DECIMAL type in arithmetic.
func (t Type) AsDecimal() Type {
	if t.Kind == Decimal {
		return t
	}
	digits := [...]int{Null: 1, Boolean: 1, TinyInt: 3, SmallInt: 5, Int: 10, BigInt: 19, LargeInt: MaxPrecision}
	return DecimalOf(digits[t.Kind], 0)
}
