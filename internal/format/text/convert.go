package text

import (
	"encoding/binary"
	"math"
	"time"

	"tidemark/internal/format"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// Span is the place of a field in some text.
type Span struct{ Start, End uint32 }

// Syntax is what a Converter asks of a format about the unusual fields.
type Syntax interface {
	// IsNull reports whether a field stands for NULL, in a string column or in another. Only an empty
	// field or \N may.
	IsNull(s Span, inString bool) bool
	// Reject takes a row out of the batch, since its field is no value of a column's type. The reason may be nil.
	Reject(row, column int, value []byte, reason error)
}

// Converter turns columns of fields into vectors. It serves one goroutine.
type Converter struct {
	Syntax  Syntax
	Request *format.Request
	// EmptyMayBeNull says whether Syntax must be asked about each empty string.
	EmptyMayBeNull bool

	text       []byte
	column     int
	dictionary dictionary
	encoders   []*encoder // by column
	// String k lies between the bounds at evens[k] and after it.
	bounds, evens, unusual []uint32
}

// Convert fills dst with one of the request's columns. The text has Padding in its capacity, or one byte less.
func (c *Converter) Convert(dst *vector.Vector, column int, text []byte, spans []Span) {
	c.text, c.column = text[:len(text)+Padding-1], column
	switch t := c.Request.Columns[column].Type; {
	case !t.Kind.IsScalar():
		c.encoded(dst, spans, t)
	case t.Class() == types.Integral:
		c.integrals(dst, spans, t)
	case t.Class() == types.Floating:
		c.floats(dst, spans, t.Kind)
	default:
		c.strings(dst, spans, uint32(t.Length))
	}
	c.text = nil
}

// refuse makes NULL of a field that is no value of its type, and rejects the row unless that will do.
func (c *Converter) refuse(dst *vector.Vector, row int, s Span) {
	setNull(dst, row)
	if !c.Request.Lenient || c.Request.Columns[c.column].Type.Kind.IsString() {
		c.Syntax.Reject(row, c.column, c.value(s), nil)
	}
}

func (c *Converter) value(s Span) []byte { return c.text[s.Start:s.End] }

// takeNull makes a row of a column that is not a string NULL, if its field stands for that.
func (c *Converter) takeNull(dst *vector.Vector, row int, s Span) bool {
	if s.End-s.Start > 2 || !c.Syntax.IsNull(s, false) {
		return false
	}
	setNull(dst, row)
	return true
}

func setNull(dst *vector.Vector, row int) {
	if dst.Nulls == nil {
		dst.OwnNulls()
	}
	dst.Nulls.Set(row)
}

func (c *Converter) integrals(dst *vector.Vector, spans []Span, t types.Type) {
	parser := types.NewParser(t, c.Request.Options)
	usual := newUsualForm(t, c.Request.Options.Zone)
	text, values := c.text, dst.ResetInt64s(len(spans))
	for row := 0; row < len(spans); row++ {
		row += usual.read(values[row:], text, spans[row:])
		if row == len(spans) {
			break
		}
		if c.takeNull(dst, row, spans[row]) {
			values[row] = 0
			continue
		}
		var ok bool
		if values[row], ok = parser.Int64(c.value(spans[row])); ok {
			continue
		}
		if _, ok = parser.Int128(c.value(spans[row])); ok {
			c.wides(dst, spans, &parser)
			return
		}
		values[row] = 0
		c.refuse(dst, row, spans[row])
	}
	dst.FitBounds()
}

// wides converts a column in which some field does not fit 64 bits.
func (c *Converter) wides(dst *vector.Vector, spans []Span, parser *types.Parser) {
	values := dst.ResetWides(len(spans))
	for row, s := range spans {
		var ok bool
		if c.takeNull(dst, row, s) {
			values[row] = types.Int128{}
		} else if values[row], ok = parser.Int128(c.value(s)); !ok {
			values[row] = types.Int128{}
			c.refuse(dst, row, s)
		}
	}
}

func (c *Converter) floats(dst *vector.Vector, spans []Span, kind types.Kind) {
	values := dst.ResetFloats(len(spans))
	for row, s := range spans {
		var ok bool
		if c.takeNull(dst, row, s) {
			values[row] = 0
		} else if values[row], ok = types.ParseFloat(c.value(s), kind); !ok {
			values[row] = 0
			c.refuse(dst, row, s)
		}
	}
}

// usualForm reads the way in which a type's values are nearly always written, in a loop of its own.
// It leaves every other field, good or bad, to the type's parser.
type usualForm struct {
	typ      types.Type
	greatest uint64 // of a number's magnitude
	zone     *time.Location
}

func newUsualForm(t types.Type, zone *time.Location) usualForm {
	_, wide := t.Range()
	greatest, fits := wide.Int64()
	if !fits {
		greatest = math.MaxInt64
	}
	return usualForm{typ: t, greatest: uint64(greatest), zone: zone}
}

// read converts fields up to the first that is not in the usual form, and returns how many.
func (u usualForm) read(dst []int64, text []byte, spans []Span) int {
	switch scale := uint32(u.typ.Scale); {
	case u.typ.Kind.IsDate():
		return u.readDates(dst, text, spans)
	case u.typ.Kind.IsNumeric() && scale == 0:
		return readIntegers(dst, text, spans, u.greatest)
	case u.typ.Kind == types.Decimal && scale <= wordBytes:
		return readDecimals(dst, text, spans, u.greatest, scale)
	default:
		return 0
	}
}

func (u usualForm) readDates(dst []int64, text []byte, spans []Span) int {
	for row, s := range spans {
		var ok bool
		if u.typ.Kind == types.Date {
			dst[row], ok = types.ParseDate(text[s.Start:s.End], u.zone)
		} else {
			dst[row], ok = types.ParseDateTime(text[s.Start:s.End], int(u.typ.Scale), u.zone)
		}
		if !ok {
			return row
		}
	}
	return len(spans)
}

const (
	wordBytes = 8
	maxDigits = 19 // any that many fit a uint64
	eachByte  = 0x0101010101010101
)

func loadWord(text []byte, at uint32) uint64 {
	return binary.LittleEndian.Uint64(text[at : int(at)+wordBytes])
}

// loadDigits returns 1 to 8 characters as digit values, a byte each, after as many zeros as fill a word.
func loadDigits(text []byte, at, count uint32) uint64 {
	return (loadWord(text, at) ^ '0'*eachByte) << ((wordBytes - count) * 8 & 63)
}

// nonDigits is zero if every byte of digits is at most 9.
func nonDigits(digits uint64) uint64 { return (digits | (digits + 6*eachByte)) & (0xf0 * eachByte) }

// NonDigits has its lowest bit in the first byte of eight characters that is no digit.
func NonDigits(characters uint64) uint64 { return nonDigits(characters ^ '0'*eachByte) }

// digitsValue joins neighbouring digits into pairs, then fours, then all eight.
func digitsValue(digits uint64) uint64 {
	digits = digits * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	digits = digits * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return digits * (10000<<32 + 1) >> 32
}

// minusAt returns 1 if a minus sign is at the position, and otherwise 0.
func minusAt(text []byte, at uint32) uint32 { return (uint32(text[at]^'-') - 1) >> 31 }

func withSign(magnitude uint64, minus uint32) int64 {
	return (int64(magnitude) ^ -int64(minus)) + int64(minus)
}

// readIntegers reads perhaps a minus, and up to maxDigits digits.
func readIntegers(dst []int64, text []byte, spans []Span, greatest uint64) int {
	dst = dst[:len(spans)]
	for row, s := range spans {
		minus := minusAt(text, s.Start)
		start := s.Start + minus
		var bad, value uint64
		switch count := s.End - start; {
		case count-1 < wordBytes:
			digits := loadDigits(text, start, count)
			bad, value = nonDigits(digits), digitsValue(digits)
		case count-1 < maxDigits:
			value, bad = readLongDigits(text, start, s.End)
		default:
			return row
		}
		if bad != 0 || value > greatest {
			return row
		}
		dst[row] = withSign(value, minus)
	}
	return len(spans)
}

// readLongDigits reads more than a word of digits: what is left over first, and then whole words.
func readLongDigits(text []byte, start, end uint32) (value, bad uint64) {
	for count := (end-start-1)%wordBytes + 1; start < end; start, count = start+count, wordBytes {
		digits := loadDigits(text, start, count)
		value, bad = value*1e8+digitsValue(digits), bad|nonDigits(digits)
	}
	return value, bad
}

// readDecimals reads perhaps a minus, up to 8 digits, a point, and exactly scale digits.
func readDecimals(dst []int64, text []byte, spans []Span, greatest uint64, scale uint32) int {
	dst = dst[:len(spans)]
	unit := uint64(types.Pow10(int(scale)))
	for row, s := range spans {
		minus := minusAt(text, s.Start)
		start, point := s.Start+minus, s.End-scale-1
		count := point - start
		if count-1 >= wordBytes || text[point] != '.' {
			return row
		}
		whole, fraction := loadDigits(text, start, count), loadDigits(text, point+1, scale)
		value := digitsValue(whole)*unit + digitsValue(fraction)
		if nonDigits(whole)|nonDigits(fraction) != 0 || value > greatest {
			return row
		}
		dst[row] = withSign(value, minus)
	}
	return len(spans)
}
