package jointable

import (
	"math"

	"tidemark/internal/exec/hashtable"
	"tidemark/internal/plan"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

const (
	// A test pays if it drops so many eighths of the rows. Right below its join it repeats some of
	// the join's own lookup, and has to drop more.
	minDropped, minDroppedBelowJoin = 1, 4
	// maxRest is the most batches that go by untested, so that a filter notices when the data changes.
	maxRest = 63
	// The live rows are copied out first if they are fewer than one in selectRatio, or one in
	// localSelectRatio where the bits that a batch needs lie close together.
	selectRatio, localSelectRatio = 2, 64
	// localSpread is the most places for each row that the keys of such a batch span.
	localSpread = 12
)

// Tester applies a filter for one goroutine. While it drops few rows it skips ever more batches.
type Tester struct {
	filter        *Filter
	minDropped    int
	rest, resting int

	// entries holds the verdicts on the dictionary dictID.
	entries vector.Mask
	dictID  uint64

	// parts has a tester for each part of a union.
	parts           []*Tester
	tried, admitted vector.Mask

	finder        *hashtable.Finder
	selector      vector.Selector
	selected      vector.Vector
	packed, nulls vector.Mask
	scratch       scratch
}

// NewTester returns a tester for the filter, which must no longer change. belowJoin tells that the
// rows go straight to the filter's own join.
func (f *Filter) NewTester(belowJoin bool) *Tester {
	if belowJoin {
		return &Tester{filter: f, minDropped: minDroppedBelowJoin}
	}
	return &Tester{filter: f, minDropped: minDropped}
}

// Due is called once for each batch, and reports whether Narrow should be called for it.
func (t *Tester) Due() bool {
	if t.resting == 0 {
		return true
	}
	t.resting--
	return false
}

// Narrow takes out of live the rows of key that the filter does not admit.
func (t *Tester) Narrow(live vector.Mask, key *vector.Vector) {
	before, ratio := t.selector.Choose(live), selectRatio
	if t.isLocal(key) {
		ratio = localSelectRatio
	}
	if before*ratio >= key.Len || before == 0 {
		t.keep(live, key)
	} else {
		t.selector.Select(&t.selected, key)
		t.packed = t.packed.Filled(before)
		t.keep(t.packed, &t.selected)
		t.packed = t.packed.Padded(len(t.packed) + kernel.SpareMaskWords)
		kernel.Deposit(live, t.packed)
	}
	t.learn(before, live.Count())
}

func (t *Tester) isLocal(key *vector.Vector) bool {
	if key.Layout == vector.Dict {
		return key.Dict.Len <= 64*kernel.MinMarkWords
	}
	bitmap := t.filter.bitmap
	return bitmap != nil && (len(bitmap) <= kernel.MinMarkWords || uint64(key.Max-key.Min) <= uint64(localSpread*key.Len))
}

func (t *Tester) learn(before, after int) {
	if 8*(before-after) >= t.minDropped*before {
		t.rest = 0
	} else {
		t.rest = min(2*t.rest+1, maxRest)
	}
	t.resting = t.rest
}

// keep takes out of rows those that the filter does not admit.
func (t *Tester) keep(rows vector.Mask, key *vector.Vector) {
	t.nulls = t.nulls[:0]
	if t.filter.admitsNull() && key.Nulls != nil {
		t.nulls = append(t.nulls, key.Nulls...)
		t.nulls.And(rows)
	}
	rows.AndNot(key.Nulls)
	if dict := key.Dict; key.Layout == vector.Dict && (dict.Len <= key.Len || dict.ID != 0 && dict.ID == t.dictID) {
		if dict.ID == 0 || dict.ID != t.dictID {
			t.entries, t.dictID = t.entries.Filled(dict.Len), dict.ID
			t.keepValues(t.entries, dict)
			t.entries = t.entries.Padded(kernel.MinMarkWords)
		}
		rows.KeepMarked(key, 0, t.entries)
	} else {
		t.keepValues(rows, key)
	}
	rows.Or(t.nulls)
}

// keepValues is keep with an unspecified verdict on NULLs.
func (t *Tester) keepValues(rows vector.Mask, v *vector.Vector) {
	f, s := t.filter, &t.scratch
	keys, integers := f.extent.integers()
	switch {
	case f.parts != nil:
		t.keepInAnyPart(rows, v)
		return
	case f.bitmap != nil:
		single := packing{keys, []packedKey{{keys, 1}}}
		keys.keepMarked(rows, single.pack(rows, []*vector.Vector{v}, s), f.bitmap, s)
		return
	case f.exact != nil && (f.bloom == nil || v.Layout != vector.Ints):
		if t.finder == nil {
			t.finder = f.exact.NewFinder()
		}
		s.numbers, s.mask = vector.Resize(s.numbers, v.Len), vector.Resize(s.mask, len(rows))
		t.finder.Find(s.numbers, []*vector.Vector{v})
		kernel.Between(s.mask, s.numbers, 1, math.MaxUint32)
		rows.And(s.mask)
		return
	case f.bloom != nil:
		kernel.KeepInBloom(rows, bloomKeys(v, s), f.bloom)
	}
	if v.Layout == vector.Ints && integers && f.mayUse(plan.MinMaxForm) {
		if f.openBelow {
			keys.least = math.MinInt64
		}
		if f.openAbove {
			keys.greatest = math.MaxInt64
		}
		keys.keepWithin(rows, v, s)
	}
}
