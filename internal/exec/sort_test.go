package exec

import (
	"slices"
	"testing"

	"tidemark/internal/plan"
	"tidemark/internal/types"
)

// modelOrder compares rows of the given columns.
func modelOrder(keys []plan.SortKey, columns []plan.Column) func(a, b row) int {
	return func(a, b row) int {
		for _, key := range keys {
			i := plan.IndexOf(columns, key.Column)
			order, reversed := types.Compare(columns[i].Type.Class(), a[i], b[i]), key.Descending
			if a[i].Null || b[i].Null {
				reversed = !key.NullsFirst
			}
			if reversed {
				order = -order
			}
			if order != 0 {
				return order
			}
		}
		return 0
	}
}

func TestSortMatchesModel(t *testing.T) {
	eachSeed(t, 100, func(f *fixture) {
		f.spillRows = pick(f, 0, 0, 2, 200, 3000)
		var columns []generator
		for range 1 + f.random.IntN(3) {
			columns = append(columns, f.drawn(pick(f, domains...), pick(f, 2, 50, 20_000)))
		}
		scan, want := f.table(pick(f, 0, 1, 300, 7000, 14_000), columns...)
		node := &plan.Sort{Input: scan, Limit: pick(f, plan.NoLimit, 0, 1, 10, 10, 1200)}
		for _, column := range scan.Read {
			node.Keys = append(node.Keys, plan.SortKey{Column: column.ID, Descending: pick(f, true, false), NullsFirst: pick(f, true, false)})
		}
		slices.SortFunc(want, modelOrder(node.Keys, scan.Read))
		if node.Limit != plan.NoLimit {
			want = want[:min(len(want), int(node.Limit))]
		}
		limit := &plan.Limit{Input: node, Offset: pick[int64](f, 0, 0, 3, 8000), Count: pick[int64](f, 5, 500, 1<<62)}
		want = want[min(len(want), int(limit.Offset)):]
		f.requireSame(texts(f.run(limit)), texts(want[:min(len(want), int(limit.Count))]))
	})
}
