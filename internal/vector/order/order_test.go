package order

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/vectortest"
)

// fewValued returns keys that can be fused.
func fewValued(random *rand.Rand, rows int) []Key {
	keys := make([]Key, 1+random.IntN(3))
	for i := range keys {
		var values vector.Builder
		class, span := []types.Class{types.Integral, types.Bytes}[random.IntN(2)], 1<<random.IntN(15)
		values.Reset(class)
		for range rows {
			number := random.IntN(span)
			values.AppendValue(types.Value{Int: types.Int128From(int64(number - 9)), Bytes: "a long prefix " + strconv.Itoa(number%20)})
		}
		keys[i] = Key{Column: values.Pack(), Descending: random.IntN(2) == 0}
	}
	return keys
}

func TestSortAgreesWithComparisons(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	var sorter Sorter
	for round := range 300 {
		n, keys := random.IntN(1<<random.IntN(13)), make([]Key, random.IntN(4))
		for i := range keys {
			class := vectortest.Class(random)
			values := vectortest.Values(random, class, n)
			if class == types.Floating && n > 2 {
				values[0], values[1] = types.Value{Float: math.NaN()}, types.Value{Float: math.Copysign(0, -1)}
			}
			keys[i] = Key{Column: vectortest.Vector(random, class, values), Descending: random.IntN(2) == 0, NullsLast: random.IntN(2) == 0}
		}
		if round%2 == 0 {
			keys = append(fewValued(random, n), keys...)
		}
		compare := func(a, b uint32) int {
			for _, key := range keys {
				order := vector.Compare(key.Column, int(a), key.Column, int(b))
				if null := key.Column.IsNull(int(a)) || key.Column.IsNull(int(b)); null && key.NullsLast || !null && key.Descending {
					order = -order
				}
				if order != 0 {
					return order
				}
			}
			return 0
		}
		rows, starts := vector.Sequence(nil, 0, n), []uint32(nil)
		slices.SortStableFunc(rows, compare)
		for i := range n + 1 {
			if i == 0 || i == n || compare(rows[i-1], rows[i]) != 0 {
				starts = append(starts, uint32(i))
			}
		}
		if sorter.Sort(keys, n); !slices.Equal(sorter.Rows, rows) || !slices.Equal(sorter.Starts, starts) {
			t.Fatalf("round %d: %d rows under %d keys are in the wrong order or groups", round, n, len(keys))
		}
	}
}
