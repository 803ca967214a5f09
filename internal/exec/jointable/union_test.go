package jointable

import (
	"math/rand/v2"
	"testing"

	"tidemark/internal/storage/wire"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

func columnOf(values []int64) *vector.Vector {
	var b vector.Builder
	b.Reset(types.Integral)
	copy(b.ExtendInts(len(values)), values)
	return b.Pack()
}

func sentAndRead(t *testing.T, f *Filter) *Filter {
	var w wire.Writer
	f.Encode(&w)
	r := wire.NewReader(w)
	read := ReadFilter(r)
	if r.Err() != nil || r.More() {
		t.Fatalf("reading a filter: %v, with bytes left: %t", r.Err(), r.More())
	}
	return read
}

// The parts are empty, bitmaps of any density and offset, lists or Bloom filters.
func TestUnionAdmitsTheKeysOfAllParts(t *testing.T) {
	crew := &Crew{
		Workers: 1, TaskRows: vector.BatchRows, Step: func() error { return nil },
		Allocate: func(_ int, allocate func()) error { allocate(); return nil },
		Run: func(tasks int, work func(int, func() error) error) (err error) {
			for task := 0; task < tasks && err == nil; task++ {
				err = work(task, func() error { return nil })
			}
			return err
		},
	}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 3))
		var parts []*Filter
		var keys []int64
		for range 3 {
			f := NewFilter(Key{Type: types.Of(types.BigInt)}, 0, 0)
			own, least, span := make([]int64, []int{0, 5, 1300}[random.IntN(3)]), random.Int64N(999)-500, []int64{70, 1e5, 1e5, 1e15}[random.IntN(4)]
			for i := range own {
				own[i] = 2 * (least + random.Int64N(span))
			}
			if chunk := (&vector.Batch{Columns: []*vector.Vector{columnOf(own)}, Len: len(own)}); len(own) > 0 {
				f.Observe(chunk)
				if err := f.Add([]*vector.Batch{chunk}, crew); err != nil {
					t.Fatal(err)
				}
			}
			parts, keys = append(parts, sentAndRead(t, f)), append(keys, own...)
		}
		if len(keys) == 0 {
			continue
		}
		union := sentAndRead(t, Union(parts))
		admitted := func() int {
			live := vector.Mask(nil).Filled(len(keys))
			union.NewTester(false).Narrow(live, columnOf(keys))
			return live.Count()
		}
		if got := admitted(); got != len(keys) {
			t.Fatalf("seed %d: %d of %d keys pass", seed, got, len(keys))
		}
		constraint := union.Constraint(0, types.Of(types.BigInt))
		for i, key := range keys {
			if keys[i]++; !constraint.Admits(types.Integral, types.IntValue(key)) {
				t.Fatalf("seed %d: the constraint lacks %d", seed, key)
			}
		}
		if got := admitted(); got > 2+len(keys)/4 {
			t.Fatalf("seed %d: %d of %d other values pass", seed, got, len(keys))
		}
	}
}
