package exec

import (
	"fmt"
	"testing"

	"tidemark/internal/exec/slots"
	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

const (
	benchmarkFacts     = 10_000_000
	benchmarkDimension = 500_000
)

// packedTable lays rows out as storage does, with the given share of them live.
func (f *fixture) packedTable(rows int, share float64, columns ...generator) *plan.Scan {
	scan := f.newScan(columns...)
	for from := 0; from < rows; from += vector.BatchRows {
		n := min(vector.BatchRows, rows-from)
		f.addBlock(scan, from, n, f.mask(n, share), columns...)
	}
	return scan
}

func (f *fixture) uniform(d domain, distinct int) generator {
	return generator{d.of, func(int) types.Value { return d.value(f.random.IntN(distinct)) }}
}

var (
	amounts = spaced(types.DecimalOf(12, 2), 100, 1)
	labels  = domain{words.of, func(n int) types.Value { return types.Value{Bytes: "abcdefghijklmnopqrstuvwxyz"[n:]} }}
)

// measure times count(*) and a sum by the keys on one worker, and reports the cost of an input row.
func (f *fixture) measure(b *testing.B, input plan.Node, summed plan.Column, keys ...plan.Column) {
	node := f.groupBy(input, keys...)
	f.call(node, "count", false)
	f.call(node, "sum", false, summed)
	f.pool = slots.NewPool(1)
	b.ReportAllocs()
	for b.Loop() {
		if err := f.stream(b.Context(), node, func(*vector.Batch) error { return nil }); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N)/benchmarkFacts, "ns/row")
}

func BenchmarkJoinAndGroup(b *testing.B) {
	for _, c := range []struct {
		name string
		step int64
	}{{"dense", 1}, {"gaps", 3}, {"sparse32", 7919}, {"sparse64", 1<<40 + 15}} {
		b.Run(c.name, func(b *testing.B) {
			f, ids := newFixture(b, 1), spaced(bigint, 1, c.step)
			facts := f.packedTable(benchmarkFacts, 0.88, f.uniform(ids, benchmarkDimension), f.uniform(amounts, 100_000), f.uniform(labels, 5))
			dimension := f.packedTable(benchmarkDimension, 1, generator(ids), f.uniform(labels, 25))
			join := &plan.Join{
				Left: facts, Right: dimension, Keys: []plan.JoinKey{{Left: ref(facts.Read[0]), Right: ref(dimension.Read[0])}},
				Output: []plan.Column{facts.Read[1], facts.Read[2], dimension.Read[1]},
			}
			f.measure(b, join, join.Output[0], join.Output[1:]...)
		})
	}
}

func BenchmarkFilterAndGroup(b *testing.B) {
	f := newFixture(b, 1)
	days := generator{bigint, func(row int) types.Value { return types.IntValue(int64(row/10_000 + f.random.IntN(30))) }}
	facts := f.packedTable(benchmarkFacts, 0.88, days, f.uniform(labels, 5), f.uniform(amounts, 100_000))
	facts.Filters = []expr.Expr{f.less(integer(200), ref(facts.Read[2]))}
	f.measure(b, facts, facts.Read[2], facts.Read[:2]...)
}

func BenchmarkManyGroups(b *testing.B) {
	f := newFixture(b, 1)
	facts := f.packedTable(benchmarkFacts, 1, f.uniform(spaced(bigint, 1, 1<<40+15), 2_000_000), f.uniform(amounts, 100_000))
	f.measure(b, facts, facts.Read[1], facts.Read[0])
}

func BenchmarkRuntimeFilter(b *testing.B) {
	for _, step := range []int64{1, 1<<40 + 15} {
		for _, every := range []int{1, 2, 20} {
			f, ids := newFixture(b, 1), spaced(bigint, 1, step)
			facts := f.packedTable(benchmarkFacts, 1, f.uniform(ids, benchmarkDimension), f.uniform(amounts, 100_000))
			dimension := f.packedTable(benchmarkDimension/every, 1, generator(spaced(bigint, 1, step*int64(every))), f.uniform(labels, 25))
			join := &plan.Join{
				Left: facts, Right: dimension, Keys: []plan.JoinKey{{Left: ref(facts.Read[0]), Right: ref(dimension.Read[0])}},
				Output: []plan.Column{facts.Read[1], dimension.Read[1]},
			}
			for _, filter := range []string{"off", "on"} {
				b.Run(fmt.Sprintf("dense=%t/matches=1in%d/%s", step == 1, every, filter), func(b *testing.B) {
					f.measure(b, join, join.Output[0], join.Output[1])
				})
				addRuntimeFilter(join, 0, facts, 0)
			}
		}
	}
}
