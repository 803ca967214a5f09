// Package document encodes the values of JSON and VARIANT as bytes.
//
// A value is a tag and a body. It does not hold its own length, which its container or its vector knows.
//
//	null, false, true   nothing
//	integer             the 0 to 8 low bytes of an int64, the lowest first
//	decimal             a byte for the number of decimals, then all the digits as an integer
//	numeral             any other number, as it was written
//	string              its UTF-8
//	array               elements, where each ends, their count
//	object              members, a byte of each key's hash, where each ends, their count
//
// A member is the length of its key as a varint, the key, and a value. Ends and counts take 1, 2 or 4 bytes, as
// the tag says. They come last so that a document is written in one pass. A number prints as it was written, and
// equal text has equal bytes. Only a Builder makes values, so decoding trusts them.
package document

import (
	"bytes"
	"encoding/binary"
	"iter"
)

// Limits on a document.
const (
	MaxDepth = 100     // arrays and objects inside each other
	MaxSize  = 4 << 20 // encoded bytes, which is enough for any text of 1 MiB
)

// Kind is what a value is.
type Kind uint8

// The kinds.
const (
	Missing Kind = iota // no value at all
	Null
	False
	True
	Integer // fits an int64
	Decimal // has a point, at most 18 digits after any "0", and no exponent
	Numeral // any other number
	String
	Array
	Object
)

// IsNumber reports whether k is one of the three kinds of number.
func (k Kind) IsNumber() bool { return k >= Integer && k <= Numeral }

// IsContainer reports whether k is Array or Object.
func (k Kind) IsContainer() bool { return k >= Array }

// A tag has the kind in its low bits, and above them the logarithm of the width of a container's ends.
const (
	kindBits = 4
	kindMask = 1<<kindBits - 1
)

// Value is an encoded document, or a part of one. The empty Value is Missing.
type Value []byte

// Kind returns what v is.
func (v Value) Kind() Kind {
	if len(v) == 0 {
		return Missing
	}
	return Kind(v[0] & kindMask)
}

// Int returns the value of an Integer.
func (v Value) Int() int64 { return readInt(v[1:]) }

// Decimal returns the value of a Decimal, which is digits / 10^scale.
func (v Value) Decimal() (digits int64, scale int) { return readInt(v[2:]), int(v[1]) }

// Bytes returns the content of a String, or the text of a Numeral.
func (v Value) Bytes() []byte { return v[1:] }

func readInt(low []byte) int64 {
	var word uint64
	if cap(low) >= 8 {
		word = binary.LittleEndian.Uint64(low[:8])
	} else {
		for i, c := range low {
			word |= uint64(c) << (8 * i)
		}
	}
	unused := 64 - 8*uint(len(low))
	return int64(word<<unused) >> unused
}

// table is the end of a container.
type table struct {
	count int
	ends  int // where they start
	shift uint8
}

func (v Value) table() table {
	shift := v[0] >> kindBits
	count := v.word(len(v)-1<<shift, shift)
	return table{count: count, ends: len(v) - (count+1)<<shift, shift: shift}
}

func (v Value) word(at int, shift uint8) int {
	switch shift {
	case 0:
		return int(v[at])
	case 1:
		return int(binary.LittleEndian.Uint16(v[at:]))
	default:
		return int(binary.LittleEndian.Uint32(v[at:]))
	}
}

func (v Value) part(t table, i int) []byte {
	start := 1
	if i > 0 {
		start = v.word(t.ends+(i-1)<<t.shift, t.shift)
	}
	return v[start:v.word(t.ends+i<<t.shift, t.shift)]
}

func splitMember(member []byte) (key []byte, value Value) {
	length, size := uint64(member[0]), 1
	if length >= 0x80 {
		length, size = binary.Uvarint(member)
	}
	end := size + int(length)
	return member[size:end], member[end:]
}

// Len counts the elements of an array or the members of an object. It is 0 for anything else.
func (v Value) Len() int {
	if !v.Kind().IsContainer() {
		return 0
	}
	return v.table().count
}

// Element returns an array's element by its position from 0. It is Missing if v has no such element.
func (v Value) Element(i int) Value {
	if v.Kind() != Array {
		return nil
	}
	if t := v.table(); uint(i) < uint(t.count) {
		return v.part(t, i)
	}
	return nil
}

// Elements yields the elements of an array with their positions, and nothing for any other value.
func (v Value) Elements() iter.Seq2[int, Value] {
	return func(yield func(int, Value) bool) {
		if v.Kind() != Array {
			return
		}
		for t, i := v.table(), 0; i < t.count && yield(i, v.part(t, i)); i++ {
		}
	}
}

// Members yields the keys and values of an object in order, and nothing for any other value.
func (v Value) Members() iter.Seq2[[]byte, Value] {
	return func(yield func([]byte, Value) bool) {
		if v.Kind() != Object {
			return
		}
		for t, i := v.table(), 0; i < t.count && yield(splitMember(v.part(t, i))); i++ {
		}
	}
}

// Key is the name of a member, ready to be looked up.
type Key struct {
	name string
	hash byte
}

// KeyOf returns the Key for a name.
func KeyOf(name string) Key { return Key{name, hashOf(name)} }

// Name is the inverse of KeyOf.
func (k Key) Name() string { return k.name }

// hashOf is stored, so it must not change.
func hashOf[T string | []byte](name T) byte {
	h := uint32(len(name))
	for i := range len(name) {
		h = h*31 + uint32(name[i])
	}
	return byte(h * 0x9e3779b1 >> 24)
}

// Get returns the value of an object's member. It is Missing if v has no such member.
func (v Value) Get(key Key) Value {
	if v.Kind() != Object {
		return nil
	}
	t := v.table()
	hashes := v[t.ends-t.count : t.ends]
	for i := 0; ; i++ {
		skipped := bytes.IndexByte(hashes[i:], key.hash)
		if skipped < 0 {
			return nil
		}
		i += skipped
		if name, value := splitMember(v.part(t, i)); string(name) == key.name {
			return value
		}
	}
}

// fits reports whether v nests no deeper than so many levels.
func (v Value) fits(levels int) bool {
	const leastPerLevel = 2
	if !v.Kind().IsContainer() || len(v) <= leastPerLevel*levels {
		return true
	}
	for _, element := range v.Elements() {
		if !element.fits(levels - 1) {
			return false
		}
	}
	for _, value := range v.Members() {
		if !value.fits(levels - 1) {
			return false
		}
	}
	return levels > 0
}
