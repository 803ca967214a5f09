package rowset

import (
	"math/rand/v2"
	"slices"
	"testing"

	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/vectortest"
)

func TestSearchFindsExactlyTheStoredKeys(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var s searcher
	for round := range 300 {
		class := []types.Class{types.Integral, types.Integral, types.Bytes}[round%3]
		// Two draws side by side make keys that are far from evenly spread.
		keys := vectortest.Values(random, class, 1+random.IntN(1<<random.IntN(13)))
		if round%2 == 0 {
			keys = append(keys, vectortest.Values(random, class, random.IntN(50))...)
		}
		slices.SortFunc(keys, func(a, b types.Value) int { return types.Compare(class, a, b) })
		keys = slices.Compact(keys)

		var stored []types.Value
		var wanted, want []uint32
		for row, key := range keys {
			place := uint32(absent)
			if row == 0 || row == len(keys)-1 || random.IntN(4) > 0 {
				place, stored = uint32(len(stored)), append(stored, key)
			}
			if random.IntN(1+round%7) == 0 {
				wanted, want = append(wanted, uint32(row)), append(want, place)
			}
		}
		found := make([]uint32, len(wanted))
		storedKeys := []*vector.Vector{vectortest.Vector(random, class, stored)}
		soughtKeys := []*vector.Vector{vectortest.Vector(random, class, keys)}
		s.search(found, storedKeys, soughtKeys, wanted)
		if s.finish(); !slices.Equal(found, want) {
			t.Fatalf("round %d: found %v, want %v", round, found, want)
		}
		for i := range wanted {
			s.search(found[:1], storedKeys, soughtKeys, wanted[i:i+1])
			if s.finish(); found[0] != want[i] {
				t.Fatalf("round %d: a lone search found %d, want %d", round, found[0], want[i])
			}
		}
	}
}
