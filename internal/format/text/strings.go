package text

import (
	"math/bits"

	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// strings converts a column to dictionary codes if it has few values and all are short, and
// otherwise to flat strings.
func (c *Converter) strings(dst *vector.Vector, spans []Span, limit uint32) {
	if len(spans) >= minDictionaryRows && c.codes(dst, spans, min(limit, maxKeyBytes)) {
		return
	}
	c.bounds = vector.Resize(c.bounds, 2*len(spans))
	for len(c.evens) < len(spans) {
		c.evens = append(c.evens, uint32(2*len(c.evens)))
	}
	bounds, size, unusual := c.bounds, 0, c.unusual[:0]
	for row, s := range spans {
		length := s.End - s.Start
		if length > limit || length == uint32(len(`\N`)) || (c.EmptyMayBeNull && length == 0) {
			unusual = append(unusual, uint32(row))
		}
		bounds[2*row], bounds[2*row+1] = s.Start, s.End
		size += int(length)
	}
	dst.SizeStrings(len(spans), size+kernel.StringSlack)
	for _, row := range unusual {
		switch s := spans[row]; {
		case c.Syntax.IsNull(s, true):
			setNull(dst, int(row))
		case s.End-s.Start > limit:
			c.refuse(dst, int(row), s)
		default:
			continue
		}
		bounds[2*row+1] = bounds[2*row]
	}
	dst.Offsets[0], c.unusual = 0, unusual
	kernel.GatherStrings(dst.Data, dst.Offsets[1:], 0, c.text, bounds, c.evens[:len(spans)])
	dst.Data = dst.Data[:dst.Offsets[len(spans)]]
}

const (
	minDictionaryRows = 64
	maxCodes          = 255
	slotBits          = 11
	// maxKeyBytes leaves the last byte of a key for the string's length.
	maxKeyBytes = 3*wordBytes - 1
)

// key is a short string as words, zero-filled.
type key struct{ first, second, third uint64 }

// keyMasks keeps, of the words loaded at a string of each length, the bytes that are its own.
var keyMasks = func() (masks [32]key) {
	keep := func(bytes int) uint64 { return 1<<(8*min(max(bytes, 0), wordBytes)) - 1 }
	for length := range masks {
		masks[length] = key{keep(length), keep(length - wordBytes), keep(length - 2*wordBytes)}
	}
	return masks
}()

// nullKey is the key of \N.
var nullKey = key{first: '\\' | 'N'<<8, third: 2 << 56}

// dictionary numbers the short strings of one column of one batch.
type dictionary struct {
	slots [1 << slotBits]uint8 // a code plus one, or 0 if free
	keys  [maxCodes + 1]key    // by code plus one
}

// codes converts a column to dictionary codes, and reports whether its values allowed that.
func (c *Converter) codes(dst *vector.Vector, spans []Span, limit uint32) bool {
	d, text := &c.dictionary, c.text
	clear(d.slots[:])
	entries := new(vector.Vector)
	entries.ResetStrings()
	dst.ResetInts(len(spans), 0, maxCodes)
	codes := dst.Data[:len(spans)]
	for row, s := range spans {
		length := s.End - s.Start
		if length > limit {
			return false
		}
		words, mask := text[s.Start:int(s.Start)+3*wordBytes], &keyMasks[length%32]
		k := key{
			loadWord(words, 0) & mask.first,
			loadWord(words, wordBytes) & mask.second,
			loadWord(words, 2*wordBytes)&mask.third | uint64(length)<<56,
		}
		if (k == nullKey || (c.EmptyMayBeNull && length == 0)) && c.Syntax.IsNull(s, true) {
			setNull(dst, row)
			codes[row] = 0
			continue
		}
		slot := (k.first + bits.RotateLeft64(k.second, 21) + bits.RotateLeft64(k.third, 42)) * 0x9e3779b97f4a7c15 >> (64 - slotBits)
		for d.slots[slot] != 0 && d.keys[d.slots[slot]] != k {
			slot = (slot + 1) % (1 << slotBits)
		}
		if d.slots[slot] == 0 {
			if entries.Len == maxCodes {
				return false
			}
			entries.AppendString(text[s.Start:s.End])
			d.slots[slot], d.keys[entries.Len] = uint8(entries.Len), k
		}
		codes[row] = d.slots[slot] - 1
	}
	if entries.Len == 0 {
		entries.EndString() // for the NULL rows to refer to
	}
	dst.Max = int64(entries.Len - 1)
	dst.UseDict(entries.Freeze())
	return true
}
