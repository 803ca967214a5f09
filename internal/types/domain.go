package types

import (
	"fmt"
	"unicode/utf8"
)

// Domain narrows the values that a column of some type takes. The zero value takes them all.
type Domain struct {
	// Unsigned refuses negative numbers.
	Unsigned bool
	// Bits, if not 0, is the width that an integer must fit. It is at most 64.
	Bits uint8
	// Characters, if not 0, is the greatest length of a string in UTF-8 characters.
	Characters int32
}

// IntegerOf returns the narrowest type that holds the integers of a width, and the domain that
// leaves just those. A width over 64 bits must be 128, and signed.
func IntegerOf(bits int, unsigned bool) (Type, Domain) {
	kind, width := TinyInt, 8
	for width < bits || width == bits && unsigned {
		kind, width = kind+1, 2*width
	}
	if width == bits {
		return Of(kind), Domain{}
	}
	return Of(kind), Domain{Unsigned: unsigned, Bits: uint8(bits)}
}

// IntegerBits returns the width of the integers that the domain leaves of an integer type.
func (d Domain) IntegerBits(t Type) int {
	if d.Bits != 0 {
		return int(d.Bits)
	}
	return 8 << (t.Kind - TinyInt)
}

// Range returns the least and the greatest value that the domain leaves of an Integral type.
func (d Domain) Range(t Type) (least, greatest Int128) {
	least, greatest = t.Range()
	switch {
	case d.Bits != 0 && d.Unsigned:
		return Int128{}, Int128{Lo: ^uint64(0) >> (64 - d.Bits)}
	case d.Bits != 0:
		return Int128From(-1 << (d.Bits - 1)), Int128From(1<<(d.Bits-1) - 1)
	case d.Unsigned:
		return Int128{}, greatest
	}
	return least, greatest
}

// Check refuses a value of type t that is outside the domain.
func (d Domain) Check(t Type, v Value) error {
	switch {
	case v.Null || d == Domain{}:
	case d.Characters != 0:
		if length := utf8.RuneCountInString(v.Bytes); length > int(d.Characters) {
			return fmt.Errorf("%s is too long: it has %d characters, and %d fit", Quote(v.Bytes), length, d.Characters)
		}
	default:
		if least, greatest := d.Range(t); v.Int.Less(least) || greatest.Less(v.Int) {
			return fmt.Errorf("%s is out of range: expected %s to %s",
				AppendText(nil, t, v), AppendText(nil, t, Value{Int: least}), AppendText(nil, t, Value{Int: greatest}))
		}
	}
	return nil
}
