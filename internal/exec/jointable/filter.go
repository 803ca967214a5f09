package jointable

import (
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/exec/hashtable"
	"tidemark/internal/plan"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

const (
	// maxExactKeys is the most distinct keys that a filter lists.
	maxExactKeys = 1024
	// A range of keys gets a bitmap if that takes up to bitmapBitsPerKey, plus bitmapSlack. It is
	// exact and needs no hashing, so it may be larger than the Bloom filter that it stands in for.
	bitmapBitsPerKey = 64
	bitmapSlack      = 1 << 20
	// With three bits set for each key, bloomKeysPerWord lets about one in fifty other keys pass.
	bloomKeysPerWord = 6
)

// Filter admits the values that one key takes in a build side, and few others. Observe sees every
// chunk, which gives it bounds and perhaps the exact set. It is then usable, and becomes sharper
// if Add sees every chunk too.
type Filter struct {
	key    Key
	barred plan.FilterForms
	// openBelow and openAbove admit all that lies beyond the keys on that side.
	openBelow, openAbove bool
	rows                 int
	extent               extent
	// bounds serves the classes for which extent has none. It is unset until bounded.
	bounds  catalog.Range
	bounded bool
	// exact is nil if the keys are too many.
	exact *hashtable.KeySet
	// At most one of these is set: a bit for each place in the range, or a Bloom filter.
	bitmap vector.Mask
	bloom  []uint64

	part    vector.Vector
	numbers []uint32
	hashes  []uint64
}

// NewFilter returns a filter of no values, which takes none of the barred forms.
func NewFilter(key Key, barred plan.FilterForms) *Filter {
	f := &Filter{key: key, barred: barred}
	if f.mayUse(plan.SetForm) {
		f.exact = new(hashtable.KeySet)
		f.exact.Reset([]types.Type{key.Type})
	}
	return f
}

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
	for from := 0; from < v.Len && f.exact != nil; from += maxExactKeys {
		f.part.Slice(v, from, min(from+maxExactKeys, v.Len))
		f.numbers = vector.Resize(f.numbers, f.part.Len)
		if f.exact.Add(f.numbers, []*vector.Vector{&f.part}); f.exact.Len() > maxExactKeys {
			f.exact = nil
		}
	}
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
	if !f.bounded || types.Compare(v.Class(), low, f.bounds.Low) < 0 {
		f.bounds.Low = low
	}
	if !f.bounded || types.Compare(v.Class(), high, f.bounds.High) > 0 {
		f.bounds.High = high
	}
	f.bounded = true
}

// denseRange returns the range of the keys, if it is to have a bitmap.
func (f *Filter) denseRange() (keyRange, bool) {
	keys, narrow := f.extent.narrowRange()
	return keys, narrow && f.mayUse(plan.SetForm) && keys.places() <= f.rows*bitmapBitsPerKey+bitmapSlack
}

// Size returns the bytes that Add needs. If that is 0, Add can improve nothing and must not be called.
func (f *Filter) Size() int {
	switch keys, dense := f.denseRange(); {
	case dense && f.exact == nil && keys.places() == f.rows+1 && f.mayUse(plan.MinMaxForm):
		return 0 // all but surely these are consecutive, and then the bounds say everything
	case dense && f.rows > 0:
		return 8 * vector.MaskWords(keys.places())
	case f.exact != nil || !f.mayUse(plan.BloomForm):
		return 0
	default:
		return 8 * (f.rows/bloomKeysPerWord + 1)
	}
}

// Add sets the bits of a chunk's keys.
func (f *Filter) Add(chunk *vector.Batch) {
	v := chunk.Columns[f.key.Position]
	if keys, dense := f.denseRange(); dense {
		if f.bitmap == nil {
			f.bitmap = vector.NewMask(keys.places())
		}
		f.numbers = vector.Resize(f.numbers, v.Len)
		keys.place(f.numbers, v)
		f.bitmap.SetAll(f.numbers)
		return
	}
	if f.bloom == nil {
		f.bloom = make([]uint64, f.Size()/8)
	}
	f.hashes = catalog.HashRows(f.hashes, []*vector.Vector{v})
	for _, hash := range f.hashes {
		f.bloom[bloomWord(hash, len(f.bloom))] |= bloomPattern(hash)
	}
}

func bloomWord(hash uint64, words int) uint64 { return hash >> 32 * uint64(words) >> 32 }

func bloomPattern(hash uint64) uint64 {
	return 1<<(hash>>14&63) | 1<<(hash>>20&63) | 1<<(hash>>26&63)
}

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
	if f.exact != nil {
		ranges = f.points()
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

// points lists the exact set in order, without NULL.
func (f *Filter) points() []catalog.Range {
	var keys vector.Vector
	rows := vector.Sequence(nil, 0, f.exact.Len())
	f.exact.Decode(&keys, 0, rows)
	slices.SortFunc(rows, func(a, b uint32) int { return vector.Compare(&keys, int(a), &keys, int(b)) })
	points := make([]catalog.Range, 0, len(rows))
	for _, row := range rows {
		if value := keys.Value(int(row)); !value.Null {
			points = append(points, catalog.Range{Low: value, High: value})
		}
	}
	return points
}
