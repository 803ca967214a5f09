package exec

import (
	"fmt"
	"slices"
	"testing"

	"tidemark/internal/exec/jointable"
	"tidemark/internal/expr"
	"tidemark/internal/memory"
	"tidemark/internal/plan"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// modelJoin tries every pair. Each row it gives has the columns of both sides, and a mark. It
// reports whether a left row has had a second match.
func modelJoin(node *plan.Join, left, right []row, compare func(l, r row) types.Value) (rows []row, several bool) {
	is := func(kinds ...plan.JoinKind) bool { return slices.Contains(kinds, node.Kind) }
	nulls := func(side plan.Node) row { return slices.Repeat(row{types.NullValue()}, len(side.Columns())) }
	yes, no := types.BoolValue(true), types.BoolValue(false)
	rightMatched := make([]bool, len(right))
	for _, l := range left {
		mark := no
		for i, r := range right {
			switch verdict := compare(l, r); {
			case verdict == yes:
				several = several || mark == yes
				mark, rightMatched[i] = yes, true
				if node.Kind <= plan.FullJoin || is(plan.SingleJoin) {
					rows = append(rows, slices.Concat(l, r))
				}
			case verdict.Null && mark == no && node.NullAware:
				mark = verdict
			}
		}
		if is(plan.MarkJoin) || mark == yes && is(plan.LeftSemiJoin) ||
			mark == no && is(plan.LeftJoin, plan.FullJoin, plan.LeftAntiJoin, plan.SingleJoin) {
			rows = append(rows, slices.Concat(l, nulls(node.Right), row{mark}))
		}
	}
	for i, r := range right {
		if rightMatched[i] && is(plan.RightSemiJoin) || !rightMatched[i] && is(plan.RightJoin, plan.FullJoin, plan.RightAntiJoin) {
			rows = append(rows, slices.Concat(nulls(node.Left), r))
		}
	}
	return rows, several
}

// comparison is the condition of checkJoin's joins. Only its last key can make it NULL.
func comparison(node *plan.Join) func(l, r row) types.Value {
	keys := len(node.Keys)
	return func(l, r row) types.Value {
		if node.Residual != nil && (l[keys].Null || r[keys].Null || !l[keys].Int.Less(r[keys].Int)) {
			return types.BoolValue(false)
		}
		for i, key := range node.Keys {
			switch unknown := (l[i].Null || r[i].Null) && !key.NullSafe; {
			case unknown && i == keys-1:
				return types.NullValue()
			case unknown || types.Compare(key.Left.Type().Class(), l[i], r[i]) != 0:
				return types.BoolValue(false)
			}
		}
		return types.BoolValue(true)
	}
}

// newJoin returns a join of a random kind, with runtime filters wherever they are allowed.
func (f *fixture) newJoin(left, right *plan.Scan, keys int) *plan.Join {
	node := &plan.Join{Kind: plan.JoinKind(f.random.IntN(len(joinRules))), Left: left, Right: right}
	if keys > 0 && f.random.IntN(5) == 0 {
		node.Kind, node.NullAware = plan.MarkJoin, true
	}
	if f.random.IntN(2) == 0 { // a runtime filter stays on for longer if its join is further up
		node.Left = &plan.Filter{Input: left}
	}
	node.Mark = f.newColumn(types.Of(types.Boolean))
	for i := range keys {
		nullSafe := f.random.IntN(5) == 0 && (!node.NullAware || i < keys-1)
		node.Keys = append(node.Keys, plan.JoinKey{Left: ref(left.Read[i]), Right: ref(right.Read[i]), NullSafe: nullSafe})
		if !joinRules[node.Kind].unmatchedProbe && f.random.IntN(2) == 0 {
			addRuntimeFilter(node, i, left, i)
		}
	}
	if f.random.IntN(3) == 0 {
		node.Residual = []expr.Expr{f.less(ref(left.Read[keys]), ref(right.Read[keys]))}
	}
	return node
}

func addRuntimeFilter(node *plan.Join, key int, scan *plan.Scan, column int) {
	node.RuntimeFilters = append(node.RuntimeFilters, plan.RuntimeFilter{ID: key, Key: key})
	scan.RuntimeFilters = append(scan.RuntimeFilters, plan.RuntimeFilterUse{ID: key, Column: column})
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

	node := f.newJoin(left, right, keys)
	want, several := modelJoin(node, leftInput, rightInput, comparison(node))

	var kept []int
	for i, column := range slices.Concat(left.Read, right.Read, []plan.Column{node.Mark}) {
		shown := node.Kind.Shows(plan.Right) && node.Kind != plan.MarkJoin
		switch {
		case i < len(left.Read):
			shown = node.Kind.Shows(plan.Left)
		case column == node.Mark:
			shown = node.Kind == plan.MarkJoin
		}
		if shown && (column == node.Mark || f.random.IntN(3) > 0) {
			node.Output, kept = append(node.Output, column), append(kept, i)
		}
	}
	if several && node.Kind == plan.SingleJoin {
		if _, err := f.try(node); sqlerr.CodeOf(err) != sqlerr.SubqueryRows {
			f.Fatalf("got %v for a second match", err)
		}
		return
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
	eachSeed(t, 1000, func(f *fixture) {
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

func TestSpilledJoinMatchesModel(t *testing.T) {
	eachSeed(t, 500, func(f *fixture) {
		f.spillRows = pick(f, 1, 3, 20)
		checkJoin(f, pick(f, 0, 1, 60, 200), pick(f, 5, 40, 150), pick(f, 0, 1, 1, 1, 2))
	})
}

// The parts of these have too many rows again, and their frequent keys take several pieces.
func TestJoinSpilledTwiceMatchesModel(t *testing.T) {
	eachSeed(t, 12, func(f *fixture) {
		f.spillRows = 1
		checkJoin(f, 100, 1500, pick(f, 1, 2))
	})
}

// All three joins want more than the budget, and one has a single key on its build side.
func TestJoinsShareASmallBudget(t *testing.T) {
	const rows = 400_000
	f := newFixture(t, 1)
	f.budget = memory.NewBudget(8 << 20)
	ids := generator(spaced(bigint, 0, 1<<33+1))
	probe := f.packedTable(rows, 1, ids)
	var input plan.Node = probe
	for _, key := range []generator{ids, ids, f.uniform(domain(ids), 1)} {
		build := f.packedTable(rows, 1, key, ids)
		input = &plan.Join{
			Kind: plan.LeftJoin, Left: input, Right: build, Output: slices.Concat(probe.Read, build.Read[1:]),
			Keys: []plan.JoinKey{{Left: ref(probe.Read[0]), Right: ref(build.Read[0])}},
		}
	}
	counts := f.countOf(input)
	f.call(counts, "count", false, input.Columns()[1])
	f.requireUnordered(f.run(counts), []row{{types.IntValue(2*rows - 1), types.IntValue(rows)}})
}

func TestRuntimeFiltersDropRowsInTheScan(t *testing.T) {
	const rows = 40_000
	for name, c := range map[string]struct {
		keys          domain
		every, passes int64
		barred        plan.FilterForms
	}{
		"bitmap":          {spaced(bigint, 5, 2), 10, 0, 0},
		"bounds":          {domain{bigint, func(n int) types.Value { return types.IntValue(int64(n%10*rows + n/10)) }}, 10, 0, 0},
		"exact set":       {spaced(bigint, 5, 1<<33+1), 100, 0, plan.BloomForm},
		"bloom, few keys": {spaced(bigint, 5, 1<<33+1), 100, rows / 1000, 0},
		"exact strings":   {words, 100, 0, 0},
		"bloom":           {spaced(bigint, 5, 1<<33+1), 10, rows / 20, 0},
		"bloom, strings":  {words, 10, rows / 20, 0},
	} {
		f := newFixture(t, 1)
		f.profile = new(Profile)
		probe := f.packedTable(rows, 1, generator(c.keys))
		build := f.packedTable(int(rows/c.every), 1, generator{c.keys.of, func(row int) types.Value { return c.keys.value(row * int(c.every)) }})
		join := &plan.Join{Left: &plan.Filter{Input: probe}, Right: build, Keys: []plan.JoinKey{{Left: ref(probe.Read[0]), Right: ref(build.Read[0])}}}
		addRuntimeFilter(join, 0, probe, 0)
		join.RuntimeFilters[0].Barred = c.barred
		f.requireUnordered(f.run(f.countOf(join)), []row{{types.IntValue(rows / c.every)}})
		if scanned, _ := f.profile.Of(probe); scanned.Rows > rows/c.every+c.passes {
			t.Errorf("%s: the scan gave %d rows for %d matches", name, scanned.Rows, rows/c.every)
		}
	}
}

// The keys are too many for an exact set, and the build rows' strings for one merged dictionary.
func TestLargeFilteredJoinMatchesModel(t *testing.T) {
	eachSeed(t, 16, func(f *fixture) {
		const rows = 6000
		f.spillRows = pick(f, 0, 0, 2000)
		d := pick(f, domains...)
		long := generator{words.of, func(row int) types.Value { return types.Value{Bytes: fmt.Sprintf("%0300d", row/2)} }}
		probe, probeRows := f.table(rows, f.drawn(d, 2*rows))
		build, buildRows := f.table(rows, f.drawn(d, 2*rows), long)
		key := plan.JoinKey{Left: ref(probe.Read[0]), Right: ref(build.Read[0]), NullSafe: pick(f, true, false)}
		join := &plan.Join{Kind: plan.RightSemiJoin, Left: &plan.Filter{Input: probe}, Right: build, Keys: []plan.JoinKey{key}, Output: build.Read}
		addRuntimeFilter(join, 0, probe, 0)
		probed := map[string]bool{}
		for _, r := range probeRows {
			probed[text(r)] = key.NullSafe || !r[0].Null
		}
		f.requireUnordered(f.run(join), slices.DeleteFunc(buildRows, func(r row) bool { return !probed[text(r[:1])] }))
	})
}

func TestABuildSideSpillsBeforeItsTextOutgrowsAColumn(t *testing.T) {
	const chunkBytes = 1 << 20
	text := new(vector.Vector)
	text.ResetStrings()
	text.AppendString(make([]byte, chunkBytes))
	e := &execution{Env: Env{Account: memory.NewBudget(1 << 40).NewAccount()}}
	rows := chunkList{tables: []jointable.Builder{{Payload: []int{0}, Need: jointable.Matches}}, memory: reservation{account: e.Account}}
	defer rows.memory.free()
	for e.holds(&rows, 0) {
		rows.add(&vector.Batch{Columns: []*vector.Vector{text}, Len: 1})
	}
	if held := rows.rows * chunkBytes; held < 1<<31 || held >= 1<<32 {
		t.Errorf("a table would get %d bytes of text", held)
	}
}
