// Package nested encodes ARRAY and MAP values as bytes.
//
// An array is its elements, one after another, and a map is the array of its keys and values in turn.
// Each value has one encoding, and the bytes of two arrays of one type sort as the arrays do: element
// by element, with NULL first, and a prefix before a longer array. The bytes are never stored in a
// table, nor taken from a client, so decoding trusts them.
package nested

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math/bits"
)

// Element is one encoded scalar. Two of one type compare as their bytes do.
type Element []byte

// An element starts with a tag. An integer's is its sign and the number of its bytes, which follow
// with the highest first. A string ends in a zero byte, so its zeros and escapes are escaped.
const (
	nullTag     = 0
	minusOneTag = 0x1f // less one for each byte
	zeroTag     = 0x20 // plus one for each byte
	stringTag   = 0x40
	escape      = 1
	integerSize = 16
)

// AppendNull appends a NULL element.
func AppendNull(dst []byte) []byte { return append(dst, nullTag) }

// AppendInteger appends the element for the two halves of a 128-bit integer.
func AppendInteger(dst []byte, hi int64, lo uint64) []byte {
	sign := uint64(hi >> 63)
	length := bits.Len64(lo ^ sign)
	if high := uint64(hi) ^ sign; high != 0 {
		length = 64 + bits.Len64(high)
	}
	size := (length + 7) / 8
	tag := zeroTag + size
	if hi < 0 {
		tag = minusOneTag - size
	}
	var whole [integerSize]byte
	binary.BigEndian.PutUint64(whole[:], uint64(hi))
	binary.BigEndian.PutUint64(whole[8:], lo)
	return append(append(dst, byte(tag)), whole[integerSize-size:]...)
}

// AppendString appends the element for a string.
func AppendString(dst, text []byte) []byte {
	dst = append(dst, stringTag)
	copied := 0
	for i, c := range text {
		if c <= escape {
			dst, copied = append(append(dst, text[copied:i]...), escape, c+1), i+1
		}
	}
	return append(append(dst, text[copied:]...), 0)
}

// IsNull reports whether e is NULL.
func (e Element) IsNull() bool { return e[0] == nullTag }

// Integer is the inverse of AppendInteger.
func (e Element) Integer() (hi int64, lo uint64) {
	if e[0] < zeroTag {
		hi, lo = -1, ^uint64(0)
	}
	for _, c := range e[1:] {
		hi, lo = hi<<8|int64(lo>>56), lo<<8|uint64(c)
	}
	return hi, lo
}

// Text is the inverse of AppendString. The result may be a part of e.
func (e Element) Text() []byte {
	escaped := e[1 : len(e)-1]
	if bytes.IndexByte(escaped, escape) < 0 {
		return escaped
	}
	text := make([]byte, 0, len(escaped))
	for i := 0; i < len(escaped); i++ {
		c := escaped[i]
		if c == escape {
			i++
			c = escaped[i] - 1
		}
		text = append(text, c)
	}
	return text
}

// cut splits an array that is not empty after its first element.
func cut(array []byte) (first Element, rest []byte) {
	size := 1
	switch tag := int(array[0]); {
	case tag == stringTag:
		size += bytes.IndexByte(array, 0)
	case tag >= zeroTag:
		size += tag - zeroTag
	case tag != nullTag:
		size += minusOneTag - tag
	}
	return array[:size], array[size:]
}

// Elements yields the elements of an array, with their positions from 0.
func Elements(array []byte) iter.Seq2[int, Element] {
	return func(yield func(int, Element) bool) {
		for i, rest := 0, array; len(rest) > 0; i++ {
			var e Element
			if e, rest = cut(rest); !yield(i, e) {
				return
			}
		}
	}
}

// Entries yields the keys and values of a map.
func Entries(entries []byte) iter.Seq2[Element, Element] {
	return func(yield func(key, value Element) bool) {
		for rest := entries; len(rest) > 0; {
			var key, value Element
			key, rest = cut(rest)
			if value, rest = cut(rest); !yield(key, value) {
				return
			}
		}
	}
}

// Len counts the elements of an array.
func Len(array []byte) (n int) {
	for range Elements(array) {
		n++
	}
	return n
}

// AppendMap appends the map of entries whose keys may repeat. Of those with one key it keeps the last.
func AppendMap(dst, entries []byte) []byte {
	if Len(entries) <= 2 {
		return append(dst, entries...)
	}
	remaining := make(map[string]int)
	for key := range Entries(entries) {
		remaining[string(key)]++
	}
	for key, value := range Entries(entries) {
		if remaining[string(key)] > 1 {
			remaining[string(key)]--
		} else {
			dst = append(append(dst, key...), value...)
		}
	}
	return dst
}
