package expr_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	binder "tidemark/internal/plan/bind"
	"tidemark/internal/sql"
	"tidemark/internal/sql/parse"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// column is an input of the expressions under test, with values that are small and then extreme.
type column struct {
	name   string
	typ    types.Type
	values []string
}

var columns = []column{
	{"flag", types.Of(types.Boolean), []string{"0", "1"}},
	{"tiny", types.Of(types.TinyInt), []string{"1", "2", "0", "-3", "7", "127", "-128"}},
	{"medium", types.Of(types.Int), []string{"3", "5", "0", "-2", "1000", "70000", "2147483647", "-2147483648"}},
	{"big", types.Of(types.BigInt), []string{"-1", "2", "0", "6", "9007199254740993", "9223372036854775807", "-9223372036854775808"}},
	{"huge", types.Of(types.LargeInt), []string{"4", "0", "-5", "18446744073709551616", "-170141183460469231731687303715884105728"}},
	{"price", types.DecimalOf(9, 2), []string{"1.50", "2.00", "0.00", "-0.07", "300.25", "9999999.99"}},
	{"fine", types.DecimalOf(38, 20), []string{"0.00000000000000000001", "0", "-1.5", "2", "123456789012345678.5"}},
	{"ratio", types.Of(types.Double), []string{"1.5", "2", "0", "-0", "-7.25", "9007199254740992", "nan", "-inf"}},
	{"word", types.Of(types.String), []string{"ebb", "", "flood tide", "2", "1.5", "marée", "%b_", "2031-05-17", "9007199254740993"}},
	{"born", types.Of(types.Date), []string{"2031-05-17", "2031-05-20", "2031-05-31", "2032-02-29", "1969-12-31", "0000-01-01", "9999-12-31"}},
	{"seen", types.DateTimeOf(3), []string{
		"2031-05-17 00:00:00", "2031-05-17 00:00:00.020", "2031-05-17 00:00:09.5", "1969-12-31 23:59:59.5", "9999-12-31 23:59:59.999",
	}},
}

var layout = func() (ids []expr.ColumnID) {
	for i := range columns {
		ids = append(ids, expr.ColumnID(i))
	}
	return ids
}()

func tryBind(tb testing.TB, text string) (expr.Expr, error) {
	tb.Helper()
	ast, err := parse.Expr(sql.Mode{}, text)
	if err != nil {
		tb.Fatalf("%s: %v", text, err)
	}
	var inputs []binder.Input
	for _, c := range columns {
		inputs = append(inputs, binder.Input{Name: c.name, Type: c.typ})
	}
	return binder.Scalar(&plan.Env{Now: time.Date(2031, 5, 17, 8, 0, 0, 0, time.UTC)}, ast, inputs)
}

func bind(tb testing.TB, text string) expr.Expr {
	tb.Helper()
	e, err := tryBind(tb, text)
	if err != nil {
		tb.Fatalf("%s: %v", text, err)
	}
	return e
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// randomBatch varies the layouts, the widths, the NULLs and the live rows.
func randomBatch(tb testing.TB, r *rand.Rand) *vector.Batch {
	batch := &vector.Batch{Len: pick(r, 0, 1, 20, 20, 64, 64, 90, 90)}
	for _, c := range columns {
		builder := new(vector.Builder)
		builder.Reset(c.typ.Class())
		values, nullOneIn := c.values[:1+r.IntN(len(c.values))], pick(r, 1e9, 1e9, 1e9, 4, 4, 1)
		for range batch.Len {
			v, err := types.Parse(c.typ, []byte(pick(r, values...)), types.ParseOptions{})
			if err != nil {
				tb.Fatal(err)
			}
			v.Null = r.IntN(int(nullOneIn)) == 0
			builder.AppendValue(v)
		}
		batch.Columns = append(batch.Columns, pick(r, builder.Pack(), builder.Pack(), builder.View(), plainest(builder.View())))
	}
	if liveOneIn := pick(r, 0, 2, 30); liveOneIn > 0 {
		batch.Live = vector.NewMask(batch.Len)
		for row := range batch.Len {
			if r.IntN(liveOneIn) == 0 {
				batch.Live.Set(row)
			}
		}
	}
	return batch
}

// plainest returns v's rows without a dictionary or bounds.
func plainest(v *vector.Vector) *vector.Vector {
	plain := new(vector.Vector)
	switch v.Layout {
	case vector.Dict:
		plain.Gather(v.Dict, v.Codes(new([]uint32)))
	case vector.Ints:
		copy(plain.ResetInt64s(v.Len), v.Int64s(new([]int64)))
	default:
		return v
	}
	plain.Nulls = v.Nulls
	return plain
}

// checkBatch compares what the evaluators make of a batch with the text that want gives for each
// live row. They must fail exactly when want does for some live row.
func checkBatch(t *testing.T, e expr.Expr, evaluator *expr.Projection, filter *expr.Filter, batch *vector.Batch,
	want func(row int) (text string, ok bool),
) {
	t.Helper()
	results, err := evaluator.Eval(batch)
	passed, filterErr := filter.Apply(batch)
	fails := false
	for row := range batch.Len {
		if !batch.IsLive(row) {
			if filterErr == nil && passed.Has(row) {
				t.Fatalf("%s passes a dead row", expr.String(e))
			}
			continue
		}
		text, ok := want(row)
		if fails = fails || !ok; !ok || err != nil {
			continue
		}
		if got := string(types.AppendText(nil, e.Type(), results[0].Value(row))); got != text {
			t.Fatalf("%s of %s: got %s, want %s", expr.String(e), describeRow(batch, row), got, text)
		}
		if e.Type().Kind == types.Boolean && (filterErr != nil || passed.Has(row) != (text == "1")) {
			t.Fatalf("the filter %s of %s disagrees with its value %s (%v)", expr.String(e), describeRow(batch, row), text, filterErr)
		}
	}
	if fails != (err != nil) {
		t.Fatalf("%s: got error %v, want one: %t", expr.String(e), err, fails)
	}
	if err == nil {
		checkBounds(t, e, results[0], batch.Len)
	}
}

func checkBounds(t *testing.T, e expr.Expr, v *vector.Vector, rows int) {
	t.Helper()
	if v.Len != rows || v.Class() != e.Type().Class() {
		t.Fatalf("%s gives %d rows of layout %d for %d", expr.String(e), v.Len, v.Layout, rows)
	}
	for row := range rows {
		coded := v.Layout == vector.Ints || v.Layout == vector.Dict
		if (coded && (v.Int(row) < v.Min || v.Int(row) > v.Max)) || (v.Class() == types.Integral && !e.Type().Holds(v.Wide(row))) {
			t.Fatalf("%s gives %s, beyond its type or its bounds %d..%d", expr.String(e), v.Wide(row), v.Min, v.Max)
		}
	}
}

// compileBoth returns a projection whose first result is e, and a filter on e if it is BOOLEAN.
func compileBoth(e expr.Expr) (*expr.Projection, *expr.Filter) {
	condition := e
	if e.Type().Kind != types.Boolean {
		condition = expr.NewBool(true)
	}
	return expr.CompileProjection([]expr.Expr{e, e}, layout), expr.CompileFilter(condition, layout)
}

func describeRow(batch *vector.Batch, row int) string {
	var text []byte
	for i, c := range columns {
		text = append(text, " "+c.name+"="...)
		text = types.AppendText(text, c.typ, batch.Columns[i].Value(row))
	}
	return string(text)
}
