package document

import (
	"bytes"
	"math"
	"strconv"

	"tidemark/internal/types/itoa"
)

const maxDecimalDigits = 18

// AppendNumber appends the Value for a number, whose text must be valid JSON.
func AppendNumber(dst, text []byte) []byte {
	digits, sign := text, int64(1)
	if text[0] == '-' {
		digits, sign = text[1:], -1
	}
	if digits[0] == '0' {
		digits = digits[1:]
	}
	var v uint64
	scale, plain := 0, len(digits) <= maxDecimalDigits+1
	for i, c := range digits {
		switch {
		case c-'0' <= 9:
			v = v*10 + uint64(c-'0')
		case c == '.':
			scale = len(digits) - 1 - i
		default:
			plain = false
		}
	}
	switch {
	case !plain || (sign < 0 && v == 0) || v > math.MaxInt64+uint64(1-sign)/2:
		return append(append(dst, byte(Numeral)), text...)
	case scale == 0:
		return AppendInt(dst, int64(v)*sign)
	default:
		return AppendDecimal(dst, int64(v)*sign, scale)
	}
}

func appendDecimalText(dst []byte, digits int64, scale int) []byte {
	if digits < 0 {
		dst, digits = append(dst, '-'), -digits
	}
	unit := uint64(math.Pow10(scale))
	return itoa.AppendPadded(append(itoa.AppendUint(dst, uint64(digits)/unit), '.'), uint64(digits)%unit, scale)
}

// EqualNumbers reports whether two numbers have one value, however they are written.
func EqualNumbers(a, b Value) bool {
	if same := bytes.Equal(a, b); same || (a.Kind() == Integer && b.Kind() == Integer) {
		return same
	}
	var first, second [32]byte
	aDigits, aExponent := scientific(a.AppendText(first[:0]))
	bDigits, bExponent := scientific(b.AppendText(second[:0]))
	return aExponent == bExponent && bytes.Equal(aDigits, bDigits)
}

// scientific turns the text of a number into its sign and significant digits, which it multiplies by 10^exponent.
func scientific(text []byte) (digits []byte, exponent int64) {
	if e := bytes.IndexAny(text, "eE"); e >= 0 {
		exponent, _ = strconv.ParseInt(string(text[e+1:]), 10, 48) // which saturates
		text = text[:e]
	}
	if point := bytes.IndexByte(text, '.'); point >= 0 {
		exponent -= int64(len(text) - point - 1)
		text = append(text[:point], text[point+1:]...)
	}
	negative, trimmed := text[0] == '-', bytes.TrimRight(text, "0")
	if digits = bytes.TrimLeft(trimmed, "-0"); len(digits) == 0 {
		return nil, 0
	}
	if exponent += int64(len(text) - len(trimmed)); negative {
		digits = append(digits, '-')
	}
	return digits, exponent
}
