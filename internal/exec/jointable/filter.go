package jointable

import (
	"math/bits"
	"slices"
	"sync/atomic"

	"tidemark/internal/catalog"
	"tidemark/internal/exec/hashtable"
	"tidemark/internal/plan"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

const (
	// maxExactKeys is the most distinct keys that a filter lists.
	maxExactKeys = 1024
	// maxLoneKeys is the most that it lists one by one, which can rule buckets out, if some are consecutive.
	maxLoneKeys = 16
	// A range of keys gets a bitmap if that takes up to rankFactor bits for each key, plus bitmapSlack, or
	// up to bitsPerProbe for each row to be tested and at most maxProbedBits. It is exact, needs no hashing
	// and is read in order by keys that come in order, so it may be far larger than a Bloom filter.
	bitmapSlack                 = 1 << 20
	bitsPerProbe, maxProbedBits = 8, 1 << 26
	// With three bits set for each key, bloomKeysPerWord lets about one in fifty other keys pass.
	bloomKeysPerWord = 6
	// Few keys get many words, which let still fewer pass.
	bloomWordsPerKey, roomyBloomWords = 4, 1 << 12
	// wideFactor is the same on all nodes, which test each other's filters.
	wideFactor = 0x9e3779b97f4a7c15
)

// Filter admits the values that one key takes in a build side, and few others. Observe sees every
// chunk, which gives it bounds. It is then usable, and becomes sharper if Add sees every chunk too.
type Filter struct {
	key    Key
	barred plan.FilterForms
	// openBelow and openAbove admit all that lies beyond the keys on that side.
	openBelow, openAbove bool
	// probes is about how many rows it will test.
	rows, probes int
	extent       extent
	// bounds serves the classes for which extent has none. It is unset until bounded.
	bounds  catalog.Range
	bounded bool
	// exact is nil if the keys are too many, or if there is a bitmap.
	exact *hashtable.KeySet
	// At most one of these is set: a bit for each place in the range, or a Bloom filter.
	bitmap vector.Mask
	bloom  []uint64
	// parts, if not nil, are the filters of which this one is the union. It then has only bounds of its own.
	parts  []*Filter
	memory stock
	adding bool

	part vector.Vector
}

// NewFilter returns a filter of no values, which takes none of the barred forms, for about probes rows.
func NewFilter(key Key, barred plan.FilterForms, probes int) *Filter {
	return &Filter{key: key, barred: barred, probes: probes}
}

// Recycle ends the use of the filter.
func (f *Filter) Recycle() { f.memory.release() }

// NewBound returns a filter that admits all up to the greatest key if upper is set, and else all from the least.
func NewBound(key Key, upper bool) *Filter {
	return &Filter{key: key, barred: plan.SetForm | plan.BloomForm, openBelow: upper, openAbove: !upper}
}

func (f *Filter) mayUse(form plan.FilterForms) bool { return f.barred&form == 0 }

// Observe takes note of a chunk.
func (f *Filter) Observe(chunk *vector.Batch) {
	v := chunk.Columns[f.key.Position]
	f.extent.observe(v, f.rows == 0)
	f.rows += v.Len
	f.widenBounds(v)
}

// widenBounds takes in what lies under NULLs too, which can only admit more.
func (f *Filter) widenBounds(v *vector.Vector) {
	low, high := types.IntValue(v.Min), types.IntValue(v.Max)
	if v.Layout != vector.Ints {
		f.part.View(entriesOf(v))
		f.part.Nulls = nil
		least, greatest := 0, 0
		for row := 1; row < f.part.Len; row++ {
			if vector.Compare(&f.part, row, &f.part, greatest) > 0 {
				greatest = row
			} else if vector.Compare(&f.part, row, &f.part, least) < 0 {
				least = row
			}
		}
		low, high = f.part.Value(least), f.part.Value(greatest)
	}
	f.widenTo(v.Class(), low, high)
}

func (f *Filter) widenTo(class types.Class, low, high types.Value) {
	if !f.bounded || types.Compare(class, low, f.bounds.Low) < 0 {
		f.bounds.Low = low
	}
	if !f.bounded || types.Compare(class, high, f.bounds.High) > 0 {
		f.bounds.High = high
	}
	f.bounded = true
}

// denseRange returns the range of the keys, if it is to have a bitmap.
func (f *Filter) denseRange() (keyRange, bool) {
	keys, integers := f.extent.integers()
	most := max(f.rows*rankFactor+bitmapSlack, bitsPerProbe*min(f.probes, maxProbedBits/bitsPerProbe))
	return keys, integers && keys.narrow() && f.mayUse(plan.SetForm) && keys.places() <= most
}

// Size returns the bytes that Add needs. If that is 0, Add can improve nothing and must not be called.
func (f *Filter) Size() int {
	switch keys, dense := f.denseRange(); {
	case f.rows == 0 || !f.mayUse(plan.SetForm) && !f.mayUse(plan.BloomForm):
		return 0
	case dense:
		return 8 * markWords(keys.places())
	default:
		return 8 * max(f.rows/bloomKeysPerWord, min(f.rows*bloomWordsPerKey, roomyBloomWords))
	}
}

// Add takes in the keys of some of the chunks.
func (f *Filter) Add(chunks []*vector.Batch, crew *Crew) (err error) {
	keys, dense := f.denseRange()
	if !dense {
		return f.addSparse(chunks, crew)
	}
	if f.bitmap == nil {
		if f.bitmap, err = takeZeros[uint64](crew, &f.memory, f.Size()/8); err != nil {
			return err
		}
	}
	return markPlaces(crew, f.bitmap, chunks, func(chunk int, s *scratch) []uint32 {
		v := chunks[chunk].Columns[f.key.Position]
		s.numbers = vector.Resize(s.numbers, v.Len)
		keys.place(s.numbers, v)
		for row := range v.Nulls.All() {
			s.numbers[row] = 0
		}
		return s.numbers
	})
}

func (f *Filter) addSparse(chunks []*vector.Batch, crew *Crew) (err error) {
	if !f.adding && f.mayUse(plan.SetForm) {
		f.exact = new(hashtable.KeySet)
		f.exact.Reset([]types.Type{f.key.Type})
	}
	if !f.adding && f.mayUse(plan.BloomForm) {
		if f.bloom, err = takeZeros[uint64](crew, &f.memory, f.Size()/8); err != nil {
			return err
		}
	}
	f.adding = true
	err = crew.eachChunk(len(chunks), 1, func(_, chunk int, s *scratch) { f.addExactly(chunks[chunk].Columns[f.key.Position], s) })
	if err != nil || f.bloom == nil {
		return err
	}
	tasks := crew.tasksFor(rowsIn(chunks) / bloomKeysPerWord)
	return crew.eachChunk(len(chunks), tasks, func(_, chunk int, s *scratch) {
		for _, key := range bloomKeys(chunks[chunk].Columns[f.key.Position], s) {
			if word, pattern := kernel.BloomBits(key, len(f.bloom)); tasks == 1 {
				f.bloom[word] |= pattern
			} else if atomic.LoadUint64(&f.bloom[word])&pattern != pattern {
				atomic.OrUint64(&f.bloom[word], pattern)
			}
		}
	})
}

func (f *Filter) addExactly(v *vector.Vector, s *scratch) {
	for from := 0; from < v.Len && f.exact != nil; from += maxExactKeys {
		f.part.Slice(v, from, min(from+maxExactKeys, v.Len))
		s.numbers = vector.Resize(s.numbers, f.part.Len)
		if f.exact.Add(s.numbers, []*vector.Vector{&f.part}); f.exact.Len() > maxExactKeys {
			f.exact = nil
		}
	}
}

// bloomKeys returns a word for each row, which depends on its value and not on the layout.
func bloomKeys(v *vector.Vector, s *scratch) []uint64 {
	switch v.Layout {
	case vector.Ints:
		return wordsOf(v.Int64s(&s.ints))
	case vector.Wides:
		s.hashes = vector.Resize(s.hashes, v.Len)
		for row, wide := range vector.As[types.Int128](v) {
			s.hashes[row] = wide.Lo + uint64(wide.Hi-int64(wide.Lo)>>63)*wideFactor
		}
	default:
		s.hashes = catalog.HashRows(s.hashes, []*vector.Vector{v})
	}
	return s.hashes
}

// Hashes reports whether the filter is a Bloom filter, as that of keys too sparse for a bitmap is.
func (f *Filter) Hashes() bool { return f.bloom != nil }

func (f *Filter) admitsNull() bool { return f.key.NullSafe && f.extent.hasNulls }

// Constraint returns what the filter implies about a stored column of type t.
func (f *Filter) Constraint(position int, t types.Type) catalog.Constraint {
	constraint := catalog.Constraint{Column: position, Null: f.admitsNull()}
	ranges := []catalog.Range{f.bounds}
	if f.openBelow || !f.mayUse(plan.MinMaxForm) {
		ranges[0].Low = types.NullValue()
	}
	if f.openAbove || !f.mayUse(plan.MinMaxForm) {
		ranges[0].High = types.NullValue()
	}
	if points, few := f.points(); few {
		ranges = points
	}
	least, greatest := t.Range()
	for _, r := range ranges {
		if t.Class() == types.Integral { // the key's type may be wider than the column's
			if r.Low.Null || r.Low.Int.Less(least) {
				r.Low = types.Value{Int: least}
			}
			if r.High.Null || greatest.Less(r.High.Int) {
				r.High = types.Value{Int: greatest}
			}
		}
		if r.Low.Null || r.High.Null || types.Compare(t.Class(), r.Low, r.High) <= 0 {
			constraint.Ranges = append(constraint.Ranges, r)
		}
	}
	return constraint
}

// points lists the keys in order, without NULL, if they are few.
func (f *Filter) points() (points []catalog.Range, few bool) {
	marked := 0
	for _, word := range f.bitmap {
		if marked += bits.OnesCount64(word); marked > maxExactKeys {
			return nil, false
		}
	}
	for place := range f.bitmap.All() {
		value := types.IntValue(f.extent.least + int64(place-1))
		if marked > maxLoneKeys && len(points) > 0 && f.bitmap.Has(place-1) {
			points[len(points)-1].High = value
		} else {
			points = append(points, catalog.Range{Low: value, High: value})
		}
	}
	if f.exact == nil {
		return points, f.bitmap != nil || f.rows == 0
	}
	var keys vector.Vector
	rows := vector.Sequence(nil, 0, f.exact.Len())
	f.exact.Decode(&keys, 0, rows)
	slices.SortFunc(rows, func(a, b uint32) int { return vector.Compare(&keys, int(a), &keys, int(b)) })
	for _, row := range rows {
		if value := keys.Value(int(row)); !value.Null {
			points = append(points, catalog.Range{Low: value, High: value})
		}
	}
	return points, true
}
