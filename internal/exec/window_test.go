package exec

import (
	"slices"
	"testing"

	"tidemark/internal/expr"
	"tidemark/internal/function/aggregate"
	"tidemark/internal/function/window"
	"tidemark/internal/plan"
	"tidemark/internal/types"
)

// modelRow is a row's place in its sorted partition.
type modelRow struct {
	partition []row
	at        int
	// peers is where the rows that sort like it lie, and groups counts the groups up to theirs.
	peersFrom, peersTo, groups int
}

func (m modelRow) frame(frame window.Frame) []row {
	from, to := int64(m.at), int64(m.at+1)
	if frame.Range {
		from, to = int64(m.peersFrom), int64(m.peersTo)
	}
	from, to = max(from+frame.Start, 0), min(to+frame.End, int64(len(m.partition)))
	if from >= to {
		return nil
	}
	return m.partition[from:to]
}

// value computes a call whose arguments are the given columns.
func (m modelRow) value(c plan.WindowCall, args []int) types.Value {
	frame, rows := m.frame(c.Frame), len(m.partition)
	if c.Aggregate != nil {
		return modelCall(plan.AggregateCall{Function: c.Aggregate}, args, frame)
	}
	f, target := c.Function, 0
	if f.SkipNulls {
		frame = slices.DeleteFunc(slices.Clone(frame), func(r row) bool { return r[args[0]].Null })
	}
	switch f.Kind {
	case window.RowNumber:
		return types.IntValue(int64(m.at + 1))
	case window.Rank:
		return types.IntValue(int64(m.peersFrom + 1))
	case window.DenseRank:
		return types.IntValue(int64(m.groups))
	case window.PercentRank:
		return types.Value{Float: float64(m.peersFrom) / float64(max(rows-1, 1))}
	case window.CumeDist:
		return types.Value{Float: float64(m.peersTo) / float64(rows)}
	case window.Ntile:
		bucket, buckets := 0, int(f.N)
		for dealt := 0; dealt <= m.at; bucket++ {
			dealt += (rows - bucket + buckets - 1) / buckets
		}
		return types.IntValue(int64(bucket))
	case window.Lag:
		frame, target = m.partition, m.at-int(f.N)
	case window.Lead:
		frame, target = m.partition, m.at+int(f.N)
	case window.LastValue:
		target = len(frame) - 1
	case window.NthValue, window.FirstValue:
		target = int(f.N) - 1
	}
	switch {
	case target >= 0 && target < len(frame):
		return frame[target][args[0]]
	case len(args) > 1:
		return m.partition[m.at][args[1]]
	}
	return types.NullValue()
}

func (f *fixture) randomFrame(ranged bool, reach int64) window.Frame {
	if ranged {
		return window.Frame{Range: true, Start: pick(f, -window.Unbounded, 0), End: pick(f, 0, window.Unbounded)}
	}
	a, b := f.random.Int64N(2*reach+1)-reach, f.random.Int64N(2*reach+1)-reach
	return window.Frame{Start: pick(f, min(a, b), min(a, b), -window.Unbounded), End: pick(f, max(a, b), max(a, b), window.Unbounded)}
}

// randomCall returns a call over two columns of one type, and the ones that it reads. Unless the
// order of the rows is total, its value does not depend on that of peers.
func (f *fixture) randomCall(columns []plan.Column, first int, total bool) (plan.WindowCall, []int) {
	c := plan.WindowCall{Frame: f.randomFrame(!total || f.random.IntN(5) == 0, pick[int64](f, 1, 3, 40))}
	names := []string{"rank", "dense_rank", "percent_rank", "cume_dist", "count", "sum", "avg", "min", "max", "ndv"}
	if total {
		names = append(names, "sum", "max", "row_number", "ntile", "lag", "lead", "first_value", "last_value", "nth_value")
	}
	name, value := pick(f, names...), ref(columns[first])
	if value.Type().Kind.IsString() && (name == "sum" || name == "avg") {
		name = "min"
	}
	number := func(among ...int64) expr.Expr { return expr.NewConstant(bigint, types.IntValue(pick(f, among...))) }
	args := []int{first}
	switch name {
	case "count", "sum", "avg", "min", "max":
		c.Args = []expr.Expr{value}
	case "ndv": // of so few values that the estimate is exact
		c.Args, args = []expr.Expr{ref(columns[1])}, []int{1}
	case "ntile":
		c.Args = []expr.Expr{number(1, 3, 7, 500)}
	case "nth_value":
		c.Args = []expr.Expr{value, number(1, 2, 9)}
	case "first_value", "last_value":
		c.Args = []expr.Expr{value, number(0, 1)}
	case "lag", "lead":
		c.Args = []expr.Expr{value, number(0, 1, 2, 30), ref(columns[first+1])}[:1+f.random.IntN(3)]
		args = []int{first, first + 1}[:max(len(c.Args)-1, 1)]
	}
	var err error
	if window.Exists(name) {
		constants := make([]*types.Value, len(c.Args))
		for i, arg := range c.Args {
			if constant, ok := arg.(*expr.Constant); ok {
				constants[i] = &constant.Value
			}
		}
		c.Function, err = window.Resolve(name, typesOf(c.Args), constants)
	} else {
		distinct := f.random.IntN(4) == 0
		if name == "count" && !distinct && pick(f, true, false) {
			c.Args, args = nil, nil
		}
		c.Aggregate, err = aggregate.Resolve(name, typesOf(c.Args), distinct)
	}
	if err != nil {
		f.Fatal(err)
	}
	return c, args
}

// modelWindow computes each call for each row on its own.
func modelWindow(node *plan.Window, input []row, args [][]int) (want []row) {
	var keys []plan.SortKey
	for _, id := range node.PartitionBy {
		keys = append(keys, plan.SortKey{Column: id})
	}
	columns := node.Input.Columns()
	byPartition, byAll := modelOrder(keys, columns), modelOrder(slices.Concat(keys, node.OrderBy), columns)
	slices.SortFunc(input, byAll)
	like := func(rows []row, order func(a, b row) int) (count int) {
		for count < len(rows) && order(rows[0], rows[count]) == 0 {
			count++
		}
		return count
	}
	for len(input) > 0 {
		m := modelRow{partition: input[:like(input, byPartition)]}
		for ; m.at < len(m.partition); m.at++ {
			if m.at == m.peersTo {
				m.peersFrom, m.peersTo, m.groups = m.at, m.at+like(m.partition[m.at:], byAll), m.groups+1
			}
			r := slices.Clone(m.partition[m.at])
			for i, c := range node.Calls {
				r = append(r, m.value(c, args[i]))
			}
			want = append(want, r)
		}
		input = input[len(m.partition):]
	}
	return want
}

func checkWindow(f *fixture, rows, partitions int) {
	values := pick(f, domains...)
	scan, input := f.table(rows,
		f.drawn(pick(f, domains...), partitions), f.drawn(small, pick(f, 1, 2, 5)),
		f.drawn(pick(f, domains...), pick(f, 3, 100)), generator{bigint, func(row int) types.Value { return types.IntValue(int64(row)) }},
		f.drawn(values, pick(f, 4, 500)), f.drawn(values, 50))
	node, total := &plan.Window{Input: scan, PartitionBy: idsOf(scan.Read[:1+f.random.IntN(2)])}, f.random.IntN(3) > 0
	if partitions == 1 {
		node.PartitionBy = nil
	}
	ordered := scan.Read[2 : 2+f.random.IntN(2)]
	if total {
		ordered = scan.Read[2+f.random.IntN(2) : 4]
	}
	for _, column := range ordered {
		node.OrderBy = append(node.OrderBy, plan.SortKey{Column: column.ID, Descending: pick(f, true, false), NullsFirst: pick(f, true, false)})
	}
	var used [][]int
	for range 4 {
		c, args := f.randomCall(scan.Read, 4, total)
		node.Calls, node.Output, used = append(node.Calls, c), append(node.Output, f.newColumn(bigint)), append(used, args)
	}
	f.requireUnordered(f.run(node), modelWindow(node, input, used))
}

func TestWindowMatchesModel(t *testing.T) {
	eachSeed(t, 300, func(f *fixture) {
		f.spillRows = pick(f, 0, 1, 10, 60)
		checkWindow(f, pick(f, 0, 1, 30, 200), pick(f, 1, 3, 40))
	})
}

func TestWorkersSharePartitions(t *testing.T) {
	eachSeed(t, 2, func(f *fixture) { checkWindow(f, 45_000, 20_000) })
}

func TestExpandRepeatsEachRow(t *testing.T) {
	f := newFixture(t, 1)
	scan, input := f.table(500, f.drawn(small, 9), f.drawn(words, 9))
	a, b := scan.Read[0], scan.Read[1]
	node := &plan.Expand{Input: scan, Output: []plan.Column{f.newColumn(a.Type), f.newColumn(b.Type)}, Sets: [][]expr.Expr{
		{ref(a), ref(b)}, {ref(a), expr.NewNull(b.Type)}, {expr.NewNull(a.Type), ref(b)},
	}}
	var want []row
	for _, r := range input {
		want = append(want, r, row{r[0], types.NullValue()}, row{types.NullValue(), r[1]})
	}
	f.requireUnordered(f.run(node), want)
}
