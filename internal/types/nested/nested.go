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
	"slices"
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

// MaxIntegerSize is the room that AppendInteger needs.
const MaxIntegerSize = 1 + integerSize

// AppendNull appends a NULL element.
func AppendNull(dst []byte) []byte { return append(dst, nullTag) }

// AppendInteger appends the element for the two halves of a 128-bit integer.
func AppendInteger(dst []byte, hi int64, lo uint64) []byte {
	// The tags of the two signs mirror each other, as their bits do.
	sign, at := uint64(hi>>63), len(dst)
	dst = slices.Grow(dst, MaxIntegerSize)[:at+MaxIntegerSize]
	size := (bits.Len64(lo^sign) + 7) >> 3
	if high := uint64(hi) ^ sign; high == 0 {
		binary.BigEndian.PutUint64(dst[at+1:], lo<<(-8*size&63))
	} else {
		size = 8 + (bits.Len64(high)+7)>>3
		binary.BigEndian.PutUint64(dst[at+1:], uint64(hi)<<(-8*size&63))
		binary.BigEndian.PutUint64(dst[at+size-7:], lo)
	}
	dst[at] = zeroTag + (byte(size) ^ byte(sign))
	return dst[:at+1+size]
}

// AppendString appends the element for a string.
func AppendString(dst, text []byte) []byte {
	dst = slices.Grow(dst, len(text)+2)
	room := dst[len(dst):][:len(text)+2]
	room[0], room[len(text)+1] = stringTag, 0
	for i, c := range text {
		if room[i+1] = c; c <= escape {
			return appendEscaped(dst[:len(dst)+1+i], text[i:])
		}
	}
	return dst[:len(dst)+len(room)]
}

func appendEscaped(dst, text []byte) []byte {
	for _, c := range text {
		if c <= escape {
			dst, c = append(dst, escape), c+1
		}
		dst = append(dst, c)
	}
	return append(dst, 0)
}

// IsNull reports whether e is NULL.
func (e Element) IsNull() bool { return e[0] == nullTag }

// Integer is the inverse of AppendInteger.
func (e Element) Integer() (hi int64, lo uint64) {
	hi = (int64(e[0]) - zeroTag) >> 63
	lo = uint64(hi)
	if size := uint(len(e) - 1); size <= 8 && cap(e) > 8 {
		return hi, (binary.BigEndian.Uint64(e[1:9])^lo)>>(64-8*size) ^ lo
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

// sizes holds the size of an element by its tag, and 0 for a string.
var sizes = func() (sizes [256]uint8) {
	sizes[nullTag] = 1
	for size := range uint8(integerSize + 1) {
		sizes[zeroTag+size], sizes[minusOneTag-size] = 1+size, 1+size
	}
	return sizes
}()

// cut splits an array that is not empty after its first element.
func cut(array []byte) (first Element, rest []byte) {
	size := int(sizes[array[0]])
	if size == 0 {
		size = 1 + bytes.IndexByte(array, 0)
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
	if hasFewDistinctKeys(entries) {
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

func hasFewDistinctKeys(entries []byte) bool {
	earlier := make([]Element, 0, 8)
	for key := range Entries(entries) {
		if len(earlier) == cap(earlier) || slices.ContainsFunc(earlier, func(e Element) bool { return bytes.Equal(e, key) }) {
			return false
		}
		earlier = append(earlier, key)
	}
	return true
}
