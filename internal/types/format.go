package types

import (
	"math"
	"strconv"
	"unicode/utf8"

	"tidemark/internal/types/document"
	"tidemark/internal/types/itoa"
)

// AppendText appends the text form of v, a value of type t. NULL is "NULL".
func AppendText(dst []byte, t Type, v Value) []byte {
	switch {
	case v.Null:
		return append(dst, "NULL"...)
	case t.Kind.IsDocument():
		return document.Value(v.Bytes).AppendText(dst)
	case t.Class() == Integral:
		return AppendIntegral(dst, t, v.Int)
	case t.Class() == Floating:
		return AppendFloat(dst, v.Float, t.Kind)
	case t.Kind.IsNested():
		return AppendNested(dst, t, []byte(v.Bytes))
	default:
		return append(dst, v.Bytes...)
	}
}

// AppendIntegral appends the text form of a value of any Integral type.
func AppendIntegral(dst []byte, t Type, v Int128) []byte {
	switch t.Kind {
	case Date:
		return AppendDate(dst, int64(v.Lo))
	case DateTime:
		return AppendDateTime(dst, int64(v.Lo), int(t.Scale))
	case Time:
		return AppendTime(dst, int64(v.Lo), int(t.Scale))
	default:
		return AppendDecimal(dst, v, int(t.Scale))
	}
}

// String returns a in decimal digits.
func (a Int128) String() string { return string(AppendDecimal(nil, a, 0)) }

// AppendDecimal appends v / 10^scale with exactly scale decimals. An integer has scale 0.
func AppendDecimal(dst []byte, v Int128, scale int) []byte {
	if v.Hi < 0 {
		dst = append(dst, '-')
	}
	m := v.magnitude()
	if m.hi == 0 && scale <= MaxPow10 {
		if scale == 0 {
			return itoa.AppendUint(dst, m.lo)
		}
		unit := uint64(Pow10(scale))
		return appendFraction(itoa.AppendUint(dst, m.lo/unit), m.lo%unit, scale)
	}
	unit := uint128{lo: uint64(Pow10(MaxPow10))}
	m, low := m.quoRem(unit)
	high, middle := m.quoRem(unit)
	digits := make([]byte, 0, 4*MaxPow10)
	for _, part := range [...]uint128{high, middle, low} {
		digits = itoa.AppendPadded(digits, part.lo, MaxPow10)
	}
	whole, fraction := digits[:len(digits)-scale], digits[len(digits)-scale:]
	for len(whole) > 1 && whole[0] == '0' {
		whole = whole[1:]
	}
	dst = append(dst, whole...)
	if scale > 0 {
		dst = append(append(dst, '.'), fraction...)
	}
	return dst
}

func appendFraction(dst []byte, fraction uint64, scale int) []byte {
	if scale == 0 {
		return dst
	}
	return itoa.AppendPadded(append(dst, '.'), fraction, scale)
}

func tens(v uint) byte { return '0' + byte(v/10%10) }
func ones(v uint) byte { return '0' + byte(v%10) }

// AppendDate appends a DATE as 2026-01-02.
func AppendDate(dst []byte, date int64) []byte {
	year, month, day := Civil(date)
	y, m, d := uint(year), uint(month), uint(day)
	return append(dst, tens(y/100), ones(y/100), tens(y), ones(y), '-', tens(m), ones(m), '-', tens(d), ones(d))
}

// AppendDateTime appends a DATETIME(scale) as 2026-01-02 03:04:05, then scale decimals.
func AppendDateTime(dst []byte, ticks int64, scale int) []byte {
	var fraction int64
	if scale > 0 {
		ticks, fraction = FloorDiv(ticks, Pow10(scale))
	}
	date, second := FloorDiv(ticks, SecondsPerDay)
	dst = appendClock(append(AppendDate(dst, date), ' '), uint(second))
	return appendFraction(dst, uint64(fraction), scale)
}

// AppendTime appends a TIME(scale) as 01:02:05, then scale decimals.
func AppendTime(dst []byte, ticks int64, scale int) []byte {
	if ticks < 0 {
		dst, ticks = append(dst, '-'), -ticks
	}
	seconds := uint(ticks / Pow10(scale))
	if hundreds := seconds / (100 * 3600); hundreds > 0 {
		dst = append(dst, ones(hundreds))
	}
	return appendFraction(appendClock(dst, seconds), uint64(ticks%Pow10(scale)), scale)
}

func appendClock(dst []byte, seconds uint) []byte {
	h, m, s := seconds/3600, seconds/60%60, seconds%60
	return append(dst, tens(h), ones(h), ':', tens(m), ones(m), ':', tens(s), ones(s))
}

func floatBits(kind Kind) int {
	if kind == Float {
		return 32
	}
	return 64
}

// AppendFloat appends the shortest digits that read back as the same FLOAT or DOUBLE.
func AppendFloat(dst []byte, f float64, kind Kind) []byte {
	switch {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	}
	small, large := 1e-4, 1e16
	if kind == Float {
		small, large = float64(float32(1e-4)), 1e7
	}
	format := byte('f')
	if size := math.Abs(f); size >= large || (size < small && size != 0) {
		format = 'e'
	}
	return strconv.AppendFloat(dst, f, format, -1, floatBits(kind))
}

// Quote puts a value's text in quotes for an error message, shortening it if it is long.
func Quote(text string) string {
	const limit = 80
	if len(text) <= limit {
		return "'" + text + "'"
	}
	end := limit
	for end > limit-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return "'" + text[:end] + "...'"
}

// TextLength returns the most characters in the text of a number or a time of the type.
func (t Type) TextLength() int {
	switch t.Kind {
	case Float:
		return len("-1.17549435e-38")
	case Double:
		return len("-2.2250738585072014e-308")
	}
	least, _ := t.Range()
	return len(AppendText(nil, t, Value{Int: least}))
}
