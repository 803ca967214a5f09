package csv

import (
	"bytes"
	"math/bits"

	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// indexer finds the delimiters of text in which every enclose byte opens a field, closes one or is
// doubled. There a byte is inside a field just if an odd number of them precede it.
type indexer struct {
	// delimiters marks those that are not inside an enclosed field.
	delimiters vector.Mask
	quotes     vector.Mask
	// quoted is set if some field is enclosed, and doubled if one holds the enclose byte.
	quoted, doubled bool
}

// index reports whether text, which starts at a row and ends with a line end, is of that kind.
// The last field may be left open.
func (x *indexer) index(d Dialect, text []byte) bool {
	x.quoted, x.doubled = holdsByte(text, d.Enclose), false
	if !d.hasSimpleDelimiters() || d.SkipSpaces || (x.quoted && d.Escape != d.Enclose && holdsByte(text, d.Escape)) {
		return false
	}
	x.delimiters = vector.Resize(x.delimiters, vector.MaskWords(len(text)))
	kernel.MatchBytes(x.delimiters, text, d.Separator[0], d.LineEnd[0])
	if !x.quoted {
		return true
	}
	x.quotes = vector.Resize(x.quotes, len(x.delimiters))
	kernel.MatchBytes(x.quotes, text, d.Enclose[0], d.Enclose[0])
	// These carry the last byte of one word into the next.
	inside, afterDelimiter, afterClosing := uint64(0), uint64(1), uint64(0)
	var misplaced, doubled uint64
	for i, quotes := range x.quotes {
		inside = prefixParity(quotes) ^ -(inside >> 63)
		delimiters, opening, closing := x.delimiters[i]&^inside, quotes&inside, quotes&^inside
		afterDelimiter, afterClosing = delimiters<<1|afterDelimiter, closing<<1|afterClosing
		misplaced |= opening &^ (afterDelimiter | afterClosing)
		for stray := afterClosing &^ (delimiters | opening); stray != 0; stray &= stray - 1 {
			if !d.dropsCR() || !bytes.HasPrefix(text[i*64+bits.TrailingZeros64(stray):], []byte("\r\n")) {
				return false
			}
		}
		doubled |= opening & afterClosing
		x.delimiters[i], afterDelimiter, afterClosing = delimiters, delimiters>>63, closing>>63
	}
	x.doubled = doubled != 0
	return misplaced == 0
}

// prefixParity sets each bit to whether an odd number of the bits up to it are set.
func prefixParity(word uint64) uint64 {
	word ^= word << 1
	word ^= word << 2
	word ^= word << 4
	word ^= word << 8
	word ^= word << 16
	return word ^ word<<32
}

// lastRowEnd returns where the last whole row of indexed text ends.
func (x *indexer) lastRowEnd(text []byte, lineEnd byte) int {
	end := len(text)
	for end > 0 && !x.delimiters.Has(end-1) {
		end = bytes.LastIndexByte(text[:end-1], lineEnd) + 1
	}
	return end
}
