package exec

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/catalog"
	"tidemark/internal/exec/slots"
	"tidemark/internal/exec/spill"
	"tidemark/internal/expr"
	"tidemark/internal/function/aggregate"
	"tidemark/internal/memory"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/storage/segment"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

type row = []types.Value

// fixture runs plans over tables whose blocks the test lays out.
type fixture struct {
	testing.TB
	random *rand.Rand
	pool   *slots.Pool
	budget *memory.Budget
	tables map[*plan.Scan][]*vector.Batch
	lastID expr.ColumnID
	disk   vfs.FS
	// spillRows, unless 0, forces spilling.
	spillRows int
	// cachedRows, unless 0, makes few rows take the paths of many.
	cachedRows int
	profile    *Profile
}

func newFixture(tb testing.TB, seed uint64) *fixture {
	return &fixture{
		TB: tb, random: rand.New(rand.NewPCG(seed, 7)), pool: slots.NewPool(3), disk: vfs.NewMem(),
		budget: memory.NewBudget(4 << 30), tables: map[*plan.Scan][]*vector.Batch{},
	}
}

// eachSeed runs a randomized check, naming the seed that fails.
func eachSeed(t *testing.T, seeds uint64, check func(f *fixture)) {
	t.Helper()
	for seed := range seeds {
		if !t.Run(fmt.Sprint(seed), func(t *testing.T) { check(newFixture(t, seed)) }) {
			return
		}
	}
}

// open serves a scan in morsels of two blocks, and drops every block that pruning allows it to.
func (f *fixture) open(e *execution, node *plan.Scan, next *stage) (int, source, error) {
	blocks, constraints := f.tables[node], e.constraintsOf(node)
	var taken atomic.Int64
	return len(blocks), func(w *worker) reader {
		s := e.newScanner(node, w, len(blocks), next)
		var morsel []*vector.Batch
		return func() (bool, error) {
			if len(morsel) == 0 {
				to := int(taken.Add(2))
				if morsel = blocks[min(to-2, len(blocks)):min(to, len(blocks))]; len(morsel) == 0 {
					return false, nil
				}
			}
			block := morsel[0]
			morsel = morsel[1:]
			if f.pool.Size() > 1 {
				runtime.Gosched() // so that even a small table is shared among the workers
			}
			if slices.ContainsFunc(constraints, func(c catalog.Constraint) bool { return !admitsAny(&c, block.Columns[c.Column]) }) {
				return true, nil
			}
			return true, s.push(block.Len, block.Live, plainBlock{block})
		}
	}, nil
}

func admitsAny(c *catalog.Constraint, v *vector.Vector) bool {
	for row := range v.Len {
		if c.Admits(v.Class(), v.Value(row)) {
			return true
		}
	}
	return false
}

// stream runs a plan, and checks that it gives back its memory and its files.
func (f *fixture) stream(ctx context.Context, root plan.Node, emit func(*vector.Batch) error) error {
	directory, err := spill.Open(f.disk, "spill", slog.Default())
	if err != nil {
		return err
	}
	env := Env{Pool: f.pool, Account: f.budget.NewAccount(), Spill: directory, SpillRows: f.spillRows, Profile: f.profile}
	env.CachedRows = f.cachedRows
	e := &execution{Env: env, sharedState: &sharedState{ctx: ctx, openTable: f.open}}
	err = e.run(root, Serial(emit))
	if left, _ := f.disk.List("spill"); len(left) > 0 {
		f.Errorf("the spill files %v remain", left)
	}
	if used := f.budget.Used(); used != 0 {
		f.Errorf("%d bytes are still reserved", used)
	}
	return err
}

func (f *fixture) try(root plan.Node) (rows []row, err error) {
	err = f.stream(f.Context(), root, func(batch *vector.Batch) error {
		if batch.Count() == 0 || batch.Len > vector.BatchRows {
			return fmt.Errorf("a batch of %d rows has %d live", batch.Len, batch.Count())
		}
		rows = append(rows, rowsOf(batch)...)
		return nil
	})
	return rows, err
}

func (f *fixture) run(root plan.Node) []row {
	f.Helper()
	rows, err := f.try(root)
	if err != nil {
		f.Fatal(err)
	}
	return rows
}

func rowsOf(batch *vector.Batch) (rows []row) {
	for _, i := range batch.LiveRows(nil) {
		r := make(row, len(batch.Columns))
		for c, column := range batch.Columns {
			r[c] = column.Value(int(i))
		}
		rows = append(rows, r)
	}
	return rows
}

// text is the same for rows that SQL takes as not distinct.
func text(r row) string {
	var out strings.Builder
	for _, v := range r {
		if v.Null {
			out.WriteString("NULL|")
		} else {
			fmt.Fprintf(&out, "%d:%d %v %q|", v.Int.Hi, v.Int.Lo, v.Float+0, v.Bytes)
		}
	}
	return out.String()
}

func texts(rows []row) []string {
	all := make([]string, len(rows))
	for i, r := range rows {
		all[i] = text(r)
	}
	return all
}

func (f *fixture) requireSame(got, want []string) {
	f.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			f.Fatalf("row %d of %d (want %d):\n got %s\nwant %s", i, len(got), len(want), got[i], want[i])
		}
	}
	if len(got) != len(want) {
		f.Fatalf("got %d rows, want %d", len(got), len(want))
	}
}

func (f *fixture) requireUnordered(got, want []row) {
	f.Helper()
	f.requireSame(slices.Sorted(slices.Values(texts(got))), slices.Sorted(slices.Values(texts(want))))
}

// domain is a type and its values by number.
type domain struct {
	of    types.Type
	value func(n int) types.Value
}

func spaced(of types.Type, first, step int64) domain {
	return domain{of, func(n int) types.Value { return types.IntValue(first + int64(n)*step) }}
}

var (
	bigint = types.Of(types.BigInt)
	small  = spaced(types.Of(types.Int), -3, 1)
	words  = domain{types.Of(types.String), func(n int) types.Value {
		return types.Value{Bytes: strings.TrimPrefix(fmt.Sprint(n, strings.Repeat("x", n%5*4)), "0")}
	}}
	integrals = []domain{
		small,
		spaced(types.Of(types.Int), math.MinInt32, 1),
		spaced(bigint, math.MaxInt64, -1),
		spaced(bigint, math.MinInt64, 3),
		spaced(bigint, -70_000, 9_973),
		spaced(bigint, -1<<40, 1<<37+1),
		spaced(bigint, -1<<62, 1<<46),
		spaced(types.DecimalOf(12, 2), 100, 37),
		{types.Of(types.LargeInt), func(n int) types.Value {
			return types.Value{Int: types.Int128{Lo: uint64(n), Hi: int64(n % 7 / 6 * (n%2*2 - 1))}}
		}},
	}
	domains = append(slices.Clip(integrals), words, words, domain{types.Of(types.Double), func(n int) types.Value {
		if special := []float64{0, math.Copysign(0, -1), math.NaN(), math.Inf(1), -math.NaN()}; n < len(special) {
			return types.Value{Float: special[n]}
		}
		return types.Value{Float: float64(n-10) / 4}
	}})
)

func pick[T any](f *fixture, among ...T) T { return among[f.random.IntN(len(among))] }

// generator makes a column's value for a row number.
type generator struct {
	of    types.Type
	value func(row int) types.Value
}

// drawn gives random ones of a domain's first values, and sometimes NULLs.
func (f *fixture) drawn(d domain, distinct int) generator {
	nulls := pick(f, 0, 0, 0, 0.02, 0.4)
	return generator{d.of, func(int) types.Value {
		if f.random.Float64() < nulls {
			return types.NullValue()
		}
		return d.value(f.random.IntN(distinct))
	}}
}

func (f *fixture) newColumn(of types.Type) plan.Column {
	f.lastID++
	return plan.Column{ID: f.lastID, Type: of}
}

func (f *fixture) newScan(columns ...generator) *plan.Scan {
	scan := &plan.Scan{Produced: len(columns)}
	for i, column := range columns {
		scan.Read, scan.Positions = append(scan.Read, f.newColumn(column.of)), append(scan.Positions, i)
	}
	return scan
}

// table lays rows out in blocks of random sizes, layouts and masks, and returns the live ones.
func (f *fixture) table(rows int, columns ...generator) (scan *plan.Scan, live []row) {
	scan = f.newScan(columns...)
	for from := 0; from < rows; {
		block := &vector.Batch{Len: min(rows-from, 1+f.random.IntN(min(rows/pick(f, 1, 3, 8)+1, vector.BatchRows)))}
		for _, column := range columns {
			block.Columns = append(block.Columns, f.layOut(column, from, block.Len, f.random.IntN(4)))
		}
		block.Live = f.mask(block.Len, pick(f, 1, 1, 0.9, 0.9, 0.5, 0.1))
		f.tables[scan], live, from = append(f.tables[scan], block), append(live, rowsOf(block)...), from+block.Len
	}
	return scan, live
}

func (f *fixture) mask(rows int, share float64) vector.Mask {
	if share == 1 {
		return nil
	}
	mask := vector.NewMask(rows)
	for i := range rows {
		if f.random.Float64() < share {
			mask.Set(i)
		}
	}
	return mask
}

// layOut gives style 0 in a builder's wide form, style 1 as flat strings or Wides, and others packed.
func (f *fixture) layOut(column generator, from, rows, style int) *vector.Vector {
	b, v := new(vector.Builder), new(vector.Vector)
	b.Reset(column.of.Class())
	for i := range rows {
		b.AppendValue(column.value(from + i))
	}
	switch view := b.View(); {
	case style == 0:
		return view
	case style == 1 && view.Layout == vector.Dict:
		v.Gather(view.Dict, view.Codes(new([]uint32)))
		v.Nulls = view.Nulls
	case style == 1 && column.of.Kind == types.LargeInt:
		copy(v.ResetWides(rows), view.Int128s(new([]types.Int128)))
		v.Nulls = view.Nulls
	default:
		return b.Pack()
	}
	return v
}

func ref(column plan.Column) expr.Expr { return expr.NewColumn(column.ID, "", column.Type) }

func (f *fixture) less(left, right expr.Expr) expr.Expr {
	var build expr.Builder
	e, err := build.Binary(sql.OpLess, left, right)
	if err != nil {
		f.Fatal(err)
	}
	return e
}

// groupBy starts an aggregation, to which call adds functions.
func (f *fixture) groupBy(input plan.Node, keys ...plan.Column) *plan.Aggregate {
	node := &plan.Aggregate{Input: input}
	for _, key := range keys {
		node.Keys, node.Output = append(node.Keys, ref(key)), append(node.Output, f.newColumn(key.Type))
	}
	return node
}

func (f *fixture) call(node *plan.Aggregate, name string, distinct bool, args ...plan.Column) {
	var c plan.AggregateCall
	for _, arg := range args {
		c.Args = append(c.Args, ref(arg))
	}
	var err error
	if c.Function, err = aggregate.Resolve(name, typesOf(c.Args), distinct); err != nil {
		f.Fatal(err)
	}
	node.Calls, node.Output = append(node.Calls, c), append(node.Output, f.newColumn(c.Function.Result))
}

// addBlock adds packed rows to a table.
func (f *fixture) addBlock(scan *plan.Scan, from, rows int, live vector.Mask, columns ...generator) {
	block := &vector.Batch{Len: rows, Live: live}
	for _, column := range columns {
		block.Columns = append(block.Columns, f.layOut(column, from, rows, 2))
	}
	f.tables[scan] = append(f.tables[scan], block)
}

// plainBlock is a block without zone maps.
type plainBlock struct{ *vector.Batch }

func (b plainBlock) Column(i int) (*vector.Vector, error)   { return b.Columns[i], nil }
func (plainBlock) Zone(int) (zone segment.Zone, known bool) { return zone, false }
func (plainBlock) ZonesAreTight() bool                      { return false }
