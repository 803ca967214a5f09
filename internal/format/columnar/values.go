package columnar

import (
	"fmt"
	"math"
	"slices"

	"tidemark/internal/memory"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// Padding is the capacity that follows a Buffer's bytes and Values.Text, for loops that move whole blocks.
const Padding = 128

// Buffer is reused memory, which stays charged to its account.
type Buffer struct{ data []byte }

// Resize returns size bytes of unspecified contents.
func (b *Buffer) Resize(account *memory.Account, size int) ([]byte, error) {
	if size+Padding > cap(b.data) {
		capacity := (size + min(size, cap(b.data))/4 + Padding + 15) &^ 15
		if err := account.Hold(int64(capacity - cap(b.data))); err != nil {
			return nil, err
		}
		b.data = memory.MakeTable[byte](capacity)
	}
	return b.data[:size], nil
}

// Values collects a run of one column's values as the file has them, in just one of its lists. It has
// either a value for every row, or none for the NULL rows.
type Values struct {
	Account *memory.Account
	// Wanted, unless nil, marks the rows that matter. A cursor may give the others as empty strings.
	Wanted vector.Mask
	Nulls  vector.Mask
	Ints   []int64
	Wides  []types.Int128
	Floats []float64
	// String i is Text[Offsets[i]:Offsets[i+1]]. Call Room before adding any.
	Text    []byte
	Offsets []uint32

	// Parts take the elements, the keys and values, or the fields of a nested column. See Extents and Expect.
	Parts        []*Values
	starts, ends []uint32
	rows         int
	afforded     int64

	// Strings that all come from one dictionary stay codes.
	codes      []uint32
	dictionary *Dictionary
	strays     vector.Mask
}

// Reset drops all values.
func (v *Values) Reset() {
	v.Ints, v.Wides, v.Floats, v.Text = v.Ints[:0], v.Wides[:0], v.Floats[:0], v.Text[:0]
	v.Offsets, v.codes, v.dictionary = append(v.Offsets[:0], 0), v.codes[:0], nil
	v.rows = 0
	for _, part := range v.Parts {
		part.Reset()
	}
}

// Extend lengthens a list by n elements, and returns them for the caller to fill.
func Extend[T any](list *[]T, n int) []T {
	start := len(*list)
	*list = slices.Grow(*list, n)[:start+n]
	return (*list)[start:]
}

// Room gives Text the capacity for more bytes, and Padding after them.
func (v *Values) Room(bytes int) error {
	if v.dictionary != nil {
		dictionary := v.dictionary
		v.dictionary = nil
		if err := v.spellOut(dictionary, v.codes); err != nil {
			return err
		}
	}
	size := len(v.Text) + bytes
	if bytes >= 0 && size+Padding <= cap(v.Text) {
		return nil
	}
	if bytes < 0 || size > MaxPieceBytes {
		return fmt.Errorf("the strings of a dictionary or of one batch of rows pass the limit of %d MiB", MaxPieceBytes>>20)
	}
	capacity := min(max(size, 2*cap(v.Text)), MaxPieceBytes) + Padding
	if err := v.Account.Hold(int64(capacity - cap(v.Text))); err != nil {
		return err
	}
	v.Text = append(memory.MakeTable[byte](capacity)[:0], v.Text...)
	return nil
}

// AppendString adds one string.
func (v *Values) AppendString(value []byte) error {
	if err := v.Room(len(value)); err != nil {
		return err
	}
	v.Text = append(v.Text, value...)
	v.Offsets = append(v.Offsets, uint32(len(v.Text)))
	return nil
}

// ExtendStrings adds strings of the given lengths, and returns their bytes for the caller to fill.
func (v *Values) ExtendStrings(lengths []int64) ([]byte, error) {
	size := 0
	for _, length := range lengths {
		if uint64(length) > MaxPieceBytes {
			return nil, CheckSize("a string", length, MaxPieceBytes)
		}
		size += int(length)
	}
	if err := v.Room(size); err != nil {
		return nil, err
	}
	ends, end := Extend(&v.Offsets, len(lengths)), uint32(len(v.Text))
	for i, length := range lengths {
		end += uint32(length)
		ends[i] = end
	}
	return Extend(&v.Text, size), nil
}

// AppendCoded adds the entries of a dictionary that codes lists.
func (v *Values) AppendCoded(d *Dictionary, codes []uint32) error {
	if len(codes) == 0 {
		return nil
	}
	v.strays = vector.Resize(v.strays, vector.MaskWords(len(codes)))
	if kernel.Between(v.strays, codes, uint32(d.size), math.MaxUint32); v.strays.Any() {
		return fmt.Errorf("a value refers to entry %d of a dictionary of %d", slices.Max(codes), d.size)
	}
	switch {
	case len(d.ints) > 0:
		kernel.Gather(Words(Extend(&v.Ints, len(codes))), Words(d.ints), codes)
	case len(d.floats) > 0:
		kernel.Gather(Words(Extend(&v.Floats, len(codes))), Words(d.floats), codes)
	case len(d.wides) > 0:
		for _, code := range codes {
			v.Wides = append(v.Wides, d.wides[code])
		}
	case len(v.Offsets) == 1: // a group has one dictionary
		v.dictionary, v.codes = d, append(v.codes, codes...)
	default:
		return v.spellOut(d, codes)
	}
	return nil
}

func (v *Values) spellOut(d *Dictionary, codes []uint32) error {
	for _, code := range codes {
		if err := v.AppendString(d.strings.Flat(int(code))); err != nil {
			return err
		}
	}
	return nil
}

// Words returns the bits of values, in place.
func Words[T int64 | float64](values []T) []uint64 { return vector.Cast[uint64](vector.Raw(values)) }

// Dictionary is values that others refer to by number. It never changes.
type Dictionary struct {
	size    int
	ints    []int64
	wides   []types.Int128
	floats  []float64
	strings *vector.Vector
	// sound says that every string can be loaded.
	sound bool
}

// DictionaryBuilder makes a column's dictionaries, and keeps the latest one charged to the account.
type DictionaryBuilder struct {
	// Values takes the entries.
	Values  Values
	charged int64
	// checked is the number of strings in the last dictionary built, and unsound is set if one is bad.
	checked int
	unsound bool
}

// entryBytes is the most that a dictionary's entry takes, apart from its text.
const entryBytes = 16

// Restart begins a new dictionary. Those built before stay valid.
func (b *DictionaryBuilder) Restart(account *memory.Account) {
	account.Shrink(b.charged + int64(cap(b.Values.Text)))
	*b = DictionaryBuilder{Values: Values{Account: account}}
	b.Values.Reset()
}

// Expect must precede adding entries to Values.
func (b *DictionaryBuilder) Expect(entries int64) error {
	if entries < 0 || entries > (MaxPieceBytes-b.charged)/entryBytes {
		return fmt.Errorf("a dictionary claims %d entries, and the limit is %d", entries, MaxPieceBytes/entryBytes)
	}
	if err := b.Values.Account.Hold(entries * entryBytes); err != nil {
		return err
	}
	b.charged += entries * entryBytes
	return nil
}

// Build returns a dictionary of the entries so far. More may be added, for a later one.
func (b *DictionaryBuilder) Build(column *Column) *Dictionary {
	v := &b.Values
	count := len(v.Offsets) - 1
	d := &Dictionary{size: len(v.Ints) + len(v.Wides) + len(v.Floats) + count, ints: v.Ints, wides: v.Wides, floats: v.Floats}
	if count > 0 {
		b.unsound = b.unsound || !column.allSound(v.Text, v.Offsets[b.checked:])
		b.checked, d.sound = count, !b.unsound
		d.strings = (&vector.Vector{Layout: vector.Strings, Len: count, Data: v.Text, Offsets: v.Offsets}).Freeze()
	}
	return d
}
