package hashtable

import (
	"math/rand/v2"
	"testing"
)

// With this many keys, some have equal tags.
func TestTableMatchesMap(t *testing.T) {
	const distinct, batch = 400_000, 5000
	for words := 1; words <= 2; words++ {
		random, model := rand.New(rand.NewPCG(1, 2)), map[uint64]uint32{}
		var table Table
		table.Reset(words)
		keys, numbers, entries := make([]uint64, batch*words), make([]uint32, batch), make([]uint32, batch)
		for range 2 * distinct / batch {
			for i := range batch {
				keys[(i+1)*words-1] = rand.NewPCG(random.Uint64N(distinct), 0).Uint64()
			}
			table.Find(entries, keys)
			for i, entry := range entries {
				if want := model[keys[(i+1)*words-1]]; entry != want {
					t.Fatalf("found entry %d, want %d", entry, want)
				}
			}
			table.Add(numbers, keys)
			for i, number := range numbers {
				key := keys[(i+1)*words-1]
				if known, ok := model[key]; ok && known != number+1 || table.Keys()[(int(number)+1)*words-1] != key {
					t.Fatalf("key %d has number %d, and had entry %d", key, number, known)
				}
				model[key] = number + 1
			}
		}
		if table.Len() != len(model) {
			t.Errorf("the table has %d keys, want %d", table.Len(), len(model))
		}
	}
}
