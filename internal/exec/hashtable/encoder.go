package hashtable

import (
	"math"

	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// absent is the number of a string that a set does not have. No key holds it.
const absent = math.MaxUint32 - 1

// maxEntriesPerRow is how much longer than a batch its dictionary may be for a translation to pay.
const maxEntriesPerRow = 16

// encoder lays rows out as the keys of a set.
type encoder struct {
	set *KeySet
	// adds is false if the set must not change.
	adds         bool
	translations []translation // by field

	keys  []uint64
	ints  []int64
	codes []uint32
}

// translation maps the codes of one dictionary to a field's string numbers plus one; 0 is not yet known.
type translation struct {
	dictID  uint64
	numbers []uint32
}

func (e *encoder) reset(set *KeySet, adds bool) {
	e.set, e.adds = set, adds
	e.translations = make([]translation, len(set.fields))
}

// encode returns the keys of the rows, which are valid until the next call or the columns change.
func (e *encoder) encode(columns []*vector.Vector) []uint64 {
	words, first := e.set.table.words, columns[0]
	if words == 1 && e.set.fields[0].size == 2 && first.Layout == vector.Ints {
		return vector.Cast[uint64](vector.Raw(first.Int64s(&e.ints)))
	}
	e.keys = vector.Resize(e.keys, first.Len*words)
	clear(e.keys)
	units := vector.Cast[uint32](vector.Raw(e.keys))
	for i, column := range columns {
		f := e.set.fields[i]
		switch {
		case f.class == types.Bytes:
			e.encodeStrings(units[f.offset:], f.strings, &e.translations[i], column)
		case f.size == 1:
			for row, value := range e.words(column) {
				units[2*row*words+f.offset] = uint32(value)
			}
		case f.size == 2:
			for row, value := range e.words(column) {
				e.keys[row*words+f.offset/2] = uint64(value)
			}
		default:
			for row := range column.Len {
				key, value := e.keys[row*words+f.offset/2:], column.Wide(row)
				key[0], key[1] = value.Lo, uint64(value.Hi)
			}
		}
		if e.set.hasNullBits() {
			for row := range column.Nulls.All() {
				clear(units[2*row*words+f.offset:][:f.size])
				e.keys[row*words+e.set.valueWords+i/64] |= 1 << (i % 64)
			}
		}
	}
	return e.keys
}

// words returns a column whose type fits 64 bits, with one form for all equal floats.
func (e *encoder) words(column *vector.Vector) []int64 {
	if column.Layout == vector.Ints {
		return column.Int64s(&e.ints)
	}
	e.ints = vector.Resize(e.ints, column.Len)
	for row := range e.ints {
		switch {
		case column.Layout == vector.Wides:
			e.ints[row] = int64(column.Wide(row).Lo)
		case math.IsNaN(column.Float(row)):
			e.ints[row] = math.MaxInt64
		default:
			e.ints[row] = int64(math.Float64bits(column.Float(row) + 0)) // adding zero turns -0 into 0
		}
	}
	return e.ints
}

func (e *encoder) encodeStrings(units []uint32, strings *vector.StringSet, known *translation, column *vector.Vector) {
	stride, dict := 2*e.set.table.words, column.Dict
	cached := dict != nil && dict.ID != 0 && dict.ID == known.dictID
	if !cached && (dict == nil || dict.Len > maxEntriesPerRow*column.Len) {
		for row := range column.Len {
			units[row*stride] = e.number(strings, column.Bytes(row))
		}
		return
	}
	if !cached {
		known.dictID, known.numbers = dict.ID, vector.Resize(known.numbers, dict.Len)
		clear(known.numbers)
	}
	numbers := known.numbers
	for row, code := range column.Codes(&e.codes) {
		if numbers[code] == 0 {
			numbers[code] = e.number(strings, dict.Bytes(int(code))) + 1
		}
		units[row*stride] = numbers[code] - 1
	}
}

func (e *encoder) number(strings *vector.StringSet, value []byte) uint32 {
	if e.adds {
		return strings.Add(value)
	}
	if number, found := strings.Find(value); found {
		return number
	}
	return absent
}
