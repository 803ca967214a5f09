package types

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"tidemark/internal/types/nested"
)

// Domain narrows the values that a column of some type takes. The zero value takes them all.
type Domain struct {
	// Unsigned refuses negative numbers.
	Unsigned bool
	// Bits, if not 0, is the width that an integer must fit. It is at most 64.
	Bits uint8
	// Characters, if not 0, is the greatest length of a string in UTF-8 characters.
	Characters int32
	// Parts is for a nested type that has unsigned integers in it. It has a byte for each scalar that the type
	// names, in order: the Bits of an unsigned one, and else 0.
	Parts string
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
	case d.Parts != "":
		return d.PartChecker(t)([]byte(v.Bytes))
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

// scalarsIn counts those that a type names.
func scalarsIn(t Type) (count int) {
	if !t.Kind.IsNested() {
		return 1
	}
	for _, field := range t.Fields() {
		count += scalarsIn(field.Type)
	}
	return count
}

// NestedDomain returns the domain of a nested type whose parts have the given ones.
func NestedDomain(t Type, parts []Domain) Domain {
	var all string
	for i, field := range t.Fields() {
		switch part := parts[i]; {
		case part.Parts != "":
			all += part.Parts
		case part.Unsigned:
			all += string(rune(part.Bits))
		default:
			all += strings.Repeat("\x00", scalarsIn(field.Type))
		}
	}
	return domainOfParts(all)
}

func domainOfParts(parts string) Domain {
	if strings.Trim(parts, "\x00") == "" {
		return Domain{}
	}
	return Domain{Parts: parts}
}

// Split is the inverse of NestedDomain.
func (d Domain) Split(t Type) []Domain {
	fields, rest := t.Fields(), d.Parts
	parts := make([]Domain, len(fields))
	for i := 0; i < len(fields) && rest != ""; i++ {
		own := rest[:scalarsIn(fields[i].Type)]
		if rest = rest[len(own):]; fields[i].Type.Kind.IsNested() {
			parts[i] = domainOfParts(own)
		} else {
			parts[i] = Domain{Unsigned: own[0] != 0, Bits: own[0]}
		}
	}
	return parts
}

// PartChecker returns Check for encoded values of a nested type.
func (d Domain) PartChecker(t Type) func(encoded []byte) error {
	fields := t.Fields()
	checks := make([]func(nested.Element) error, len(fields))
	for i, part := range d.Split(t) {
		if t := fields[i].Type; part.Parts != "" {
			inner := part.PartChecker(t)
			checks[i] = func(e nested.Element) error { return inner(e.Text()) }
		} else if part.Unsigned {
			checks[i] = func(e nested.Element) error { return part.Check(t, Value{Int: IntegralElement(e)}) }
		}
	}
	return func(encoded []byte) error {
		for i, e := range nested.Elements(encoded) {
			if check := checks[i%len(checks)]; check != nil && !e.IsNull() {
				if err := check(e); err != nil {
					return err
				}
			}
		}
		return nil
	}
}
