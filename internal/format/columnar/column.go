package columnar

import (
	"encoding/binary"
	"fmt"
	"math"
	"unicode/utf8"

	"tidemark/internal/format"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// Column is a column of an input, with what its Values need to become those of its Type.
type Column struct {
	format.Field
	// Binary strings need not be UTF-8.
	Binary bool
	// Unsigned says that Ints are the bits of uint64 values.
	Unsigned bool
	// Nanoseconds are rounded to the microseconds of the Type.
	Nanoseconds bool
	// Instant times count from the epoch in UTC, and load as what a clock in the load's zone shows.
	Instant bool
	// Julian days before October 1582 load as the Gregorian days of the same names.
	Julian bool
	// Parts are those of a nested column.
	Parts []Column
}

// Of returns a column of a kind that has no parameters.
func Of(kind types.Kind) Column { return Column{Field: format.Field{Type: types.Of(kind)}} }

// Bytes returns a column of text, or else of any bytes.
func Bytes(text bool) Column {
	column := Of(types.String)
	column.Binary = !text
	return column
}

// Integer returns a column of integers of 8, 16, 32 or 64 bits.
func Integer(bits int, signed bool) Column {
	if bits != 8 && bits != 16 && bits != 32 && bits != 64 {
		return Unsupported(fmt.Sprintf("an integer of %d bits", bits))
	}
	t, _ := types.IntegerOf(bits, !signed)
	return Column{Field: format.Field{Type: t}, Unsigned: bits == 64 && !signed}
}

// Decimal returns a column of decimals.
func Decimal(precision, scale int) Column {
	if precision < 1 || precision > types.MaxPrecision || scale < 0 || scale > precision {
		return Unsupported(fmt.Sprintf("DECIMAL(%d,%d)", precision, scale))
	}
	return Column{Field: format.Field{Type: types.DecimalOf(precision, scale)}}
}

// Timestamp returns a column that counts 10^-digits seconds from 1970, for 0, 3, 6 or 9 digits.
func Timestamp(digits int, instant bool) Column {
	t := types.DateTimeOf(min(digits, types.MaxTimeScale))
	return Column{Field: format.Field{Type: t}, Nanoseconds: digits > types.MaxTimeScale, Instant: instant}
}

// Time is like Timestamp, for times of day and durations.
func Time(digits int) Column {
	column := Timestamp(digits, false)
	column.Type.Kind = types.Time
	return column
}

// Unsupported returns a column that a load must leave out.
func Unsupported(what string) Column {
	column := Of(types.String)
	column.Unreadable = fmt.Errorf("it is %s, which cannot be loaded; leave it out of the table, or of the columns to load", what)
	return column
}

// checkString says why a string cannot be loaded.
func (c *Column) checkString(value []byte) error {
	if len(value) > types.MaxStringLength && c.Type.Kind != types.JSON {
		return types.InvalidText(c.Type, value)
	}
	if !c.Binary && !utf8.Valid(value) {
		return fmt.Errorf("%q is not valid UTF-8", value[:min(len(value), 80)])
	}
	return nil
}

// allSound reports whether checkString passes all the strings that lie between offsets.
func (c *Column) allSound(text []byte, offsets []uint32) bool {
	start, end := offsets[0], offsets[len(offsets)-1]
	if end-start > types.MaxStringLength {
		for i, next := range offsets[1:] {
			if next-offsets[i] > types.MaxStringLength {
				return false
			}
		}
	}
	if c.Binary {
		return true
	}
	if !kernel.ValidUTF8(text[start:end]) {
		return false
	}
	for _, at := range offsets {
		if at < end && !utf8.RuneStart(text[at]) {
			return false
		}
	}
	return true
}

// Microseconds joins seconds and nanoseconds, rounding. What no DATETIME holds stays out of its range.
func Microseconds(seconds, nanoseconds int64) int64 {
	const farOff = 1 << 42
	return min(max(seconds, -farOff), farOff)*1e6 + roundNanoseconds(nanoseconds)
}

func roundNanoseconds(nanoseconds int64) int64 {
	micro, rest := types.FloorDiv(nanoseconds, 1000)
	return micro + (rest+500)/1000
}

// AppendFloats adds little-endian IEEE 754 values of 2, 4 or 8 bytes.
func (v *Values) AppendFloats(data []byte, width int) {
	floats := Extend(&v.Floats, len(data)/width)
	switch width {
	case 2:
		for i := range floats {
			floats[i] = halfFloat(binary.LittleEndian.Uint16(data[2*i:]))
		}
	case 4:
		for i := range floats {
			floats[i] = float64(math.Float32frombits(binary.LittleEndian.Uint32(data[4*i:])))
		}
	default:
		copy(vector.Raw(floats), data)
	}
}

func halfFloat(bits uint16) float64 {
	exponent, fraction := int(bits>>10&31), float64(bits&1023)
	size := math.Ldexp(1024+fraction, exponent-25)
	switch {
	case exponent == 0:
		size = math.Ldexp(fraction, -24)
	case exponent == 31 && fraction == 0:
		size = math.Inf(1)
	case exponent == 31:
		return math.NaN()
	}
	return math.Copysign(size, -float64(bits>>15)+0.5)
}

// AppendIntegers adds little-endian integers of 1, 2, 4 or 8 bytes.
func (v *Values) AppendIntegers(data []byte, width int, signed bool) {
	ints := Extend(&v.Ints, len(data)/width)
	switch width {
	case 1:
		for i := range ints {
			ints[i] = int64(data[i])
		}
	case 2:
		for i := range ints {
			ints[i] = int64(binary.LittleEndian.Uint16(data[2*i:]))
		}
	case 4:
		kernel.Widen(ints, vector.Cast[uint32](data)[:len(ints)], 0)
		if len(ints) > 0 && signed {
			_, greatest := kernel.MinMax(ints)
			signed = greatest > math.MaxInt32 // which most columns are spared
		}
	default:
		copy(vector.Raw(ints), data)
		return
	}
	if sign := int64(1) << (8*width - 1); signed {
		for i, value := range ints {
			ints[i] = value ^ sign - sign
		}
	}
}

// AppendBits adds n booleans from a given bit on, where each byte starts with its least significant.
func (v *Values) AppendBits(data []byte, from, n int) {
	for bit := from; bit < from+n; bit++ {
		v.Ints = append(v.Ints, int64(data[bit>>3]>>(bit&7)&1))
	}
}
