// Package spelling reads numbers and dates as people write them, and writes them as a load takes them.
// It never chooses between two readings of one text: the caller says which it wants.
package spelling

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf8"
)

// The decimal marks.
const (
	Point = '.'
	Comma = ','
)

// maxSpelledOut is the most digits of a whole number that loses its exponent. A spreadsheet rounds longer ones when it
// gives them one, so those must not pass for integers.
const maxSpelledOut = 11

// Number is what a number's spelling shows beside its value.
type Number struct {
	// Whole and Fraction count the digits before and after the mark. Exponent is the power of ten.
	Whole, Fraction, Exponent int
	HasExponent               bool
	// Code is set if the text is more likely one: 007, +4930, 12E3 or 1. for "first".
	Code bool
	// Doubtful is set if it may be one: (12), 12-, 555 123 or 10.100.200.
	Doubtful bool
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func countDigits(text []byte) (n int) {
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return n
}

// AllDigits reports whether text holds nothing else. It is meant for long text.
func AllDigits(text []byte) bool {
	const each = 0x0101010101010101
	for ; len(text) >= 8; text = text[8:] {
		if v := binary.LittleEndian.Uint64(text) ^ '0'*each; (v|(v+6*each))&(0xf0*each) != 0 {
			return false
		}
	}
	return countDigits(text) == len(text)
}

// IsPlainNumber reports whether text is digits, perhaps after a minus and around a point, and whether it has that.
func IsPlainNumber(text []byte) (plain, hasPoint bool) {
	if len(text) > 0 && text[0] == '-' {
		text = text[1:]
	}
	whole := countDigits(text)
	if whole == 0 || whole == len(text) {
		return whole > 0, false
	}
	fraction := text[whole+1:]
	return text[whole] == Point && len(fraction) > 0 && countDigits(fraction) == len(fraction), true
}

// AppendNumber reads text that has a decimal mark, and appends it with a point and no grouping.
func AppendNumber(dst, text []byte, mark byte) (_ []byte, n Number, ok bool) {
	n.Code = len(text) > 0 && text[0] == '+'
	text, negative, doubtful := cutSign(text)
	if n.Doubtful = doubtful; negative {
		dst = append(dst, '-')
	}
	start := len(dst)
	dst, text, grouping := appendWhole(dst, text, mark)
	n.Whole = len(dst) - start
	hasMark := len(text) > 0 && text[0] == mark
	if hasMark {
		n.Fraction = countDigits(text[1:])
		dst, text = append(append(dst, Point), text[1:1+n.Fraction]...), text[1+n.Fraction:]
	}
	padded := n.Whole > 1 && dst[start] == '0'
	unlikeAmount := grouping == ' ' || (grouping == Point && n.Whole > 6)
	n.Code = n.Code || padded || (hasMark && n.Fraction == 0)
	n.Doubtful = n.Doubtful || (!hasMark && unlikeAmount)
	if len(text) > 1 && text[0]|0x20 == 'e' {
		n.Exponent, n.HasExponent = exponent(text[1:])
		n.Code = n.Code || (!hasMark && isDigit(text[1]))
		if !n.HasExponent || n.Whole+n.Fraction == 0 {
			return dst, n, false
		}
		fraction := bytes.TrimRight(dst[len(dst)-n.Fraction:], "0")
		if n.Exponent < len(fraction) || n.Whole == 0 || n.Whole+n.Exponent > maxSpelledOut {
			return append(dst, text...), n, true
		}
		dst = append(dst[:start+n.Whole], fraction...)
		dst = append(dst, strings.Repeat("0", n.Exponent-len(fraction))...)
		return dst, Number{Whole: len(dst) - start, Code: n.Code}, true
	}
	return dst, n, len(text) == 0 && n.Whole+n.Fraction > 0
}

func cutSign(text []byte) (rest []byte, negative, doubtful bool) {
	const minusSign = "\u2212"
	switch last := len(text) - 1; {
	case last < 1:
		return text, false, false
	case text[0] == '-':
		return text[1:], true, false
	case text[0] == '+':
		return text[1:], false, false
	case bytes.HasPrefix(text, []byte(minusSign)):
		return text[len(minusSign):], true, false
	case text[0] == '(' && text[last] == ')':
		return text[1:last], true, true
	case text[last] == '-':
		return text[:last], true, true
	}
	return text, false, false
}

// appendWhole takes digits, which one character may group in threes.
func appendWhole(dst, text []byte, mark byte) (_, rest []byte, grouping rune) {
	lead := countDigits(text)
	if dst, rest = append(dst, text[:lead]...), text[lead:]; lead == 0 || lead > 3 || text[0] == '0' {
		return dst, rest, 0
	}
	for {
		r, size := utf8.DecodeRune(rest)
		if !groups(r) || r == rune(mark) || (grouping != 0 && r != grouping) || countDigits(rest[size:]) != 3 {
			return dst, rest, grouping
		}
		dst, rest, grouping = append(dst, rest[size:size+3]...), rest[size+3:], r
	}
}

func groups(r rune) bool {
	switch r {
	case Point, Comma, ' ', '\u00a0', '\u202f', '\u2009', '\'', '\u2019':
		return true
	}
	return false
}

func exponent(text []byte) (power int, ok bool) {
	sign := 1
	if text[0] == '-' {
		sign = -1
	}
	if text[0] == '-' || text[0] == '+' {
		text = text[1:]
	}
	if len(text) == 0 || len(text) > 3 || countDigits(text) != len(text) {
		return 0, false
	}
	return sign * value(text), true
}

func value(digits []byte) (n int) {
	for _, c := range digits {
		n = n*10 + int(c-'0')
	}
	return n
}
