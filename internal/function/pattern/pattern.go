// Package pattern finds the strings that match a literal, a LIKE pattern or a regular expression.
// A column is searched as one text for a piece that every match has, and only the rows that have it
// are looked at. Each value of this package serves one goroutine.
package pattern

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// Place is where a piece stands in a string.
type Place uint8

// The places.
const (
	Anywhere Place = iota
	Start
	End
	Whole
)

// Test decides which strings match one pattern.
type Test struct {
	Matches func(text []byte) bool

	// Every match has piece at place. If that suffices, so is every string that has.
	piece    []byte
	place    Place
	suffices bool
}

// Literal returns the test for having a piece at a place. It keeps piece.
func Literal(piece []byte, place Place) *Test {
	has := [...]func(text, piece []byte) bool{
		Anywhere: func(text, piece []byte) bool { return kernel.Index(text, piece) >= 0 },
		Start:    bytes.HasPrefix, End: bytes.HasSuffix, Whole: bytes.Equal,
	}[place]
	return &Test{Matches: func(text []byte) bool { return has(text, piece) }, piece: piece, place: place, suffices: true}
}

// Piece returns text that every match has. It may be empty.
func (t *Test) Piece() []byte { return t.piece }

// require notes that every match has a piece. The longest is likely the rarest.
func (t *Test) require(piece []byte, place Place) {
	if len(piece) > len(t.piece) {
		t.piece, t.place = piece, place
	}
}

// Find overwrites found with those of the rows of Strings that match.
func (t *Test) Find(v *vector.Vector, rows, found vector.Mask) {
	settled := t.suffices
	switch {
	case t.place == Whole:
		starts, ends := v.Extents()
		kernel.Equal(found, starts.Plus(int64(len(t.piece))), ends, v.Len)
		found.And(rows)
		settled = len(t.piece) == 0
	case len(t.piece) == 0:
		copy(found, rows)
	case t.place == Anywhere:
		clear(found)
		Occurrences(v, rows, t.piece, func(row int, _ []byte) { found.Set(row) })
	default:
		settled = t.findAtEdge(v, rows, found) && settled
	}
	if settled {
		return
	}
	for i, word := range found {
		for rest := word; rest != 0; rest &= rest - 1 {
			at := bits.TrailingZeros64(rest)
			word ^= kernel.Bit(!t.Matches(v.Flat(i<<6+at))) << (at & 63)
		}
		found[i] = word
	}
}

// findAtEdge compares the piece's innermost eight bytes, and reports whether it has no more.
func (t *Test) findAtEdge(v *vector.Vector, rows, found vector.Mask) (whole bool) {
	size := len(t.piece)
	compared := min(size, 8)
	edges, shift, inner := v.Offsets, size-compared, t.piece[size-compared:]
	if t.place == End {
		edges, shift, inner = v.Offsets[1:], -size, t.piece[:compared]
	}
	want, kept := wordAt(inner, 0), ^uint64(0)>>(64-8*compared)
	data, offsets := v.Data, v.Offsets
	for i, rest := range rows {
		var word uint64
		for ; rest != 0; rest &= rest - 1 {
			at := bits.TrailingZeros64(rest)
			row := i<<6 + at
			long := kernel.Bit(int(offsets[row+1]-offsets[row]) >= size)
			word |= (long & kernel.Bit(wordAt(data, int(edges[row])+shift)&kept == want)) << (at & 63)
		}
		found[i] = word
	}
	return compared == size
}

// wordAt returns the eight bytes from a position, with zeros past the end, or 0 if it is outside.
func wordAt(data []byte, at int) (word uint64) {
	if at >= 0 && at+8 <= len(data) {
		return binary.LittleEndian.Uint64(data[at:])
	}
	for i := len(data) - 1; i >= at && at >= 0; i-- {
		word = word<<8 | uint64(data[i])
	}
	return word
}

// sparseRows is the share of the rows below which they are searched one by one.
const sparseRows = 4

// Occurrences calls visit for each of the rows of Strings that has piece, which is not empty, with
// what stands before its first occurrence.
func Occurrences(v *vector.Vector, rows vector.Mask, piece []byte, visit func(row int, before []byte)) {
	if rows.Count()*sparseRows < v.Len {
		for row := range rows.All() {
			if at := kernel.Index(v.Flat(row), piece); at >= 0 {
				visit(row, v.Flat(row)[:at])
			}
		}
		return
	}
	offsets := v.Offsets[:v.Len+1]
	data := v.Data[:offsets[v.Len]]
	for row := 0; row < v.Len; row++ {
		at := kernel.Index(data[offsets[row]:], piece)
		if at < 0 {
			return
		}
		at += int(offsets[row])
		row = rowAt(offsets, row, uint32(at))
		if at+len(piece) <= int(offsets[row+1]) && rows.Has(row) {
			visit(row, data[offsets[row]:at])
		}
	}
}

// rowAt returns the row that holds a byte, which is not before the given row.
func rowAt(offsets []uint32, row int, at uint32) int {
	const stride = 8
	for row+stride < len(offsets) && offsets[row+stride] <= at {
		row += stride
	}
	if row+stride >= len(offsets) {
		for offsets[row+1] <= at {
			row++
		}
		return row
	}
	for step := stride / 2; step > 0; step /= 2 {
		row += step & -int(kernel.Bit(offsets[row+step] <= at))
	}
	return row
}
