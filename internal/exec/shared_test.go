package exec

import (
	"slices"
	"testing"

	"tidemark/internal/memory"
	"tidemark/internal/plan"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

func TestSharedRowsAreReadTwice(t *testing.T) {
	eachSeed(t, 40, func(f *fixture) {
		f.spillRows = pick(f, 0, 1, 100)
		d := pick(f, domains...)
		definition, rows := f.table(pick(f, 0, 1, 700), f.drawn(d, 50), f.drawn(words, 900), f.drawn(d, 900))
		union := &plan.UnionAll{Output: []plan.Column{f.newColumn(d.of), f.newColumn(words.of)}}
		var want []row
		for _, position := range []int{0, 2} {
			union.Inputs = append(union.Inputs, &plan.SharedScan{ID: 1, Positions: []int{position, 1}, Output: union.Output})
			for _, r := range rows {
				want = append(want, row{r[position], r[1]})
			}
		}
		f.requireUnordered(f.run(&plan.With{ID: 1, Definition: definition, Body: union}), want)
	})
}

// reachable walks edges, given as pairs of columns, from the rows of seed.
func (f *fixture) reachable(seed plan.Node, edges *plan.Scan, distinct bool, iterations int64) *plan.Recursive {
	of := edges.Read[0].Type
	last := &plan.SharedScan{ID: 1, Positions: []int{0}, Output: []plan.Column{f.newColumn(of)}}
	step := &plan.Join{
		Left: edges, Right: last, Keys: []plan.JoinKey{{Left: ref(edges.Read[0]), Right: ref(last.Output[0])}}, Output: edges.Read[1:],
	}
	return &plan.Recursive{ID: 1, Seed: seed, Step: step, Distinct: distinct, MaxIterations: iterations, Output: []plan.Column{f.newColumn(of)}}
}

func TestRecursionFindsWhatIsReachable(t *testing.T) {
	eachSeed(t, 40, func(f *fixture) {
		f.spillRows = pick(f, 0, 0, 3)
		d := pick(f, small, words, integrals[len(integrals)-1])
		edges, pairs := f.table(100, f.drawn(d, 60), f.drawn(d, 60))
		seed, found := f.table(6, f.drawn(d, 60))
		var want []row
		for i := 0; i < len(found); i++ {
			if r := found[i]; !slices.Contains(texts(want), text(r)) {
				want = append(want, r)
				for _, pair := range pairs {
					if !r[0].Null && text(pair[:1]) == text(r) {
						found = append(found, pair[1:])
					}
				}
			}
		}
		f.requireUnordered(f.run(f.reachable(seed, edges, true, 1000)), want)
	})
}

func TestRecursionHasLimits(t *testing.T) {
	f := newFixture(t, 1)
	chain := f.packedTable(20, 1, generator(spaced(bigint, 0, 1)), generator(spaced(bigint, 1, 1)))
	f.requireUnordered(f.run(f.countOf(f.reachable(f.numbers(1), chain, false, 20))), []row{{types.IntValue(21)}})
	tooDeep := f.reachable(f.numbers(1), chain, false, 19)
	if _, err := f.try(tooDeep); sqlerr.CodeOf(err) != sqlerr.RecursionTooDeep {
		t.Errorf("got %v", err)
	}
	f.requireUnordered(f.run(f.countOf(&plan.Limit{Input: tooDeep, Count: 5})), []row{{types.IntValue(5)}})

	f.budget = memory.NewBudget(16 << 20)
	if _, err := f.try(f.countOf(f.reachable(f.numbers(5_000_000), chain, true, 20))); sqlerr.CodeOf(err) != sqlerr.OutOfMemory {
		t.Errorf("got %v", err)
	}
}
