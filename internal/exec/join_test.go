package exec

import (
	"slices"
	"testing"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/types"
)

// modelJoin tries every pair. Each row it gives has the columns of both sides.
func modelJoin(node *plan.Join, left, right []row, match func(l, r row) bool) (rows []row) {
	nulls := func(side plan.Node) row { return slices.Repeat(row{types.NullValue()}, len(side.Columns())) }
	rightMatched := make([]bool, len(right))
	for _, l := range left {
		matched := false
		for i, r := range right {
			if match(l, r) {
				matched, rightMatched[i] = true, true
				if node.Kind <= plan.FullJoin {
					rows = append(rows, slices.Concat(l, r))
				}
			}
		}
		alone := slices.Contains([]plan.JoinKind{plan.LeftJoin, plan.FullJoin, plan.LeftAntiJoin}, node.Kind)
		if matched && node.Kind == plan.LeftSemiJoin || !matched && alone {
			rows = append(rows, slices.Concat(l, nulls(node.Right)))
		}
	}
	alone := slices.Contains([]plan.JoinKind{plan.RightJoin, plan.FullJoin, plan.RightAntiJoin}, node.Kind)
	for i, r := range right {
		if rightMatched[i] && node.Kind == plan.RightSemiJoin || !rightMatched[i] && alone {
			rows = append(rows, slices.Concat(nulls(node.Left), r))
		}
	}
	return rows
}

// checkJoin joins tables of keys, then a small integer for the residual, then any column.
func checkJoin(f *fixture, leftRows, rightRows, keys int) {
	var leftColumns, rightColumns []generator
	for range keys {
		d, distinct := pick(f, domains...), pick(f, rightRows/20+1, rightRows+1, 2*rightRows+1)
		if leftColumns = append(leftColumns, f.drawn(d, distinct)); d.of.Kind.IsInteger() && f.random.IntN(6) == 0 {
			leftColumns[len(leftColumns)-1] = f.drawn(pick(f, small, integrals[len(integrals)-1]), distinct)
		}
		drawn := f.drawn(d, distinct)
		unique := generator{d.of, func(row int) types.Value {
			if drawn.value(row).Null {
				return types.NullValue()
			}
			return d.value(row)
		}}
		rightColumns = append(rightColumns, pick(f, drawn, unique))
	}
	others := func() []generator {
		return []generator{f.drawn(small, 5), f.drawn(pick(f, domains...), pick(f, 3, 1000))}
	}
	left, leftInput := f.table(leftRows, append(leftColumns, others()...)...)
	right, rightInput := f.table(rightRows, append(rightColumns, others()...)...)

	node := &plan.Join{Kind: plan.JoinKind(f.random.IntN(len(joinRules))), Left: left, Right: right}
	for i := range keys {
		node.Keys = append(node.Keys, plan.JoinKey{Left: ref(left.Read[i]), Right: ref(right.Read[i]), NullSafe: f.random.IntN(5) == 0})
	}
	if f.random.IntN(3) == 0 {
		node.Residual = []expr.Expr{f.less(ref(left.Read[keys]), ref(right.Read[keys]))}
	}
	want := modelJoin(node, leftInput, rightInput, func(l, r row) bool {
		for i, key := range node.Keys {
			if types.Compare(key.Left.Type().Class(), l[i], r[i]) != 0 || l[i].Null && !key.NullSafe {
				return false
			}
		}
		return node.Residual == nil || !l[keys].Null && !r[keys].Null && l[keys].Int.Less(r[keys].Int)
	})

	var kept []int
	for i, column := range slices.Concat(left.Read, right.Read) {
		hidden := []plan.JoinKind{plan.RightSemiJoin, plan.RightAntiJoin}
		if i >= len(left.Read) {
			hidden = []plan.JoinKind{plan.LeftSemiJoin, plan.LeftAntiJoin}
		}
		if !slices.Contains(hidden, node.Kind) && f.random.IntN(3) > 0 {
			node.Output, kept = append(node.Output, column), append(kept, i)
		}
	}
	for _, r := range want {
		for i, position := range kept {
			r[i] = r[position]
		}
	}
	for i := range want {
		want[i] = want[i][:len(kept)]
	}
	f.requireUnordered(f.run(node), want)
}

func TestJoinMatchesModel(t *testing.T) {
	eachSeed(t, 700, func(f *fixture) {
		checkJoin(f, pick(f, 0, 1, 90, 300, 300), pick(f, 0, 1, 5, 40, 150), pick(f, 1, 1, 1, 2))
	})
}

func TestNestedLoopMatchesModel(t *testing.T) {
	eachSeed(t, 40, func(f *fixture) { checkJoin(f, pick(f, 1, 30, 200), pick(f, 0, 1, 2, 120), 0) })
}

// Tables of this size span batches, and are recycled from one query to the next.
func TestLargeBuildMatchesModel(t *testing.T) {
	eachSeed(t, 12, func(f *fixture) { checkJoin(f, 60, 17_000, 1) })
}
