package hashtable

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// decode makes dst one column of the chosen rows. It only reads the rest.
func (l *layout) decode(dst *vector.Vector, t *texts, r *Rows, column int, chosen []uint32) {
	f, width := l.fields[column], r.width
	words := r.words[f.offset/2:]
	switch {
	case f.class == types.Bytes:
		decodeStrings(dst, t, words, width, chosen)
	case f.class == types.Floating:
		values := dst.ResetFloats(len(chosen))
		for i, row := range chosen {
			values[i] = math.Float64frombits(words[int(row)*width])
		}
	case f.size == 4:
		decodeWides(dst, words, width, chosen)
	case f.size == 2:
		values := dst.ResetInt64s(len(chosen))
		for i, row := range chosen {
			values[i] = int64(words[int(row)*width])
		}
		dst.FitBounds()
	default:
		values, units := dst.ResetInt64s(len(chosen)), vector.Cast[uint32](vector.Raw(r.words))[f.offset:]
		for i, row := range chosen {
			values[i] = int64(int32(units[2*int(row)*width]))
		}
		dst.FitBounds()
	}
	if width == l.valueWords {
		return
	}
	nulls, words := dst.OwnNulls(), r.words[l.valueWords+column/64:]
	for i, row := range chosen {
		nulls[i/64] |= words[int(row)*width] >> (column % 64) & 1 << (i % 64)
	}
	if !nulls.Any() {
		dst.Nulls = nil
	}
}

// decodeWides gives Ints if all the values fit.
func decodeWides(dst *vector.Vector, words []uint64, width int, chosen []uint32) {
	value := func(row uint32) types.Int128 {
		return types.Int128{Lo: words[int(row)*width], Hi: int64(words[int(row)*width+1])}
	}
	narrow := dst.ResetInt64s(len(chosen))
	for i, row := range chosen {
		var fits bool
		if narrow[i], fits = value(row).Int64(); fits {
			continue
		}
		wide := dst.ResetWides(len(chosen))
		for i, row := range chosen {
			wide[i] = value(row)
		}
		return
	}
	dst.FitBounds()
}

const (
	// Strings become a dictionary if they have up to fewEntries words, with minRowsPerEntry rows for each.
	fewEntries, minRowsPerEntry = 256, 8
	// longString is the length from which a string that several rows refer to is decoded only once.
	longString = 256
)

func decodeStrings(dst *vector.Vector, t *texts, words []uint64, width int, chosen []uint32) {
	if most := min(len(chosen)/minRowsPerEntry, fewEntries); most > 1 && decodeAsDictionary(dst, t, words, width, chosen, most) {
		return
	}
	const piece = 128
	var wanted [piece]uint64
	var buf [piece][]byte
	dst.ResetStrings()
	for some := range slices.Chunk(chosen, piece) {
		for i, row := range some {
			wanted[i] = words[int(row)*width]
		}
		located := t.locate(buf[:0], wanted[:len(some)])
		for i, text := range located {
			if i%prefetchStep == 0 {
				prefetchAhead(located, i)
			}
			if len(text) >= longString && len(dst.Data) > longString*vector.BatchRows {
				decodeAsDictionary(dst, t, words, width, chosen, len(chosen))
				return
			}
			appendString(dst, wanted[i], text)
		}
	}
}

func appendString(dst *vector.Vector, word uint64, referred []byte) {
	if word&refers != 0 {
		dst.Data = append(dst.Data, referred...)
	} else {
		end := len(dst.Data) + int(word>>56)
		dst.Data = binary.LittleEndian.AppendUint64(dst.Data, word)[:end]
	}
	dst.EndString()
}

// decodeAsDictionary gives each different word an entry, or reports that there are more than most.
func decodeAsDictionary(dst *vector.Vector, t *texts, words []uint64, width int, chosen []uint32, most int) bool {
	var slotBuf [4 * fewEntries]uint32
	var entryBuf [fewEntries]uint64
	// A slot holds a code plus one.
	slots, entries := slotBuf[:], entryBuf[:0]
	if most > fewEntries {
		slots = make([]uint32, 2<<bits.Len(uint(most)))
	}
	dst.ResetInts(len(chosen), 0, math.MaxUint32)
	codes, mask := vector.As[uint32](dst), uint64(len(slots)-1)
	for i, row := range chosen {
		word := words[int(row)*width]
		at := mix(seed, word) >> 32 & mask
		for slots[at] != 0 && entries[slots[at]-1] != word {
			at = (at + 1) & mask
		}
		if slots[at] == 0 {
			if len(entries) == most {
				return false
			}
			entries = append(entries, word)
			slots[at] = uint32(len(entries))
		}
		codes[i] = slots[at] - 1
	}
	dict := new(vector.Vector)
	dict.ResetStrings()
	for i, text := range t.locate(nil, entries) {
		appendString(dict, entries[i], text)
	}
	dst.Max = int64(dict.Len - 1)
	dst.UseDict(dict.Freeze())
	return true
}
