package jointable

import (
	"math"

	"tidemark/internal/catalog"
	"tidemark/internal/exec/hashtable"
	"tidemark/internal/plan"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

const (
	// A test pays if it drops so many eighths of the rows. Right below its join it repeats much of
	// the join's own lookup, and has to drop far more.
	minDropped, minDroppedBelowJoin = 1, 7
	// maxRest is the most batches that go by untested, so that a filter notices when the data changes.
	maxRest = 63
	// Rows are hashed one by one, so the live ones are gathered first if fewer than one in gatherRatio.
	gatherRatio = 2
)

// Tester applies a filter for one goroutine. While it drops few rows it skips ever more batches.
type Tester struct {
	filter        *Filter
	minDropped    int
	rest, resting int

	// entries holds the verdicts on the dictionary dictID.
	entries vector.Mask
	dictID  uint64

	finder          *hashtable.Finder
	gathered        vector.Vector
	columns         [1]*vector.Vector
	passed, scratch vector.Mask
	rows, numbers   []uint32
	hashes          []uint64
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
	before := live.Count()
	if t.filter.bitmap != nil || key.Layout == vector.Dict || before*gatherRatio >= key.Len {
		live.And(t.test(key))
	} else {
		t.rows = live.Rows(t.rows)
		t.gathered.Gather(key, t.rows)
		clear(live)
		for i := range t.test(&t.gathered).All() {
			live.Set(int(t.rows[i]))
		}
	}
	if 8*(before-live.Count()) >= t.minDropped*before {
		t.rest = 0
	} else {
		t.rest = min(2*t.rest+1, maxRest)
	}
	t.resting = t.rest
}

// test returns the rows that the filter admits.
func (t *Tester) test(key *vector.Vector) vector.Mask {
	if dict := key.Dict; key.Layout == vector.Dict && (dict.Len <= key.Len || dict.ID != 0 && dict.ID == t.dictID) {
		if dict.ID == 0 || dict.ID != t.dictID {
			t.entries, t.dictID = t.testValues(t.entries, dict), dict.ID
		}
		t.passed = vector.Resize(t.passed, vector.MaskWords(key.Len))
		kernel.GatherBits(t.passed, t.entries, key.Codes(&t.numbers))
	} else {
		t.passed = t.testValues(t.passed, key)
	}
	if t.filter.admitsNull() {
		t.passed.Or(key.Nulls)
	} else {
		t.passed.AndNot(key.Nulls)
	}
	return t.passed
}

// testValues marks the admitted rows in dst's memory. Its verdict on NULLs is unspecified.
func (t *Tester) testValues(dst vector.Mask, v *vector.Vector) vector.Mask {
	f := t.filter
	dst, t.columns[0] = vector.Resize(dst, vector.MaskWords(v.Len)), v
	t.numbers = vector.Resize(t.numbers, v.Len)
	switch {
	case f.bitmap != nil:
		keys, _ := f.denseRange()
		keys.find(t.numbers, v, &t.scratch)
		kernel.GatherBits(dst, f.bitmap, t.numbers)
		return dst
	case f.exact != nil:
		if t.finder == nil {
			t.finder = f.exact.NewFinder()
		}
		t.finder.Find(t.numbers, t.columns[:])
		kernel.Between(dst, t.numbers, 1, math.MaxUint32)
		return dst
	case f.bloom != nil:
		t.hashes = catalog.HashRows(t.hashes, t.columns[:])
		bloom, missing := f.bloom, t.hashes
		for row, hash := range missing {
			missing[row] = bloomPattern(hash) &^ bloom[bloomWord(hash, len(bloom))]
		}
		kernel.Between(dst, missing, 0, 0)
	default:
		dst = dst.Filled(v.Len)
	}
	if v.Layout == vector.Ints && !f.extent.wide && f.mayUse(plan.MinMaxForm) {
		least, greatest := f.extent.least, f.extent.greatest
		if f.openBelow {
			least = min(least, v.Min)
		}
		if f.openAbove {
			greatest = max(greatest, v.Max)
		}
		t.scratch = t.scratch.Within(v, least, greatest)
		dst.And(t.scratch)
	}
	return dst
}
