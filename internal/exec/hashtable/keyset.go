package hashtable

import (
	"math"

	"github.com/zeebo/xxh3"

	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// KeySet numbers the distinct rows of some columns from 0. NULL equals NULL, NaN equals NaN, and
// -0 equals 0. It lays each row out as the words of a Table: a field for each column and then,
// once some row has had a NULL, a bit for each.
type KeySet struct {
	fields     []field
	valueWords int
	table      Table
	encoder    encoder
}

// field is the place of one column in a key.
type field struct {
	class types.Class
	// offset and size count 32-bit units. A field of more than one starts on a word.
	offset, size int
	// strings numbers the values of a column of bytes. Number 0 is the empty string.
	strings *vector.StringSet
}

func fieldSize(t types.Type) int {
	_, greatest := t.Range()
	limit, fits := greatest.Int64()
	switch {
	case !fits:
		return 4
	case limit > math.MaxInt32 || t.Class() == types.Floating:
		return 2
	default:
		return 1
	}
}

// Wider returns whichever of two types of one class has a field that holds the values of both.
func Wider(a, b types.Type) types.Type {
	if fieldSize(a) < fieldSize(b) {
		return b
	}
	return a
}

// Reset empties the set for columns of the given types, of which there is at least one. It keeps
// the memory of the table.
func (s *KeySet) Reset(columns []types.Type) {
	s.fields = vector.Resize(s.fields, len(columns))
	units, gap := 0, -1 // gap is the free half of a word
	for i, column := range columns {
		f := field{class: column.Class(), offset: units, size: fieldSize(column)}
		switch {
		case f.size > 1:
			units += f.size
		case gap >= 0:
			f.offset, gap = gap, -1
		default:
			gap, units = units+1, units+2
		}
		if f.class == types.Bytes {
			f.strings = new(vector.StringSet)
			f.strings.Add(nil)
		}
		s.fields[i] = f
	}
	s.valueWords = units / 2
	s.table.Reset(s.valueWords)
	s.encoder.reset(s, true)
}

// Len returns the number of distinct rows.
func (s *KeySet) Len() int { return s.table.Len() }

// Size returns the bytes that the set occupies.
func (s *KeySet) Size() int {
	size := s.table.Size()
	for _, f := range s.fields {
		if f.strings != nil {
			size += f.strings.Size()
		}
	}
	return size
}

// KeySetSize returns the bytes, apart from strings, of a set that is reserved for n rows.
func KeySetSize(columns []types.Type, n int, withNulls bool) int {
	units := 0
	for _, column := range columns {
		units += fieldSize(column)
	}
	words := (units + 1) / 2
	if withNulls {
		words += vector.MaskWords(len(columns))
	}
	return SizeFor(n, words)
}

// ReserveStrings makes room in a column for n more strings of the given bytes in all.
func (s *KeySet) ReserveStrings(column, n, bytes int) { s.fields[column].strings.Reserve(n, bytes) }

// AllowNulls lays the keys out for NULLs. Add does so when it must, but then moves every key.
func (s *KeySet) AllowNulls() {
	if !s.hasNullBits() {
		s.table.Widen(vector.MaskWords(len(s.fields)))
	}
}

// Growth returns about the most bytes that adding n rows would allocate.
func (s *KeySet) Growth(n int) int {
	bytes := s.table.Growth(n)
	for _, f := range s.fields {
		if f.strings != nil {
			bytes += f.strings.Growth(n)
		}
	}
	return bytes
}

// Reserve makes room for n more rows.
func (s *KeySet) Reserve(n int) { s.table.Reserve(n) }

func (s *KeySet) hasNullBits() bool { return s.table.words > s.valueWords }

// Add sets numbers[i] to the number of row i of the columns, adding the rows that are new.
func (s *KeySet) Add(numbers []uint32, columns []*vector.Vector) {
	for _, column := range columns {
		if !s.hasNullBits() && column.Nulls.Any() {
			s.AllowNulls()
		}
	}
	s.table.Add(numbers, s.encoder.encode(columns))
}

// Finder looks rows up, for one goroutine, in a set that no longer changes.
type Finder struct{ encoder encoder }

// NewFinder returns a finder for the set.
func (s *KeySet) NewFinder() *Finder {
	finder := new(Finder)
	finder.encoder.reset(s, false)
	return finder
}

// Find sets entries[i] to the number of row i of the columns plus one, or to 0 if it is absent.
func (f *Finder) Find(entries []uint32, columns []*vector.Vector) {
	set := f.encoder.set
	set.table.Find(entries, f.encoder.encode(columns))
	if set.hasNullBits() {
		return
	}
	for _, column := range columns {
		for row := range column.Nulls.All() {
			entries[row] = 0
		}
	}
}

// Decode makes dst one column of the rows with the given numbers. It only reads the set.
func (s *KeySet) Decode(dst *vector.Vector, column int, numbers []uint32) {
	f, words, keys := s.fields[column], s.table.words, s.table.Keys()
	units := vector.Cast[uint32](vector.Raw(keys))
	switch {
	case f.class == types.Bytes:
		codes := make([]uint32, len(numbers))
		for i, number := range numbers {
			codes[i] = units[2*int(number)*words+f.offset]
		}
		dst.Gather(f.strings.Entries(), codes)
	case f.class == types.Floating:
		values := dst.ResetFloats(len(numbers))
		for i, number := range numbers {
			values[i] = math.Float64frombits(keys[int(number)*words+f.offset/2])
		}
	case f.size == 4:
		decodeWides(dst, keys, words, f.offset/2, numbers)
	default:
		values := dst.ResetInt64s(len(numbers))
		for i, number := range numbers {
			if f.size == 1 {
				values[i] = int64(int32(units[2*int(number)*words+f.offset]))
			} else {
				values[i] = int64(keys[int(number)*words+f.offset/2])
			}
		}
		dst.FitBounds()
	}
	if s.hasNullBits() {
		nulls, word := dst.OwnNulls(), s.valueWords+column/64
		for i, number := range numbers {
			nulls[i/64] |= keys[int(number)*words+word] >> (column % 64) & 1 << (i % 64)
		}
	}
}

// decodeWides gives Ints if all the values fit.
func decodeWides(dst *vector.Vector, keys []uint64, words, offset int, numbers []uint32) {
	value := func(number uint32) types.Int128 {
		key := keys[int(number)*words+offset:]
		return types.Int128{Lo: key[0], Hi: int64(key[1])}
	}
	narrow := dst.ResetInt64s(len(numbers))
	for i, number := range numbers {
		var fits bool
		if narrow[i], fits = value(number).Int64(); fits {
			continue
		}
		wide := dst.ResetWides(len(numbers))
		for i, number := range numbers {
			wide[i] = value(number)
		}
		return
	}
	dst.FitBounds()
}

// Partition splits the numbers into 2^bits ascending lists, bits being at most 8. Equal rows of
// different sets for the same types fall into the same list. It calls pause after every batch
// of rows, and gives up if that fails.
func (s *KeySet) Partition(bits int, pause func() error) ([][]uint32, error) {
	partOf, sizes := make([]uint8, s.Len()), make([]int, 1<<bits)
	key := make([]uint64, s.valueWords)
	units := vector.Cast[uint32](vector.Raw(key))
	for number := range partOf {
		if number%vector.BatchRows == 0 {
			if err := pause(); err != nil {
				return nil, err
			}
		}
		copy(key, s.table.key(uint32(number+1)))
		hash := ^seed // another hash than the tag, so that one partition spreads over a whole table
		for i := range s.fields {
			if f := &s.fields[i]; f.strings != nil {
				hash = mix(hash, xxh3.Hash(f.strings.Entries().Bytes(int(units[f.offset]))))
				units[f.offset] = 0
			}
		}
		for _, word := range key {
			hash = mix(hash, word)
		}
		partOf[number] = uint8(hash >> (64 - bits))
		sizes[partOf[number]]++
	}
	parts, all := make([][]uint32, len(sizes)), make([]uint32, len(partOf))
	for part, size := range sizes {
		parts[part], all = all[:0:size], all[size:]
	}
	for number, part := range partOf {
		parts[part] = append(parts[part], uint32(number))
	}
	return parts, nil
}
