package types

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"time"
	"unsafe"
)

// Fractions says what text such as 3.9 or 3.0 is to an integer type.
type Fractions uint8

// The rules for fractions.
const (
	RefuseFractions Fractions = iota // a strict cast
	ZeroFractions                    // a strict load: 3.0 is 3, and 3.9 is refused
	DropFractions                    // a lenient cast or load: 3.9 is 3
)

// ParseOptions steer the reading of text. The zero value is strict and in UTC.
type ParseOptions struct {
	Fractions Fractions
	Zone      *time.Location // to which a date and time that names its own zone is converted
	// Within a nested value, NullElements makes an element that does not convert NULL, and AnyLength
	// lets a string be longer than its type.
	NullElements, AnyLength bool
}

// Parse reads text as a value of type t, checking its range or length.
func Parse(t Type, text []byte, options ParseOptions) (Value, error) {
	var v Value
	ok := false
	switch {
	case t.Class() == Integral:
		parser := NewParser(t, options)
		v.Int, ok = parser.Int128(text)
	case t.Class() == Floating:
		v.Float, ok = ParseFloat(text, t.Kind)
	case t.Kind.IsString():
		v.Bytes, ok = string(text), len(text) <= int(t.Length)
	case t.Kind.IsDocument():
		encoded, err := NewDocumentMaker(t, options).FromText(nil, text)
		return Value{Null: err == nil && len(encoded) == 0, Bytes: string(encoded)}, err
	case t.Kind.IsNested():
		var encoded []byte
		encoded, ok = NewNestedParser(t, options).Append(nil, text)
		v.Bytes = string(encoded)
	}
	if !ok {
		return Value{}, InvalidText(t, text)
	}
	return v, nil
}

// InvalidText returns the error for text that is no value of type t.
func InvalidText(t Type, text []byte) error {
	if t.Kind.IsString() {
		return fmt.Errorf("%s is too long for %s: it has %d bytes", Quote(string(text)), t, len(text))
	}
	return fmt.Errorf("%s is not a valid %s", Quote(string(text)), t)
}

// Parser reads many values of one Integral type without allocating.
type Parser struct {
	typ             Type
	options         ParseOptions
	least, greatest Int128
	low, high       int64 // the range, clamped to 64 bits
}

// NewParser returns a parser for the Integral type t.
func NewParser(t Type, options ParseOptions) Parser {
	p := Parser{typ: t, options: options, low: math.MinInt64, high: math.MaxInt64}
	p.least, p.greatest = t.Range()
	if high, ok := p.greatest.Int64(); ok {
		p.low, p.high = int64(p.least.Lo), high
	}
	return p
}

// Int64 reads text, and reports whether it is a value of the type that also fits 64 bits.
// It is the fast way: for a type with a wider range, try Int128 after it fails.
func (p *Parser) Int64(text []byte) (int64, bool) {
	var v int64
	var ok bool
	switch p.typ.Kind {
	case Boolean:
		return parseBoolean(text)
	case Date:
		return ParseDate(text, p.options.Zone)
	case DateTime:
		return ParseDateTime(text, int(p.typ.Scale), p.options.Zone)
	case Time:
		v, ok = parseTime(text, int(p.typ.Scale))
		return v, ok && v >= p.low && v <= p.high
	case Decimal:
		v, ok = parseShortDecimal(text, int(p.typ.Scale))
	default:
		v, ok = parseShortInteger(text)
	}
	if ok {
		return v, v >= p.low && v <= p.high
	}
	wide, ok := p.number(text)
	v, fits := wide.Int64()
	return v, ok && fits
}

// Int128 reads text, and reports whether it is a value of the type.
func (p *Parser) Int128(text []byte) (Int128, bool) {
	v, ok := p.Int64(text)
	if ok || (p.typ.Kind != LargeInt && p.typ.Kind != Decimal) {
		return Int128From(v), ok
	}
	return p.number(text)
}

func (p *Parser) number(text []byte) (v Int128, ok bool) {
	if p.typ.Kind == Decimal {
		v, ok = ParseDecimal(text, int(p.typ.Scale))
	} else {
		v, ok = ParseInteger(text, p.options.Fractions)
	}
	return v, ok && !v.Less(p.least) && !p.greatest.Less(v)
}

func parseBoolean(text []byte) (int64, bool) {
	text = trimSpace(text)
	var lower [len("false")]byte
	if len(text) > len(lower) {
		return 0, false
	}
	for i, c := range text {
		if c-'A' < 26 {
			c += 'a' - 'A'
		}
		lower[i] = c
	}
	switch string(lower[:len(text)]) {
	case "1", "t", "true", "yes", "on":
		return 1, true
	case "0", "f", "false", "no", "off":
		return 0, true
	}
	return 0, false
}

// cutMinus removes a leading minus, and returns -1 if there was one, else 1.
func cutMinus(text []byte) ([]byte, int64) {
	if len(text) > 0 && text[0] == '-' {
		return text[1:], -1
	}
	return text, 1
}

// parseShortInteger reads the common shape: perhaps a minus, then at most 19 digits.
func parseShortInteger(text []byte) (int64, bool) {
	text, sign := cutMinus(text)
	if uint(len(text)-1) > MaxPow10 {
		return 0, false
	}
	var v uint64
	for _, c := range text {
		if c -= '0'; c > 9 {
			return 0, false
		}
		v = v*10 + uint64(c)
	}
	return int64(v) * sign, v <= math.MaxInt64
}

// parseShortDigits reads the common shape: at most 18 characters, digits with perhaps a point.
func parseShortDigits(text []byte) (v int64, decimals int, ok bool) {
	if uint(len(text)-1) >= MaxPow10 {
		return 0, 0, false
	}
	point := -1
	for i, c := range text {
		if c-'0' <= 9 {
			v = v*10 + int64(c-'0')
			continue
		}
		if c != '.' || point >= 0 || len(text) == 1 {
			return 0, 0, false
		}
		point, decimals = i, len(text)-1-i
	}
	return v, decimals, true
}

// parseShortDecimal reads short text that needs no rounding.
func parseShortDecimal(text []byte, scale int) (int64, bool) {
	text, sign := cutMinus(text)
	v, decimals, ok := parseShortDigits(text)
	missing := scale - decimals
	if !ok || missing < 0 || len(text)+missing > MaxPow10 {
		return 0, false
	}
	return v * Pow10(missing) * sign, true
}

// numeral is the text of a number in its parts.
type numeral struct {
	negative        bool
	whole, fraction []byte
	hasPoint        bool
	hasExponent     bool
	exponent        int
}

func splitNumeral(text []byte) (n numeral, ok bool) {
	s := scanner(trimSpace(text))
	n.negative = s.sign()
	n.whole = s.digits()
	if n.hasPoint = s.skip('.'); n.hasPoint {
		n.fraction = s.digits()
	}
	ok = len(n.whole)+len(n.fraction) > 0
	if n.hasExponent = s.skip('e') || s.skip('E'); n.hasExponent {
		negative := s.sign()
		digits := s.digits()
		ok = ok && len(digits) > 0
		for _, c := range digits {
			n.exponent = min(n.exponent*10+int(c-'0'), math.MaxInt32)
		}
		if negative {
			n.exponent = -n.exponent
		}
	}
	return n, ok && len(s) == 0
}

// digit returns the i-th digit, counting the whole part and then the fraction.
func (n *numeral) digit(i int) uint64 {
	switch {
	case i < 0 || i >= len(n.whole)+len(n.fraction):
		return 0
	case i < len(n.whole):
		return uint64(n.whole[i] - '0')
	default:
		return uint64(n.fraction[i-len(n.whole)] - '0')
	}
}

// leading returns the number that the first count digits spell, plus carry.
func (n *numeral) leading(count int, carry uint64) (Int128, bool) {
	var m uint128
	// So many zeros past the digits overflow anything but zero.
	for i := range min(count, len(n.whole)+len(n.fraction)+MaxPrecision+1) {
		shifted, fits := m.mul(uint128{lo: 10})
		var ok bool
		if m, ok = shifted.add(uint128{lo: n.digit(i)}); !ok || !fits {
			return Int128{}, false
		}
	}
	m, ok := m.add(uint128{lo: carry})
	v, fits := m.signed(n.negative)
	return v, ok && fits
}

// ParseInteger reads an integer of up to 128 bits.
func ParseInteger(text []byte, fractions Fractions) (Int128, bool) {
	n, ok := splitNumeral(text)
	refused := (fractions == RefuseFractions && n.hasPoint) ||
		(fractions == ZeroFractions && len(bytes.TrimLeft(n.fraction, "0")) > 0)
	if !ok || n.hasExponent || refused {
		return Int128{}, false
	}
	return n.leading(len(n.whole), 0)
}

// ParseDecimal reads a number, perhaps with an exponent, as a count of 10^-scale, rounded half
// away from zero. It checks no precision.
func ParseDecimal(text []byte, scale int) (Int128, bool) {
	n, ok := splitNumeral(text)
	if !ok {
		return Int128{}, false
	}
	kept := len(n.whole) + n.exponent + scale
	return n.leading(kept, n.digit(kept)/5)
}

// ParseFloat reads a FLOAT or DOUBLE. A finite number beyond the kind's range fails.
func ParseFloat(text []byte, kind Kind) (float64, bool) {
	digits, sign := cutMinus(text)
	// One division of two exact floats is correctly rounded.
	if v, decimals, ok := parseShortDigits(digits); ok && v <= 1<<53 && kind == Double {
		return float64(v) / float64(Pow10(decimals)) * float64(sign), true
	}
	text = trimSpace(text)
	if _, ok := splitNumeral(text); !ok {
		return parseSpecialFloat(text)
	}
	f, err := strconv.ParseFloat(unsafe.String(unsafe.SliceData(text), len(text)), floatBits(kind))
	return f, err == nil
}

func parseSpecialFloat(text []byte) (float64, bool) {
	s := scanner(text)
	negative := s.sign()
	switch {
	case bytes.EqualFold(s, []byte("nan")):
		return math.NaN(), true
	case !bytes.EqualFold(s, []byte("inf")) && !bytes.EqualFold(s, []byte("infinity")):
		return 0, false
	case negative:
		return math.Inf(-1), true
	default:
		return math.Inf(1), true
	}
}

func trimSpace(text []byte) []byte {
	isSpace := func(c byte) bool { return c == ' ' || c-'\t' <= '\r'-'\t' }
	for len(text) > 0 && isSpace(text[0]) {
		text = text[1:]
	}
	for len(text) > 0 && isSpace(text[len(text)-1]) {
		text = text[:len(text)-1]
	}
	return text
}

// scanner is the text that is still to be read.
type scanner []byte

func (s *scanner) skip(c byte) bool {
	if len(*s) == 0 || (*s)[0] != c {
		return false
	}
	*s = (*s)[1:]
	return true
}

func (s *scanner) sign() (negative bool) { return !s.skip('+') && s.skip('-') }

// digitsAhead returns the length of the run of digits that comes next.
func (s *scanner) digitsAhead() int {
	n := 0
	for n < len(*s) && (*s)[n]-'0' <= 9 {
		n++
	}
	return n
}

func (s *scanner) digits() []byte {
	run := (*s)[:s.digitsAhead()]
	*s = (*s)[len(run):]
	return run
}

// number reads up to limit digits.
func (s *scanner) number(limit int) (v, digits int) {
	for ; digits < min(limit, len(*s)) && (*s)[digits]-'0' <= 9; digits++ {
		v = v*10 + int((*s)[digits]-'0')
	}
	*s = (*s)[digits:]
	return v, digits
}
