package hashtable

import (
	"tidemark/internal/memory"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// KeySet numbers the distinct rows of some columns from 0. NULL equals NULL, NaN equals NaN, and
// -0 equals 0. Its table holds a 32-bit hash of each key, the tag, beside its number; the keys lie
// in order of number, and settle whether equal tags mean equal keys. Call Reset before use, and do
// not copy it after.
type KeySet struct {
	prober
	scope   Scope
	table   Table
	keys    Rows
	keeper  keeper
	repeats runFinder
}

// Scope places a set among others with which it exchanges rows. The zero value suits a lone set.
type Scope struct {
	// Place differs between the sets.
	Place int
	// SharedBits counts the leading bits of the hash that have been used to pick this set's keys.
	SharedBits int
	// SpareBytes is how much the set may spend on speed alone, for an array and again for dictionaries.
	SpareBytes int
	// Vocabulary, if there is one, is the same for all the sets.
	Vocabulary *Vocabulary
}

// Reset makes the set an empty one for columns of the given types, of which there is at least one.
func (s *KeySet) Reset(columns []types.Type) { s.ResetIn(Scope{}, columns) }

// ResetIn is Reset for a set that is not alone.
func (s *KeySet) ResetIn(scope Scope, columns []types.Type) {
	s.scope, s.set, s.view, s.layout = scope, s, texts{}, newLayout(columns, true)
	s.keeper = keeper{texts: &s.view, index: placeShelves + 2*scope.Place}
	s.encoder.keeper, s.pinBytes = &s.keeper, scope.SpareBytes
	s.speaker = speaker{vocabulary: scope.Vocabulary}
	s.shortcut.spare = scope.SpareBytes / 4
	s.Clear()
}

// Clear empties the set, which keeps the memory of its table. Sets that inherited from it must
// not be used again.
func (s *KeySet) Clear() {
	s.table.clear()
	s.Release()
	s.keys.reset(0, s.valueWords)
	s.reset(s.layout, &s.view)
	s.shortcut.forget()
}

// Release recycles the memory of the strings, after the last use of the set and of its heirs.
func (s *KeySet) Release() { s.keeper.release() }

// Inherit lets the set take rows of another, and of its Backlog, which must not change from then on.
func (s *KeySet) Inherit(other *KeySet) { s.view.inherit(&other.view) }

// Len returns the number of distinct rows.
func (s *KeySet) Len() int { return s.keys.len }

// Size returns the bytes that the set occupies.
func (s *KeySet) Size() int {
	return s.table.Size() + 8*cap(s.keys.words) + s.keeper.size() + s.shortcut.size()
}

// StringBytes returns the part of Size that is strings.
func (s *KeySet) StringBytes() int { return s.keeper.size() }

// KeySetSize returns the bytes, apart from strings, of a set that is reserved for n rows.
func KeySetSize(columns []types.Type, n int, withNulls bool) int {
	l := newLayout(columns, true)
	if withNulls {
		return SizeFor(n) + 8*n*l.nullableWords()
	}
	return SizeFor(n) + 8*n*l.valueWords
}

// AllowNulls lays the keys out for NULLs. Add does so when it must, but then moves every key.
func (s *KeySet) AllowNulls() {
	s.width = s.nullableWords()
	s.keys.widen(s.width)
}

// Growth returns about the most bytes, apart from strings, that adding n rows would allocate.
func (s *KeySet) Growth(n int) int { return s.table.growth(n) + 8*s.grownWords(n) }

// grownWords returns the room for keys that n more would bring about, or 0 if they fit.
func (s *KeySet) grownWords(n int) int {
	if need := (s.keys.len + n) * s.keys.width; need > cap(s.keys.words) {
		return max(need, 2*cap(s.keys.words))
	}
	return 0
}

// Reserve makes room for n more rows.
func (s *KeySet) Reserve(n int) {
	s.table.Reserve(n)
	if words := s.grownWords(n); words > 0 {
		s.keys.words = append(memory.MakeTable[uint64](words)[:0], s.keys.words...)
	}
}

// Add sets numbers[i] to the number of row i of the columns, adding the rows that are new.
func (s *KeySet) Add(numbers []uint32, columns []*vector.Vector) { s.AddChosen(numbers, columns, nil) }

// AddChosen is Add for the listed rows, or for all if chosen is nil.
func (s *KeySet) AddChosen(numbers []uint32, columns []*vector.Vector, chosen []uint32) {
	s.resolve(numbers, columns, chosen, s.AddRows)
}

// Indexed reports whether the last rows were numbered through an array, and so without hashing.
func (s *KeySet) Indexed() bool { return s.shortcut.used }

// Encode returns the chosen rows of the columns, or all if chosen is nil, in the set's layout.
// They are valid until the set is given columns again, or these change.
func (s *KeySet) Encode(columns []*vector.Vector, chosen []uint32) *Rows {
	return s.encode(columns, columns[0].Len, chosen)
}

// AddRows is Add for rows from Encode, Gather or a Backlog.
func (s *KeySet) AddRows(numbers []uint32, rows *Rows) {
	s.keys.widen(rows.width)
	rows.widen(s.keys.width)
	s.width = max(s.width, rows.width)
	s.Reserve(rows.len)
	before := s.keys.len
	s.tag(numbers, rows)
	if fresh := s.table.add(numbers); len(fresh) == rows.len {
		s.keys.appendRange(rows, 0, rows.len)
	} else {
		s.keys.appendChosen(rows, fresh)
		for _, i := range s.clashes(numbers, 0, rows) {
			tag := s.tagOf(rows.hashes[i])
			bucket, slot := s.seek(tag, rows.row(int(i)))
			if bucket.Entries[slot] == 0 {
				s.table.count++
				s.keys.appendRange(rows, int(i), int(i)+1)
				bucket.Tags[slot], bucket.Entries[slot] = tag, uint32(s.table.count)
			}
			numbers[i] = bucket.Entries[slot] - 1
		}
	}
	s.keeper.keep(s.layout, s.keys.words[before*s.keys.width:], s.keys.width, s.backlogShelf())
}

func (s *KeySet) backlogShelf() int { return s.keeper.index + 1 }

// Gather makes dst the keys with the given numbers. It only reads the set.
func (s *KeySet) Gather(dst *Rows, numbers []uint32) {
	dst.reset(len(numbers), s.keys.width)
	gatherRows(dst.words, s.keys.words, dst.width, numbers)
	s.rehash(dst)
}

// Decode makes dst one column of the rows with the given numbers. It only reads the set.
func (s *KeySet) Decode(dst *vector.Vector, column int, numbers []uint32) {
	s.decode(dst, &s.view, &s.keys, column, numbers)
}

// Finder looks rows up, for one goroutine, in a set that no longer changes.
type Finder struct{ prober }

// NewFinder returns a finder for the set.
func (s *KeySet) NewFinder() *Finder {
	f := &Finder{prober{set: s}}
	f.view.inherit(&s.view)
	f.reset(s.layout, &f.view)
	f.width = s.keys.width
	return f
}

// Find sets entries[i] to the number of row i of the columns plus one, or to 0 if it is absent.
func (f *Finder) Find(entries []uint32, columns []*vector.Vector) {
	f.resolve(entries, columns, nil, f.FindRows)
}
