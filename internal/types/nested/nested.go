// Package nested encodes ARRAY, MAP and STRUCT values as bytes.
//
// An array is its elements, one after another. A map is the array of its keys and values in turn, and
// a struct that of all its fields. A nested value within another is an element as a string is: that
// of its own encoding. So a value is encoded, and an element skipped, without knowing its type.
//
// Each value has one encoding, and the bytes of two arrays of one type sort as the arrays do: element
// by element, with NULL first, and a prefix before a longer array. The bytes are never taken from a
// client, so decoding trusts them.
package nested

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"
)

// Element is one encoded part of a value. Two of one type compare as their bytes do.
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
	sign, at := uint64(hi>>63), len(dst)
	dst = slices.Grow(dst, MaxIntegerSize)[:at+MaxIntegerSize]
	if hi == int64(lo)>>63 {
		return dst[:at+putInteger(dst[at:], int64(lo))]
	}
	size := 8 + (bits.Len64(uint64(hi)^sign)+7)>>3
	binary.BigEndian.PutUint64(dst[at+1:], uint64(hi)<<(-8*size&63))
	binary.BigEndian.PutUint64(dst[at+size-7:], lo)
	dst[at] = zeroTag + (byte(size) ^ byte(sign))
	return dst[:at+1+size]
}

const maxNarrowSize = 9

// AppendInt64 is AppendInteger for an integer of 64 bits.
func AppendInt64(dst []byte, v int64) []byte {
	at := len(dst)
	dst = slices.Grow(dst, maxNarrowSize)
	return dst[:at+putInteger(dst[at:at+maxNarrowSize], v)]
}

// AppendInt64s appends an element for base plus each of values, or NULL where nulls, if not nil, has the bit at first
// plus its position.
func AppendInt64s[T uint8 | uint16 | uint32 | uint64](dst []byte, values []T, base int64, nulls []uint64, first int) []byte {
	at := len(dst)
	dst = slices.Grow(dst, maxNarrowSize*len(values))
	dst = dst[:cap(dst)]
	for i, v := range values {
		size := putInteger(dst[at:at+maxNarrowSize], base+int64(v))
		if bit := first + i; nulls != nil && nulls[bit>>6]>>(bit&63)&1 != 0 {
			dst[at], size = nullTag, 1
		}
		at += size
	}
	return dst[:at]
}

// ReadInt64s appends the leading integers of an array, and returns the elements after them. It may stop early, at
// one that is long or near the end of the array's memory.
func ReadInt64s(dst []int64, array []byte) (_ []int64, rest []byte) {
	at := 0
	for memory := array[:cap(array)]; at < len(array) && at+maxNarrowSize <= len(memory); {
		tag := int64(memory[at]) - zeroTag
		sign := uint64(tag >> 63)
		size := uint64(tag) ^ sign
		if size >= 8 {
			break
		}
		dst = append(dst, int64((binary.BigEndian.Uint64(memory[at+1:])^sign)>>8>>((56-8*size)&63)^sign))
		at += 1 + int(size)
	}
	return dst, array[at:]
}

// putInteger returns the size of the element. The tags of the two signs mirror each other, as their bits do.
func putInteger(dst []byte, v int64) int {
	room, sign := (*[maxNarrowSize]byte)(dst), v>>63
	size := (bits.Len64(uint64(v^sign)) + 7) >> 3
	room[0] = zeroTag + (byte(size) ^ byte(sign))
	binary.BigEndian.PutUint64(room[1:], uint64(v)<<(-8*size&63))
	return 1 + size
}

// AppendString appends the element for a string.
func AppendString(dst, text []byte) []byte {
	const word, each = 16, 0x0101010101010101
	at, size := len(dst), len(text)
	if size > word || cap(text) < word || cap(dst)-at < word+2 {
		return appendEscaped(append(dst, stringTag), text)
	}
	// A short string is copied as two words, if no byte of those needs escaping.
	a, b := binary.LittleEndian.Uint64(text[:8]), binary.LittleEndian.Uint64(text[8:word])
	if ((a-(escape+1)*each)&^a|(b-(escape+1)*each)&^b)&(0x80*each) != 0 {
		return appendEscaped(append(dst, stringTag), text)
	}
	room := dst[at : at+word+2]
	binary.LittleEndian.PutUint64(room[1:], a)
	binary.LittleEndian.PutUint64(room[9:], b)
	room[0], room[size+1] = stringTag, 0
	return dst[:at+size+2]
}

func appendEscaped(dst, text []byte) []byte {
	copied := 0
	for i, c := range text {
		if c <= escape {
			dst, copied = append(append(dst, text[copied:i]...), escape, c+1), i+1
		}
	}
	return append(append(dst, text[copied:]...), 0)
}

// Enclose turns dst[start:] into the element for a string of these bytes, in place.
func Enclose(dst []byte, start int) []byte {
	end, added := len(dst), 2
	for _, c := range dst[start:] {
		if c <= escape {
			added++
		}
	}
	dst = slices.Grow(dst, added)[:end+added]
	to := len(dst) - 1
	dst[to] = 0
	for from := end - 1; from >= start; from-- {
		if c := dst[from]; c <= escape {
			dst[to-2], dst[to-1], to = escape, c+1, to-2
		} else {
			dst[to-1], to = c, to-1
		}
	}
	dst[start] = stringTag
	return dst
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
	return e.AppendText(make([]byte, 0, len(escaped)))
}

// AppendText appends what Text returns.
func (e Element) AppendText(dst []byte) []byte {
	escaped := e[1 : len(e)-1]
	first := bytes.IndexByte(escaped, escape)
	if first < 0 {
		return append(dst, escaped...)
	}
	dst = append(dst, escaped[:first]...)
	for i := first; i < len(escaped); i++ {
		c := escaped[i]
		if c == escape {
			i++
			c = escaped[i] - 1
		}
		dst = append(dst, c)
	}
	return dst
}

// sizes holds the size of an element that is no string, by its tag.
var sizes = func() (sizes [256]uint8) {
	sizes[nullTag] = 1
	for size := range uint8(integerSize + 1) {
		sizes[zeroTag+size], sizes[minusOneTag-size] = 1+size, 1+size
	}
	return sizes
}()

// sizeOfFirst returns the bytes in the first element of an array that is not empty.
func sizeOfFirst(array []byte) int {
	if array[0] == stringTag {
		return sizeOfString(array)
	}
	return int(sizes[array[0]])
}

func sizeOfString(array []byte) int {
	const each = 0x0101010101010101
	at := 0
	for ; at+8 <= cap(array); at += 8 {
		word := binary.LittleEndian.Uint64(array[at : at+8])
		if zeros := (word - each) &^ word & (0x80 * each); zeros != 0 {
			return at + bits.TrailingZeros64(zeros)>>3 + 1
		}
	}
	return at + bytes.IndexByte(array[at:], 0) + 1
}

// Elements yields the elements of an array, with their positions from 0.
func Elements(array []byte) iter.Seq2[int, Element] {
	return func(yield func(int, Element) bool) {
		for i, rest := 0, array; len(rest) > 0; i++ {
			size := sizeOfFirst(rest)
			if !yield(i, rest[:size]) {
				return
			}
			rest = rest[size:]
		}
	}
}

// Entries yields the keys and values of a map.
func Entries(entries []byte) iter.Seq2[Element, Element] {
	return func(yield func(key, value Element) bool) {
		for rest := entries; len(rest) > 0; {
			middle := sizeOfFirst(rest)
			end := middle + sizeOfFirst(rest[middle:])
			if !yield(rest[:middle], rest[middle:end]) {
				return
			}
			rest = rest[end:]
		}
	}
}

// AppendMap appends the map of entries whose keys may repeat. Of those with one key it keeps the last.
func AppendMap(dst, entries []byte) []byte {
	if surelyDistinct(entries) {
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

// surelyDistinct reports whether the keys differ. It may fail to see that, if they are very short.
func surelyDistinct(entries []byte) bool {
	const bytesPerSlot = 4
	var few [512]uint32
	ends := few[:] // of each key so far
	if wanted := len(entries) / bytesPerSlot; wanted > len(few) {
		ends = make([]uint32, 1<<bits.Len(uint(wanted)))
	}
	slots := uint64(len(ends))
	at, count := 0, uint64(0)
	for key, value := range Entries(entries) {
		if count++; count > slots*3/4 {
			return false
		}
		slot := xxh3.Hash(key) & (slots - 1)
		for ; ends[slot] != 0; slot = (slot + 1) & (slots - 1) {
			if bytes.HasSuffix(entries[:ends[slot]], key) {
				return false
			}
		}
		ends[slot] = uint32(at + len(key))
		at += len(key) + len(value)
	}
	return true
}
