package hashtable

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// column makes values from numbers. Different numbers give different values.
type column struct {
	of    types.Type
	value func(n int) types.Value
}

var (
	sparse = column{types.Of(types.BigInt), func(n int) types.Value { return types.IntValue(int64(n) * 0x1234567_89ab) }}
	dense  = column{types.Of(types.Int), func(n int) types.Value { return types.IntValue(int64(n - 7)) }}
	text   = column{types.Of(types.String), func(n int) types.Value { return types.Value{Bytes: fmt.Sprint(strings.Repeat("-", n%9), n)} }}
)

// batchOf returns the columns of the given numbers, of which every eleventh is NULL in the last one if nulls is set.
func batchOf(columns []column, numbers []int, nulls bool) (batch []*vector.Vector) {
	for i, c := range columns {
		var builder vector.Builder
		builder.Reset(c.of.Class())
		for _, n := range numbers {
			if nulls && i == len(columns)-1 && n%11 == 0 {
				builder.AppendNull()
			} else {
				builder.AppendValue(c.value(n))
			}
		}
		batch = append(batch, builder.Pack())
	}
	return batch
}

func keyOf(batch []*vector.Vector, row int) (key [2]types.Value) {
	for i, v := range batch {
		key[i] = v.Value(row)
	}
	return key
}

// With this many keys, some have equal tags.
func TestKeySetMatchesMap(t *testing.T) {
	const distinct, rows, batches = 300_000, 5000, 50
	for name, columns := range map[string][]column{
		"sparse": {sparse}, "dense": {dense}, "text": {text}, "pair": {dense, sparse}, "mixed": {text, dense},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			random, model := rand.New(rand.NewPCG(1, 2)), map[[2]types.Value]uint32{}
			var set KeySet
			var of []types.Type
			for _, c := range columns {
				of = append(of, c.of)
			}
			set.Reset(of)
			drawn, numbers, decoded := make([]int, rows), make([]uint32, rows), vector.NewVectors(len(columns))
			for round := range batches {
				for i := range drawn {
					drawn[i] = random.IntN([]int{distinct, distinct, 100}[round%3])
				}
				batch := batchOf(columns, drawn, round > batches/2)
				set.NewFinder().Find(numbers, batch)
				for row, entry := range numbers {
					if want := model[keyOf(batch, row)]; entry != want {
						t.Fatalf("found entry %d for %v, want %d", entry, keyOf(batch, row), want)
					}
				}
				set.Add(numbers, batch)
				for i, v := range decoded {
					set.Decode(v, i, numbers)
				}
				for row, number := range numbers {
					key := keyOf(batch, row)
					if known, ok := model[key]; ok && known != number+1 || keyOf(decoded, row) != key {
						t.Fatalf("%v has number %d, which decodes to %v, and had entry %d", key, number, keyOf(decoded, row), known)
					}
					model[key] = number + 1
				}
			}
			if set.Len() != len(model) {
				t.Errorf("the set has %d keys, want %d", set.Len(), len(model))
			}
		})
	}
}

func TestLongStringOfManyKeysIsNotMultiplied(t *testing.T) {
	const rows, length = 4000, 1 << 20
	numbers, drawn := make([]uint32, rows), make([]int, rows)
	for i := range drawn {
		drawn[i] = i
	}
	long := types.Value{Bytes: strings.Repeat("x", length)}
	var set KeySet
	set.Reset([]types.Type{dense.of, text.of})
	set.Add(numbers, append(batchOf([]column{dense}, drawn, false), vector.Const(types.Bytes, long, rows)))
	var decoded vector.Vector
	set.Decode(&decoded, 1, numbers)
	if set.Size() > 2*length || decoded.Size() > 2*length || decoded.Value(rows-1) != long {
		t.Errorf("the set occupies %d bytes, and its decoded strings %d", set.Size(), decoded.Size())
	}
}
