package pattern

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math/bits"
	"unicode/utf8"

	"tidemark/internal/vector/kernel"
)

// Parts yields what lies between the separators, or each character if the separator is empty.
func Parts(text, separator []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for more := len(text) > 0 || len(separator) > 0; more; {
			var part []byte
			if len(separator) > 0 {
				part, text, more = Cut(text, separator)
			} else {
				_, size := utf8.DecodeRune(text)
				part, text, more = text[:size], text[size:], size < len(text)
			}
			if !yield(part) {
				return
			}
		}
	}
}

// Cut is bytes.Cut, and faster for the short parts of a column's strings.
func Cut(text, separator []byte) (before, after []byte, found bool) {
	var at int
	if len(separator) == 1 {
		at = indexByte(text, separator[0])
	} else {
		at = kernel.Index(text, separator)
	}
	if at < 0 {
		return text, nil, false
	}
	return text[:at], text[at+len(separator):], true
}

// indexByte tries the first 16 bytes without a branch on where in them c is.
func indexByte(text []byte, c byte) int {
	const near, each = 16, 0x0101010101010101
	if cap(text) < near {
		return bytes.IndexByte(text, c)
	}
	firstIn := func(word []byte) int {
		x := binary.LittleEndian.Uint64(word) ^ uint64(c)*each
		return bits.TrailingZeros64((x-each)&^x&(0x80*each)) >> 3
	}
	at := firstIn(text[:8])
	switch at += firstIn(text[8:near]) & -(at >> 3); {
	case at >= len(text):
		return -1
	case at < near:
		return at
	default:
		return bytes.IndexByte(text, c)
	}
}
