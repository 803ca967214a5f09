package exec

import (
	"testing"

	"tidemark/internal/types"
	"tidemark/internal/vector"
)

func TestTricklesArriveWholeAndSoon(t *testing.T) {
	const blocks, rows = 3 * pooledBlocks, 2000
	f := newFixture(t, 1)
	var pool tricklePool
	var got, want []row
	batches := 0
	next := func(batch *vector.Batch) error {
		for i := range batch.Len {
			got = append(got, row{batch.Columns[0].Value(i), batch.Columns[1].Value(i)})
		}
		batches++
		return nil
	}
	for block := range blocks {
		var numbers, texts vector.Builder
		numbers.Reset(types.Integral)
		texts.Reset(types.Bytes)
		for i := range rows {
			numbers.AppendValue(pick(f, types.IntValue(int64(block*rows+i)), types.NullValue()))
			texts.AppendValue(words.value(i % (1 + block*block)))
		}
		columns, live := []*vector.Vector{numbers.Pack(), texts.Pack()}, vector.NewMask(rows)
		for range 1 + block%7 {
			live.Set(f.random.IntN(rows))
		}
		for i := range live.All() {
			want = append(want, row{columns[0].Value(i), columns[1].Value(i)})
		}
		if pool.take(columns, rows, vector.Mask{}.Filled(rows)) || !pool.take(columns, rows, live) {
			t.Fatal("the pool should take few rows, and only those")
		}
		if err := pool.endBlock(next, block == blocks-1); err != nil {
			t.Fatal(err)
		}
	}
	if f.requireUnordered(got, want); batches != blocks/pooledBlocks {
		t.Errorf("%d blocks gave %d batches", blocks, batches)
	}
}
