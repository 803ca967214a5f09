package exec

import (
	"math"
	"slices"
	"testing"

	"tidemark/internal/plan"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// modelCall computes one aggregate, of the given columns, over the rows of a group.
func modelCall(c plan.AggregateCall, columns []int, group []row) types.Value {
	var values []types.Value
	seen, estimated := map[string]bool{}, c.Function.Name == "approx_count_distinct"
	for _, r := range group {
		var args row
		for _, column := range columns {
			args = append(args, r[column])
		}
		if slices.ContainsFunc(args, func(v types.Value) bool { return v.Null }) {
			continue
		}
		if c.Function.Distinct || estimated {
			key := text(args)
			if seen[key] {
				continue
			}
			seen[key] = true
		}
		values = append(values, append(args, types.Value{})[0])
	}
	if c.Function.Name == "count" || estimated {
		return types.IntValue(int64(len(values)))
	}
	if len(values) == 0 {
		return types.NullValue()
	}
	param := c.Function.Params[0]
	compare := func(a, b types.Value) int { return types.Compare(param.Class(), a, b) }
	var sum types.Value
	for _, v := range values {
		sum.Int, _ = sum.Int.Add(v.Int)
		sum.Float += v.Float
	}
	switch name := c.Function.Name; {
	case name == "min":
		return slices.MinFunc(values, compare)
	case name == "max":
		return slices.MaxFunc(values, compare)
	case name == "sum":
		return sum
	case param.Kind == types.Decimal:
		mean, _ := types.DivDecimals(sum.Int, types.Int128From(int64(len(values))), 2)
		return types.Value{Int: mean}
	default:
		return types.Value{Float: (sum.Float + sum.Int.Float64()) / float64(len(values))}
	}
}

func checkAggregate(f *fixture, rows int, keys []generator, calls int) {
	columns := slices.Clone(keys)
	for range 2 {
		columns = append(columns, f.drawn(pick(f, domains...), pick(f, 1, 4, 200, 5000)))
	}
	columns = append(columns, f.drawn(small, 20)) // so few values that their estimate is exact
	scan, input := f.table(rows, columns...)
	node := f.groupBy(scan, scan.Read[:len(keys)]...)
	var used [][]int
	for range calls {
		name, args := pick(f, "count", "sum", "sum", "avg", "min", "max", "ndv"), []int{len(keys) + f.random.IntN(2)}
		distinct := f.random.IntN(5) == 0
		switch {
		case name == "count" && distinct:
			args = pick(f, args, []int{len(keys), len(keys) + 1})
		case name == "count":
			args = pick(f, args, nil)
		case name == "ndv":
			args = []int{len(keys) + 2}
		case columns[args[0]].of.Kind.IsString():
			name = pick(f, "min", "max")
		}
		var read []plan.Column
		for _, arg := range args {
			read = append(read, scan.Read[arg])
		}
		f.call(node, name, distinct, read...)
		used = append(used, args)
	}

	groups := map[string][]row{}
	if len(keys) == 0 {
		groups[""] = nil
	}
	for _, r := range input {
		key := text(r[:len(keys)])
		groups[key] = append(groups[key], r)
	}
	var want []row
	for _, group := range groups {
		var r row
		if len(keys) > 0 {
			r = slices.Clone(group[0][:len(keys)])
		}
		for i, c := range node.Calls {
			r = append(r, modelCall(c, used[i], group))
		}
		want = append(want, r)
	}
	f.requireUnordered(f.run(node), want)
}

func TestAggregateMatchesModel(t *testing.T) {
	eachSeed(t, 250, func(f *fixture) {
		var keys []generator
		for range f.random.IntN(4) {
			keys = append(keys, f.drawn(pick(f, pick(f, domains...), small, words), pick(f, 1, 2, 3, 6, 300)))
		}
		f.spillRows, f.cachedRows = pick(f, 0, 0, 0, 1, 20), pick(f, 0, 1, 30)
		checkAggregate(f, pick(f, 0, 1, 70, 1500, 3000), keys, f.random.IntN(5))
	})
}

func TestRunsOfEqualKeys(t *testing.T) {
	eachSeed(t, 40, func(f *fixture) {
		var keys []generator
		for range 1 + f.random.IntN(2) {
			keys = append(keys, inRuns(f.drawn(pick(f, domains...), 3000), pick(f, 2, 6, 100)))
		}
		f.cachedRows = pick(f, 0, 5)
		checkAggregate(f, 3000, keys, pick(f, 0, 2))
	})
}

// inRuns repeats each value so many times.
func inRuns(g generator, length int) generator {
	values := map[int]types.Value{}
	return generator{g.of, func(row int) types.Value {
		if _, drawn := values[row/length]; !drawn {
			values[row/length] = g.value(row)
		}
		return values[row/length]
	}}
}

func TestManyGroupsMergeByPartition(t *testing.T) {
	eachSeed(t, 3, func(f *fixture) {
		keys := []generator{f.drawn(pick(f, words, integrals[5]), 100_000), f.drawn(pick(f, domains...), 3)}
		checkAggregate(f, 70_000, keys[:1+f.random.IntN(2)], 2)
	})
}

func TestSumOverflow(t *testing.T) {
	largeint, most := types.Of(types.LargeInt), types.MaxInt128
	least, _ := most.Neg()
	_, widest := types.DecimalOf(38, 0).Range()
	for name, c := range map[string]struct {
		of     types.Type
		values []types.Int128
		fits   bool
	}{
		"past LARGEINT":      {largeint, []types.Int128{most, {Lo: 1}}, false},
		"around to zero":     {largeint, []types.Int128{most, most, {Lo: 2}}, false},
		"past DECIMAL":       {types.DecimalOf(38, 0), []types.Int128{widest, {Lo: 1}}, false},
		"only on the way":    {largeint, []types.Int128{most, most, least, least, {Lo: math.MaxUint64}}, true},
		"BIGINT has room to": {bigint, []types.Int128{{Lo: math.MaxInt64}, {Lo: math.MaxInt64}, {Lo: 1}}, true},
	} {
		f := newFixture(t, 1)
		column := generator{c.of, func(row int) types.Value { return types.Value{Int: c.values[row]} }}
		scan := f.newScan(column)
		for i := range c.values {
			f.addBlock(scan, i, 1, nil, column)
		}
		node := f.groupBy(scan)
		f.call(node, "sum", false, scan.Read[0])
		switch rows, err := f.try(node); {
		case !c.fits && sqlerr.CodeOf(err) != sqlerr.Overflow:
			t.Errorf("%s: got %v and %v, want an overflow", name, rows, err)
		case c.fits && (err != nil || rows[0][0].Int != types.Int128{Lo: math.MaxUint64}):
			t.Errorf("%s: got %v and %v", name, rows, err)
		}
	}
}
