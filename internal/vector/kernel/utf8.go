package kernel

import (
	"unicode/utf8"

	"tidemark/internal/vector/kernel/simd"
)

//go:generate go run -C gen . utf8

// ValidUTF8 is utf8.Valid, and many times faster on long text that is not all ASCII.
func ValidUTF8(text []byte) bool {
	n := wholeGroups(len(text), 32)
	if n == 0 {
		return utf8.Valid(text)
	}
	if simd.FaultsInUTF8AVX2(&text[0], n, &pairFaults[0][0]) != 0 {
		return false
	}
	last := n - 1 // the last character may be unfinished
	for last > n-utf8.UTFMax && !utf8.RuneStart(text[last]) {
		last--
	}
	return utf8.Valid(text[last:])
}

// pairFaults serves the method of Keiser and Lemire. Each kind of bad pair of bytes has a bit, which is
// set in three tables: by the first byte's high four bits, by its low four, and by the second's high four.
var pairFaults = func() (tables [3][16]byte) {
	nibbles := func(from, to int) uint16 { return uint16(1<<(to+1) - 1<<from) }
	all, ascii, following, leading := nibbles(0, 15), nibbles(0, 7), nibbles(8, 11), nibbles(12, 15)
	for bit, kind := range [8][3]uint16{
		{leading, all, ascii | leading},                                  // a character ends too soon
		{ascii, all, following},                                          // or has no start
		{nibbles(12, 12), nibbles(0, 1), following},                      // two bytes where one would do
		{nibbles(14, 14), nibbles(0, 0), nibbles(8, 9)},                  // three where two would
		{nibbles(14, 14), nibbles(13, 13), nibbles(10, 11)},              // a surrogate
		{nibbles(15, 15), nibbles(0, 0) | nibbles(5, 15), nibbles(8, 8)}, // four where three would, or past U+10FFFF
		{nibbles(15, 15), nibbles(4, 15), nibbles(9, 11)},                // past U+10FFFF
		{following, all, following},                                      // right only for a third or fourth byte
	} {
		for table, set := range kind {
			for nibble := range 16 {
				tables[table][nibble] |= byte(set>>nibble&1) << bit
			}
		}
	}
	return tables
}()
