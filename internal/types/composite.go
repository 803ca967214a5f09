package types

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unique"
)

// Limits on nested types and their values.
const (
	MaxNesting     = 9        // levels of ARRAY, MAP and STRUCT
	MaxNestedParts = 1024     // elements, keys, values and fields that one type names, at all levels
	MaxElements    = 1 << 22  // of an ARRAY that a function makes
	MaxNestedBytes = 16 << 20 // of a value that is stored, sorted, grouped, joined or sent, in its encoding
)

// Field is a part of a nested type. Only the parts of a STRUCT have names.
type Field struct {
	Name string
	Type Type
}

// link is one of a type's parts and those after it. Links are interned, so equal types are ==.
type link struct {
	field Field
	next  unique.Handle[link]
	// Of the chain from here on: its links, its parts at all levels, and the levels below the deepest.
	length, parts, depth int
}

// linkAt returns the zero link at the end of a chain.
func linkAt(h unique.Handle[link]) link {
	if h == (unique.Handle[link]{}) {
		return link{}
	}
	return h.Value()
}

// Composite returns the type of a kind that has parts.
func Composite(kind Kind, fields ...Field) Type {
	t := Type{Kind: kind}
	for _, field := range slices.Backward(fields) {
		rest, inner := linkAt(t.parts), linkAt(field.Type.parts)
		t.parts = unique.Make(link{
			field: field, next: t.parts, length: rest.length + 1,
			parts: rest.parts + inner.parts + 1, depth: max(rest.depth, field.Type.Depth()),
		})
	}
	return t
}

// ArrayOf returns ARRAY<element>.
func ArrayOf(element Type) Type { return Composite(Array, Field{Type: element}) }

// MapOf returns MAP<key, value>.
func MapOf(key, value Type) Type { return Composite(Map, Field{Type: key}, Field{Type: value}) }

// StructOf returns STRUCT<fields>. Their names are in lower case.
func StructOf(fields ...Field) Type { return Composite(Struct, fields...) }

// AsPart returns the type that values of type t have within a nested value that is made of them: for any string, STRING.
func (t Type) AsPart() Type {
	if t.Kind.IsString() {
		return Of(String)
	}
	return t
}

// Element returns the type of an ARRAY's elements or of a MAP's values. For others it is that of NULL.
func (t Type) Element() Type {
	switch t.Kind {
	case Array:
		return linkAt(t.parts).field.Type
	case Map:
		return linkAt(linkAt(t.parts).next).field.Type
	default:
		return Type{}
	}
}

// Key returns the type of a MAP's keys. For others it is that of NULL.
func (t Type) Key() Type {
	if t.Kind != Map {
		return Type{}
	}
	return linkAt(t.parts).field.Type
}

// Fields returns a new list of t's parts: the element, the key and the value, or the fields.
func (t Type) Fields() []Field {
	l := linkAt(t.parts)
	fields := make([]Field, l.length)
	for i := range fields {
		fields[i], l = l.field, linkAt(l.next)
	}
	return fields
}

// FindField returns the position of a STRUCT's field, whatever the case of its name, or -1.
func (t Type) FindField(name string) int {
	return slices.IndexFunc(t.Fields(), func(f Field) bool { return strings.EqualFold(f.Name, name) })
}

// Depth returns the levels of ARRAY, MAP and STRUCT in t.
func (t Type) Depth() int {
	if !t.Kind.IsNested() {
		return 0
	}
	return 1 + linkAt(t.parts).depth
}

// IsComparable reports whether values of type t can be compared, grouped and sorted.
func (t Type) IsComparable() bool {
	return t.Kind.IsScalar() || t.Kind == Array && t.Element().IsComparable()
}

// Contains reports whether t, or a part of it at any level, is of a kind.
func (t Type) Contains(kind Kind) bool {
	return t.Kind == kind || slices.ContainsFunc(t.Fields(), func(f Field) bool { return f.Type.Contains(kind) })
}

// Check returns what is wrong with a nested type whose parts are sound.
func (t Type) Check() error {
	switch {
	case !t.Kind.IsNested():
		return nil
	case t.Depth() > MaxNesting:
		return fmt.Errorf("ARRAY, MAP and STRUCT are nested beyond the limit of %d levels", MaxNesting)
	case linkAt(t.parts).parts > MaxNestedParts:
		return fmt.Errorf("a nested type exceeds the limit of %d parts", MaxNestedParts)
	case !t.Key().Kind.IsScalar():
		return fmt.Errorf("the key of a MAP cannot be %s", t.Key())
	}
	named := make(map[string]bool)
	for _, field := range t.Fields() {
		if field.Type.Kind.IsSketch() {
			return fmt.Errorf("%s cannot be a part of an ARRAY, a MAP or a STRUCT", field.Type)
		}
		if t.Kind == Struct && named[field.Name] {
			return fmt.Errorf("a STRUCT has two fields named '%s'", field.Name)
		}
		named[field.Name] = true
	}
	return nil
}

func (t Type) nestedName() string {
	var parts []string
	for _, field := range t.Fields() {
		name := field.Name
		if !isPlainName(name) {
			name = "`" + strings.ReplaceAll(name, "`", "``") + "`"
		}
		if t.Kind == Struct {
			name += ":"
		}
		parts = append(parts, name+field.Type.String())
	}
	return t.Kind.String() + "<" + strings.Join(parts, ",") + ">"
}

func isPlainName(name string) bool {
	for i, c := range name {
		if c != '_' && (c < 'a' || c > 'z') && (i == 0 || c < '0' || c > '9') {
			return false
		}
	}
	return true
}

// storedHead is what is stored of a type ahead of its name as a field, and of its parts.
type storedHead struct {
	Kind             Kind
	Precision, Scale uint8
	Length           int32
	NameBytes, Parts uint32
}

var errStoredType = errors.New("a stored type is malformed")

// MarshalBinary lets gob store t.
func (t Type) MarshalBinary() ([]byte, error) { return appendStored(nil, Field{Type: t}) }

func appendStored(dst []byte, f Field) ([]byte, error) {
	t, parts := f.Type, f.Type.Fields()
	head := storedHead{t.Kind, t.Precision, t.Scale, t.Length, uint32(len(f.Name)), uint32(len(parts))}
	dst, err := binary.Append(dst, binary.LittleEndian, head)
	dst = append(dst, f.Name...)
	for i := 0; i < len(parts) && err == nil; i++ {
		dst, err = appendStored(dst, parts[i])
	}
	return dst, err
}

// UnmarshalBinary is the inverse of MarshalBinary.
func (t *Type) UnmarshalBinary(data []byte) error {
	f, _, err := readStored(data)
	*t = f.Type
	return err
}

func readStored(data []byte) (f Field, rest []byte, err error) {
	var head storedHead
	size, err := binary.Decode(data, binary.LittleEndian, &head)
	if rest = data[size:]; err != nil || int(head.NameBytes)+int(head.Parts) > len(rest) {
		return f, nil, errStoredType
	}
	f.Name, rest = string(rest[:head.NameBytes]), rest[head.NameBytes:]
	parts := make([]Field, head.Parts)
	for i := range parts {
		if parts[i], rest, err = readStored(rest); err != nil {
			return f, nil, err
		}
	}
	f.Type = Composite(head.Kind, parts...)
	f.Type.Precision, f.Type.Scale, f.Type.Length = head.Precision, head.Scale, head.Length
	return f, rest, nil
}
