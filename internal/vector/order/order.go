// Package order sorts rows by columns of any layout, for storage and for queries alike.
//
// Each column is read as a series of order-preserving 64-bit digits. Rows are radix sorted by the
// first digit, and those that tie are sorted again by the next.
package order

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// Key is a column to sort by. The zero options are ascending with NULLs first.
type Key struct {
	Column     *vector.Vector
	Descending bool
	NullsLast  bool
}

// Sorter sorts stably and keeps its memory between sorts. The zero value is ready.
type Sorter struct {
	// Rows lists the row numbers in sorted order.
	Rows []uint32
	// Starts holds the position in Rows of each group of equal keys, and then len(Rows).
	Starts []uint32

	keys          []Key
	digits, spare []uint64
	fused         fusion
}

// BytesPerRow is the memory that a Sorter needs.
const BytesPerRow = 24

const (
	nullDigit    = -1 // the digit before a column's first, which tells NULLs from values
	stringDigit  = 7  // bytes of a string in one digit; the eighth says how many remain
	radixBits    = 11
	minRadixRows = 192
)

// Sort orders n rows by keys and fills Rows and Starts.
func (s *Sorter) Sort(keys []Key, n int) {
	s.keys = keys
	s.Rows = vector.Sequence(s.Rows, 0, n)
	s.Starts = vector.Resize(s.Starts, n+1)[:0]
	s.digits = vector.Resize(s.digits, n)
	if s.fused.choose(keys, n); n > 0 {
		s.sortRange(0, n, 0, nullDigit)
	}
	s.Starts = append(s.Starts, uint32(n))
	s.keys = nil
	s.fused.forget()
}

// sortRange orders Rows[from:to], which tie on everything before the given digit of the given key
// and are therefore still in ascending row order.
func (s *Sorter) sortRange(from, to, key, digit int) {
	rows, digits := s.Rows[from:to], s.digits[from:to]
	var least, greatest uint64
	for {
		if len(rows) == 1 || key == len(s.keys) {
			s.Starts = append(s.Starts, uint32(from))
			return
		}
		if digit == nullDigit && s.keys[key].Column.Nulls == nil {
			digit = 0
		}
		if key < len(s.fused.keys) {
			s.fused.load(digits, rows)
		} else {
			s.keys[key].load(digits, rows, digit)
		}
		if least, greatest = span(digits); least != greatest {
			break
		}
		key, digit = s.next(key, digit, rows[0])
	}

	// Only the leading bits that can tell this many rows apart are sorted now, packed above the
	// row number. Ties then come back for the rest of the same digit.
	keptBits := min(bits.Len64(greatest-least), 32)
	if len(rows) >= minRadixRows {
		keptBits = min(keptBits, (bits.Len(uint(len(rows)))+4+radixBits-1)/radixBits*radixBits)
	}
	dropped := bits.Len64(greatest-least) - keptBits
	for i, row := range rows {
		digits[i] = (digits[i]-least)>>dropped<<32 | uint64(row)
	}
	s.sortBits(digits, 32, 32+keptBits)
	for i, packed := range digits {
		rows[i] = uint32(packed)
	}

	for start := 0; start < len(rows); {
		end := start + 1
		for end < len(rows) && digits[end]>>32 == digits[start]>>32 {
			end++
		}
		switch {
		case end-start == 1:
			s.Starts = append(s.Starts, uint32(from+start))
		case dropped > 0:
			s.sortRange(from+start, from+end, key, digit)
		default:
			nextKey, nextDigit := s.next(key, digit, rows[start])
			s.sortRange(from+start, from+end, nextKey, nextDigit)
		}
		start = end
	}
}

// next returns the digit that decides between rows that tie with row on this one.
func (s *Sorter) next(key, digit int, row uint32) (nextKey, nextDigit int) {
	column, more := s.keys[key].Column, false
	switch {
	case key < len(s.fused.keys):
		return len(s.fused.keys), nullDigit
	case digit == nullDigit:
		more = !column.IsNull(int(row))
	case column.Layout == vector.Wides:
		more = digit == 0
	case column.Layout >= vector.Strings:
		more = len(column.Bytes(int(row))) > (digit+1)*stringDigit
	}
	if more {
		return key, digit + 1
	}
	return key + 1, nullDigit
}

func span(digits []uint64) (least, greatest uint64) {
	least = math.MaxUint64
	for _, digit := range digits {
		least, greatest = min(least, digit), max(greatest, digit)
	}
	return least, greatest
}

// SortWords sorts unsigned numbers in place. It leaves Rows and Starts alone.
func (s *Sorter) SortWords(words []uint64) {
	least, greatest := span(words)
	s.sortBits(words, 0, bits.Len64(least^greatest))
}

// sortBits sorts words that ascend in their bits below from, and are equal from bit to upward.
func (s *Sorter) sortBits(words []uint64, from, to int) {
	if len(words) < minRadixRows {
		slices.Sort(words)
		return
	}
	if slices.IsSorted(words) {
		return
	}
	s.spare = vector.Resize(s.spare, len(words))
	src, dst := words, s.spare
	for shift := from; shift < to; shift += radixBits {
		const mask = 1<<radixBits - 1
		var next [1 << radixBits]uint32
		for _, word := range src {
			next[word>>(shift&63)&mask]++
		}
		var total uint32
		for i, count := range &next {
			next[i], total = total, total+count
		}
		for _, word := range src {
			bucket := word >> (shift & 63) & mask
			dst[next[bucket]] = word
			next[bucket]++
		}
		src, dst = dst, src
	}
	if &src[0] != &words[0] {
		copy(words, src)
	}
}

const signBit = 1 << 63

// load reads one digit of each listed row.
func (k *Key) load(digits []uint64, rows []uint32, digit int) {
	column, invert := k.Column, k.Descending
	switch {
	case digit == nullDigit:
		invert = !k.NullsLast
		for i, row := range rows {
			digits[i] = column.Nulls[row>>6] >> (row & 63) & 1
		}
	case column.Layout == vector.Ints && column.Width == 8:
		kernel.Gather(digits, vector.As[uint64](column), rows)
		for i := range digits {
			digits[i] ^= signBit
		}
	case column.Layout == vector.Ints:
		for i, row := range rows {
			digits[i] = uint64(column.Int(int(row))) ^ signBit
		}
	case column.Layout == vector.Wides:
		values := vector.As[types.Int128](column)
		for i, row := range rows {
			digits[i] = values[row].Lo
			if digit == 0 {
				digits[i] = uint64(values[row].Hi) ^ signBit
			}
		}
	case column.Layout == vector.Floats:
		values := vector.As[float64](column)
		for i, row := range rows {
			digits[i] = floatDigit(values[row])
		}
	default:
		for i, row := range rows {
			digits[i] = textDigit(column.Bytes(int(row))[digit*stringDigit:])
		}
	}
	if invert {
		for i := range digits {
			digits[i] = ^digits[i]
		}
	}
}

// floatDigit puts NaN above infinity and makes both zeros equal.
func floatDigit(value float64) uint64 {
	switch {
	case math.IsNaN(value):
		return math.MaxUint64
	case value < 0:
		return ^math.Float64bits(value)
	default:
		return math.Float64bits(value) | signBit
	}
}

func textDigit(rest []byte) uint64 {
	if len(rest) > stringDigit {
		return binary.BigEndian.Uint64(rest)&^0xff | (stringDigit + 1)
	}
	digit := uint64(len(rest))
	for i, b := range rest {
		digit |= uint64(b) << (56 - 8*i)
	}
	return digit
}
