package jointable

import (
	"slices"
	"testing"

	"tidemark/internal/plan"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

func integers(values ...int64) *vector.Vector {
	var b vector.Builder
	b.Reset(types.Integral)
	for _, value := range values {
		b.AppendValue(types.IntValue(value))
	}
	return b.Pack()
}

func filterOf(keys *vector.Vector) *Filter {
	return filled(NewFilter(Key{Type: types.Of(types.BigInt)}, 0, 0), keys)
}

func filled(f *Filter, keys *vector.Vector) *Filter {
	chunk := &vector.Batch{Columns: []*vector.Vector{keys}, Len: keys.Len}
	if f.Observe(chunk); f.Size() > 0 {
		if err := f.Add([]*vector.Batch{chunk}, testCrew(1, 1)); err != nil {
			panic(err)
		}
	}
	return f
}

func TestFilterRestsWhileItDropsNothing(t *testing.T) {
	tester := filterOf(integers(1, 3)).NewTester(false)
	testedOf := func(batches int, key *vector.Vector) (tested int) {
		for range batches {
			if tester.Due() {
				tester.Narrow(vector.Mask{}.Filled(key.Len), key)
				tested++
			}
		}
		return tested
	}
	if tested := testedOf(1000, integers(1, 3, 3)); tested > 25 {
		t.Errorf("%d of 1000 batches were tested in vain", tested)
	}
	if tested := testedOf(1000, integers(1, 2, 3)); tested < 1000-maxRest {
		t.Errorf("only %d of 1000 batches were tested once that paid", tested)
	}
}

func TestConstraintStaysWithinTheColumnsType(t *testing.T) {
	tiny := types.Of(types.TinyInt)
	few := filterOf(integers(9, 1000, -5, 9, -1<<40)).Constraint(0, tiny)
	if points, ok := few.Points(); !ok || len(points) != 2 || points[0] != types.IntValue(-5) || points[1] != types.IntValue(9) {
		t.Errorf("a few keys give %+v", few)
	}
	keys := make([]int64, 2*maxExactKeys)
	for i := range keys {
		keys[i] = int64(7 + i)
	}
	many := filterOf(integers(keys...)).Constraint(0, tiny)
	if len(many.Ranges) != 1 || many.Ranges[0].Low != types.IntValue(7) || many.Ranges[0].High != types.IntValue(127) {
		t.Errorf("many keys give %+v", many)
	}
}

func TestFilterTakesOnlyTheFormsLeftToIt(t *testing.T) {
	key, probe := Key{Type: types.Of(types.BigInt)}, integers(0, 10, 15, 20, 30)
	for name, c := range map[string]struct {
		filter *Filter
		bloom  bool
		rows   []uint32
	}{
		"set":     {filter: NewFilter(key, plan.AllForms&^plan.SetForm, 0), rows: []uint32{1, 3}},
		"bloom":   {filter: NewFilter(key, plan.AllForms&^plan.BloomForm, 0), rows: []uint32{1, 3}, bloom: true},
		"min-max": {filter: NewFilter(key, plan.AllForms&^plan.MinMaxForm, 0), rows: []uint32{1, 2, 3}},
		"upper":   {filter: NewBound(key, true), rows: []uint32{0, 1, 2, 3}},
		"lower":   {filter: NewBound(key, false), rows: []uint32{1, 2, 3, 4}},
	} {
		live := vector.Mask{}.Filled(probe.Len)
		filled(c.filter, integers(10, 20)).NewTester(false).Narrow(live, probe)
		if rows := live.Rows(nil); !slices.Equal(rows, c.rows) || (c.filter.bloom != nil) != c.bloom {
			t.Errorf("%s admits the rows %v, with a Bloom filter of %d words", name, rows, len(c.filter.bloom))
		}
	}
}
