package jointable

import (
	"testing"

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
	f, chunk := NewFilter(Key{Type: types.Of(types.BigInt)}), &vector.Batch{Columns: []*vector.Vector{keys}, Len: keys.Len}
	if f.Observe(chunk); f.Size() > 0 {
		f.Add(chunk)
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
