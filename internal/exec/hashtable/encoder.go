package hashtable

import (
	"math"
	"slices"

	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// encoder lays the rows of vectors out as words.
type encoder struct {
	*layout
	texts *texts
	// firstSlot is where its columns start on the lent shelf.
	firstSlot int
	// keeper, if set, may hold on to pinBytes of the dictionaries that serve several batches.
	keeper   *keeper
	pinBytes int
	speaker  speaker
	// width is that of the rows. It grows with the first NULL.
	width int

	dictionaries []translation // by field
	own, view    Rows
	gathered     vector.Vector
	ints         []int64
	codes, all   []uint32
	chosenCodes  []uint32
}

// translation is what an encoder knows of the dictionary that a column had last.
type translation struct {
	id uint64
	// rows counts those that came with it, and held refers to its first entry once it is held on to.
	rows int
	held uint64
	// entries stays empty until as many rows have come as it would take.
	entries []described
}

type described struct{ word, hash uint64 }

func (e *encoder) reset(l *layout, t *texts) {
	e.layout, e.texts, e.width = l, t, l.valueWords
	e.dictionaries = vector.Resize(e.dictionaries, len(l.fields))
	for i := range e.dictionaries {
		e.dictionaries[i].id = 0
	}
}

// encode returns the chosen rows of the columns, or all n if chosen is nil. They are valid until
// the next call or the columns change.
func (e *encoder) encode(columns []*vector.Vector, n int, chosen []uint32) *Rows {
	if chosen != nil {
		n = len(chosen)
	}
	if slices.ContainsFunc(columns, func(v *vector.Vector) bool { return v.Nulls.Any() }) {
		e.width = e.nullableWords()
	}
	if e.width == 1 && len(columns) == 1 && columns[0].Layout == vector.Ints {
		return e.viewInts(e.choose(columns[0], chosen))
	}
	r := &e.own
	r.reset(n, e.width)
	for word := e.valueWords; word < e.width; word++ {
		for i := word; i < len(r.words); i += e.width {
			r.words[i] = 0
		}
	}
	if len(e.layout.texts) > 0 {
		r.hashes = vector.Resize(r.hashes, n)
		for i := range r.hashes {
			r.hashes[i] = seed
		}
	}
	for i, column := range columns {
		if e.fields[i].class == types.Bytes {
			e.encodeStrings(i, column, chosen)
		} else {
			e.encodeNumbers(i, e.choose(column, chosen))
		}
	}
	if e.keyed {
		e.mixPlain(r)
	}
	if e.storesHash() {
		for i, hash := range r.hashes {
			r.words[i*r.width] = hash
		}
	}
	return r
}

func (e *encoder) choose(column *vector.Vector, chosen []uint32) *vector.Vector {
	if chosen == nil {
		return column
	}
	e.gathered.Gather(column, chosen)
	return &e.gathered
}

// viewInts spares a lone column of integers the copy.
func (e *encoder) viewInts(column *vector.Vector) *Rows {
	r := &e.view
	r.words, r.len, r.width = vector.Cast[uint64](vector.Raw(column.Int64s(&e.ints))), column.Len, 1
	if e.keyed {
		e.mixPlain(r)
	}
	return r
}

func (e *encoder) markNull(field, row int) {
	e.own.words[row*e.width+e.valueWords+field/64] |= 1 << (field % 64)
}

func (e *encoder) encodeNumbers(i int, column *vector.Vector) {
	f, width := e.fields[i], e.width
	words, units := e.own.words[f.offset/2:], vector.Cast[uint32](vector.Raw(e.own.words))[f.offset:]
	switch f.size {
	case 1:
		for row, value := range e.asWords(column) {
			units[2*row*width] = uint32(value)
		}
	case 2:
		for row, value := range e.asWords(column) {
			words[row*width] = uint64(value)
		}
	default:
		for row := range column.Len {
			value := column.Wide(row)
			words[row*width], words[row*width+1] = value.Lo, uint64(value.Hi)
		}
	}
	for row := range column.Nulls.All() {
		clear(units[2*row*width:][:f.size])
		e.markNull(i, row)
	}
}

// asWords returns a column whose type fits 64 bits.
func (e *encoder) asWords(column *vector.Vector) []int64 {
	switch {
	case column.Layout == vector.Ints:
		return column.Int64s(&e.ints)
	case column.Layout == vector.Floats && !e.keyed:
		return vector.As[int64](column)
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

func (e *encoder) encodeStrings(i int, column *vector.Vector, chosen []uint32) {
	if column.Layout == vector.Dict && column.Dict.Len > rowMask {
		flat := new(vector.Vector)
		flat.Gather(column.Dict, column.Codes(&e.codes))
		flat.Nulls, column = column.Nulls, flat
	}
	words, hashes, width := e.own.words[e.fields[i].offset/2:], e.own.hashes, e.width
	strings, first, entries := e.open(i, column, len(hashes))
	rows := e.rowsOf(column, chosen)[:len(hashes)]
	switch {
	case column.Nulls.Any():
		for at, row := range rows {
			var d described
			switch {
			case chosen == nil && column.Nulls.Has(at), chosen != nil && column.Nulls.Has(int(chosen[at])):
				e.markNull(i, at)
			case len(entries) > 0:
				d = entries[row]
			default:
				d.word, d.hash = strings.describe(first, row, e.keyed)
			}
			words[at*width], hashes[at] = d.word, mix(hashes[at], d.hash)
		}
	case len(entries) > 0:
		for at, row := range rows {
			words[at*width], hashes[at] = entries[row].word, mix(hashes[at], entries[row].hash)
		}
	default:
		for at, row := range rows {
			word, hash := strings.describe(first, row, e.keyed)
			words[at*width], hashes[at] = word, mix(hashes[at], hash)
		}
	}
}

// rowsOf returns, for each chosen row of a column, the row of its strings or of its dictionary.
func (e *encoder) rowsOf(column *vector.Vector, chosen []uint32) []uint32 {
	switch {
	case column.Layout == vector.Dict && chosen == nil:
		return column.Codes(&e.codes)
	case column.Layout == vector.Dict:
		e.chosenCodes = vector.Resize(e.chosenCodes, len(chosen))
		kernel.Gather(e.chosenCodes, column.Codes(&e.codes), chosen)
		return e.chosenCodes
	case chosen != nil:
		return chosen
	case len(e.all) < column.Len:
		e.all = vector.Sequence(e.all, 0, column.Len)
	}
	return e.all
}

// open returns the strings of a column of which n rows are wanted, the word that refers to the
// first, and the description of each if that pays.
func (e *encoder) open(i int, column *vector.Vector, n int) (strings source, first uint64, entries []described) {
	if column.Layout != vector.Dict {
		strings = sourceOf(column)
		return strings, e.texts.lend(e.firstSlot+i, strings), nil
	}
	known, dict := &e.dictionaries[i], column.Dict
	strings = sourceOf(dict)
	switch {
	case dict.ID == 0 || dict.ID != known.id:
		*known = translation{id: dict.ID, entries: known.entries[:0]}
	case known.held == 0 && e.keeper != nil && e.keeper.pinned+strings.size() <= e.pinBytes:
		// From now on equal codes are equal words, which settles comparisons without reading a string.
		known.held, known.entries = e.keeper.hold(strings), known.entries[:0]
	}
	if first = known.held; first == 0 {
		first = e.texts.lend(e.firstSlot+i, strings)
	}
	if known.rows += n; len(known.entries) == 0 && known.rows >= dict.Len && dict.Len <= maxTranslated {
		known.entries = vector.Resize(known.entries, dict.Len)
		for row := range known.entries {
			known.entries[row].word, known.entries[row].hash = strings.describe(first, uint32(row), e.keyed)
		}
		if n >= minSharedRows {
			e.speaker.share(e.texts, known.entries)
		}
	}
	return strings, first, known.entries
}

// maxTranslated bounds a translation, beyond which reading it misses the cache as hashing would.
const maxTranslated = 1 << 17
