package expr

import (
	"math/bits"
	"sort"

	"tidemark/internal/function/pattern"
	"tidemark/internal/sql"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// A test compares a vector with constants. It overwrites found, which need be right only at the
// rows of mask.
type test interface {
	find(v *vector.Vector, mask, found vector.Mask)
}

// findRows is the test that goes row by row.
func findRows(mask, found vector.Mask, matches func(row int) bool) {
	for i, rows := range mask {
		var word uint64
		for ; rows != 0; rows &= rows - 1 {
			at := bits.TrailingZeros64(rows)
			word |= kernel.Bit(matches(i<<6+at)) << (at & 63)
		}
		found[i] = word
	}
}

// orderedValue returns a number as compiler.ordered represents it.
func orderedValue(class types.Class, v types.Value) types.Int128 {
	if class == types.Floating {
		return types.Int128From(types.FloatKey(v.Float))
	}
	return v.Int
}

type floatKeyNode struct {
	operand node
	out     vector.Vector
}

func (n *floatKeyNode) eval(in *input, live vector.Mask) (*vector.Vector, error) {
	v, err := n.operand.eval(in, live)
	if err != nil {
		return nil, err
	}
	keys := n.out.ResetInt64s(in.rows)
	for i, f := range vector.As[float64](v) {
		keys[i] = types.FloatKey(f)
	}
	n.out.Nulls = v.Nulls
	return &n.out, nil
}

// rangeTest finds the integers from least to greatest.
type rangeTest struct{ least, greatest types.Int128 }

// newRangeTest returns the range that stands in relation op to v; for != that of =.
func newRangeTest(op sql.Operator, v types.Int128) *rangeTest {
	one := types.Int128From(1)
	t, some := &rangeTest{types.MinInt128, types.MaxInt128}, true
	switch op {
	case sql.OpLess:
		t.greatest, some = v.Sub(one)
	case sql.OpLessEqual:
		t.greatest = v
	case sql.OpGreater:
		t.least, some = v.Add(one)
	case sql.OpGreaterEqual:
		t.least = v
	default:
		t.least, t.greatest = v, v
	}
	if !some {
		return &rangeTest{least: one}
	}
	return t
}

func (t *rangeTest) intersect(other *rangeTest) {
	if t.least.Less(other.least) {
		t.least = other.least
	}
	if other.greatest.Less(t.greatest) {
		t.greatest = other.greatest
	}
}

func (t *rangeTest) find(v *vector.Vector, mask, found vector.Mask) {
	if v.Layout == vector.Wides {
		values := vector.As[types.Int128](v)
		findRows(mask, found, func(row int) bool { return !values[row].Less(t.least) && !t.greatest.Less(values[row]) })
		return
	}
	within := rangeTest{types.Int128From(v.Min), types.Int128From(v.Max)}
	if within.intersect(t); within.greatest.Less(within.least) {
		clear(found)
		return
	}
	least, greatest := int64(within.least.Lo), int64(within.greatest.Lo)
	if isSparse(v, mask) {
		findRows(mask, found, func(row int) bool { return uint64(v.Int(row)-least) <= uint64(greatest-least) })
		return
	}
	found.Within(v, least, greatest)
}

// isSparse reports whether the rows of mask leave most of v's cache lines unread.
func isSparse(v *vector.Vector, mask vector.Mask) bool {
	const bytesForEachRow = 256
	return mask.Count()*bytesForEachRow < len(v.Data)
}

// maxRuns is how many passes over narrow values cost less than looking each of them up.
const maxRuns = 8

// runs is a set of integers as ascending ranges.
type runs struct {
	ranges [][2]int64
	part   vector.Mask
}

// add takes the members in ascending order.
func (r *runs) add(member int64) {
	if last := len(r.ranges) - 1; last >= 0 && r.ranges[last][1] == member-1 {
		r.ranges[last][1] = member
		return
	}
	r.ranges = append(r.ranges, [2]int64{member, member})
}

// find tests Ints or codes, unless too many of the ranges meet their bounds.
func (r *runs) find(v *vector.Vector, found vector.Mask) (done bool) {
	first := sort.Search(len(r.ranges), func(i int) bool { return r.ranges[i][1] >= v.Min })
	end := sort.Search(len(r.ranges), func(i int) bool { return r.ranges[i][0] > v.Max })
	if end-first > maxRuns {
		return false
	}
	clear(found)
	r.part = vector.Resize(r.part, len(found))
	for _, run := range r.ranges[first:end] {
		found.Or(r.part.Within(v, run[0], run[1]))
	}
	return true
}

// A stringMatcher tests one string, or overwrites found for the given rows of Strings.
type stringMatcher struct {
	matches func(text []byte) bool
	findAll func(v *vector.Vector, rows, found vector.Mask)
}

func oneByOne(matches func(text []byte) bool) stringMatcher {
	return stringMatcher{matches, func(v *vector.Vector, rows, found vector.Mask) {
		findRows(rows, found, func(row int) bool { return matches(v.Flat(row)) })
	}}
}

// stringComparison returns the test for relation op to a constant; for != that of =.
func stringComparison(op sql.Operator, constant string) stringMatcher {
	switch op {
	case sql.OpLess:
		return oneByOne(func(text []byte) bool { return string(text) < constant })
	case sql.OpLessEqual:
		return oneByOne(func(text []byte) bool { return string(text) <= constant })
	case sql.OpGreater:
		return oneByOne(func(text []byte) bool { return string(text) > constant })
	case sql.OpGreaterEqual:
		return oneByOne(func(text []byte) bool { return string(text) >= constant })
	default:
		test := pattern.Literal([]byte(constant), pattern.Whole)
		return stringMatcher{test.Matches, test.Find}
	}
}

// stringTest tests each entry of a dictionary once and then only codes, as soon as it has met
// as many rows of that dictionary as there are entries.
type stringTest struct {
	matcher stringMatcher

	dictionary        uint64 // for which the fields below hold
	spent             int
	judged            bool
	entries, verdicts vector.Mask
	runs              runs
}

func (t *stringTest) find(v *vector.Vector, mask, found vector.Mask) {
	switch {
	case v.Layout == vector.Strings:
		t.matcher.findAll(v, mask, found)
	case !t.judge(v.Dict, mask):
		findRows(mask, found, func(row int) bool { return t.matcher.matches(v.Bytes(row)) })
	case len(t.runs.ranges) > maxRuns || !t.runs.find(v, found):
		copy(found, mask)
		found.KeepMarked(v, 0, t.verdicts)
	}
}

// judge reports whether the verdicts on dict are ready.
func (t *stringTest) judge(dict *vector.Vector, mask vector.Mask) bool {
	if dict.ID == 0 || dict.ID != t.dictionary {
		t.dictionary, t.spent, t.judged = dict.ID, 0, false
	}
	if t.judged {
		return true
	}
	if t.spent += mask.Count(); t.spent < dict.Len {
		return false
	}
	t.judged, t.verdicts, t.runs.ranges = true, t.verdicts.Cleared(dict.Len+1), t.runs.ranges[:0]
	t.entries = t.entries.Filled(dict.Len)
	t.matcher.findAll(dict, t.entries, t.verdicts[:len(t.entries)])
	for code := range t.verdicts.All() {
		if t.runs.add(int64(code)); len(t.runs.ranges) > maxRuns {
			break
		}
	}
	return true
}
