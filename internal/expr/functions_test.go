package expr_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"tidemark/internal/expr"
	"tidemark/internal/function"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// atRow computes e with constants in place of the columns.
func atRow(e expr.Expr, batch *vector.Batch, row int) (types.Value, error) {
	if call, ok := e.(*expr.Call); ok { // folding would drop an argument that fails beside a NULL
		for _, arg := range call.Args {
			if _, err := atRow(arg, batch, row); err != nil {
				return types.Value{}, err
			}
		}
	}
	return expr.Value(expr.Rewrite(e, func(e expr.Expr) expr.Expr {
		if c, ok := e.(*expr.Column); ok {
			return expr.NewConstant(c.Type(), batch.Columns[c.ID].Value(row))
		}
		return nil
	}))
}

// Every function, whatever its arguments, gives a batch what it gives each row alone, keeps within
// its type, and fails or makes NULL only if it has said that it may.
func TestEveryFunctionKeepsItsWord(t *testing.T) {
	r := rand.New(rand.NewPCG(21, 21))
	var batches []*vector.Batch
	for range 40 {
		batches = append(batches, randomBatch(t, r))
	}
	operands := []string{
		"NULL", "2", "-1", "16", "256", "1.25", "'e'", "'(b)|.'", "''", "'HOST'", "'month'", "'%Y %v'", "'Asia/Tokyo'", "'-8:30:15.5'",
		"'2031-05-17'", "to_bitmap(tiny)", "sec_to_time(medium)",
		"json_array(tiny, word)", "CAST(to_json(price) AS VARIANT)", "CAST(json_object('b', big) AS STRING)", "'$[1]'", "'$.b'",
	}
	for _, c := range columns {
		operands = append(operands, c.name)
	}
	for _, doc := range function.Docs() {
		name := doc.Names[0]
		if doc.Signature == "()" {
			continue
		}
		choices := operands
		if slices.Contains([]string{"repeat", "space", "lpad", "rpad"}, name) { // 70000 of anything is slow
			choices = slices.DeleteFunc(slices.Clone(operands), func(operand string) bool { return strings.Contains(operand, "medium") })
		}
		for tries, checked := 0, 0; tries < 100 && checked < 10; tries++ {
			args := make([]string, 1+r.IntN(3))
			for i := range args {
				args[i] = pick(r, choices...)
			}
			e, err := tryBind(t, name+"("+strings.Join(args, ", ")+")")
			if err == nil && len(expr.Columns(e)) > 0 && !expr.Volatile(e) {
				checkAgainstRows(t, e, pick(r, batches...), pick(r, batches...))
				checked++
			}
		}
	}
}

func checkAgainstRows(t *testing.T, e expr.Expr, batches ...*vector.Batch) {
	t.Helper()
	evaluator, filter := compileBoth(e)
	for _, batch := range batches {
		checkBatch(t, e, evaluator, filter, batch, func(row int) (string, bool) {
			v, err := atRow(e, batch, row)
			isNull := func(id expr.ColumnID) bool { return batch.Columns[id].IsNull(row) }
			if (err != nil && !expr.CanFail(e)) || (v.Null && !expr.Nullable(e, isNull)) {
				t.Fatalf("%s of %s gives %v and %v, which it said it cannot", expr.String(e), describeRow(batch, row), v, err)
			}
			return string(types.AppendText(nil, e.Type(), v)), err == nil
		})
	}
}

func TestColumnRanges(t *testing.T) {
	for text, want := range map[string]string{
		"year(born) = 2031":                        "((born >= '2031-01-01') AND (born < '2032-01-01'))",
		"date(seen) != '2031-05-17'":               "((seen < '2031-05-17 00:00:00.000') OR (seen >= '2031-05-18 00:00:00.000'))",
		"date_trunc('month', born) > '2031-05-17'": "(born >= '2031-06-01')",
		"date_format(seen, '%Y-%m') <= '2031-05'":  "(seen < '2031-06-01 00:00:00.000')",
		"year(born) > 9999":                        "(born > '9999-12-31')",
		"month(born) = 5":                          "(month(born) = 5)",
		"date_format(born, '%m/%Y') = '05/2031'":   "(date_format(born, '%m/%Y') = '05/2031')",
	} {
		if got := expr.String(expr.WithColumnRanges(bind(t, text))); got != want {
			t.Errorf("%s becomes %s, not %s", text, got, want)
		}
	}
}

func TestColumnRangesChangeNoValue(t *testing.T) {
	r := rand.New(rand.NewPCG(22, 22))
	for range 600 {
		call := pick(r, "year(@)", "date(@)", "CAST(@ AS DATETIME(6))", "date_trunc(@, 'week')", "date_trunc('second', @)", "to_days(@)",
			"yearweek(@)", "yearweek(@, 5)", "last_day(@)", "to_monday(@)", "datediff(@, '2031-05-18')", "month_floor(@)", "hour_floor(@)",
			"date_format(@, '%Y%m%d')", "date_format(@, 'yyyy-MM-dd HH:mm:ss')", "year(to_monday(@))")
		c := pick(r, columns[len(columns)-2:]...)
		operand := strings.ReplaceAll(call, "@", c.name)
		value := func() string {
			return "'" + outcome(t, strings.ReplaceAll(call, "@", fmt.Sprintf("CAST('%s' AS %s)", pick(r, c.values...), c.typ))) + "'"
		}
		text := operand + pick(r, " = ", " != ", " < ", " <= ", " > ", " >= ") + value()
		if r.IntN(4) == 0 {
			text = operand + pick(r, " IN (", " NOT IN (") + value() + ", " + value() + ")"
		}
		e := bind(t, text)
		ranged := expr.WithColumnRanges(e)
		expr.Walk(ranged, func(part expr.Expr) bool {
			if _, isCall := part.(*expr.Call); isCall {
				t.Fatalf("%s becomes %s", text, expr.String(ranged))
			}
			return true
		})
		evaluator, filter := compileBoth(ranged)
		batch := randomBatch(t, r)
		checkBatch(t, ranged, evaluator, filter, batch, func(row int) (string, bool) {
			v, err := atRow(e, batch, row)
			return string(types.AppendText(nil, e.Type(), v)), err == nil
		})
	}
}

func TestEachVolatileCallDrawsOnceForEachRow(t *testing.T) {
	const rows = 200
	var exprs []expr.Expr
	for _, text := range []string{"rand()", "rand()", "uuid()", "CASE rand(1, 3) WHEN 1 THEN 'a' WHEN 2 THEN 'b' WHEN 3 THEN 'c' END"} {
		exprs = append(exprs, bind(t, text))
		if !expr.Volatile(exprs[len(exprs)-1]) {
			t.Errorf("%s is not volatile", text)
		}
	}
	projection := expr.CompileProjection(exprs, nil)
	drawn := make(map[types.Value]bool)
	for range 2 {
		results, err := projection.Eval(&vector.Batch{Len: rows})
		if err != nil {
			t.Fatal(err)
		}
		for _, result := range results {
			for row := range rows {
				drawn[result.Value(row)] = true
			}
		}
	}
	if want := 2*3*rows + len("abc"); len(drawn) != want || drawn[types.NullValue()] {
		t.Errorf("got %d values, want %d and no NULL", len(drawn), want)
	}
}

func TestSortKeysKeepTheOrder(t *testing.T) {
	r := rand.New(rand.NewPCG(23, 23))
	for range 200 {
		at, batch := r.IntN(len(columns)), randomBatch(t, r)
		key := expr.SortKey{Expr: bind(t, columns[at].name), Descending: r.IntN(2) == 0, NullsFirst: r.IntN(2) == 0}
		_, inputs, err := expr.Builder{}.Aggregate("group_concat", []expr.Expr{expr.NewString("")}, false, []expr.SortKey{key})
		if err != nil {
			t.Fatal(err)
		}
		batch.Live = nil
		keys, err := expr.Compile(inputs[1], layout).Eval(batch)
		if err != nil {
			t.Fatal(err)
		}
		for row, v := 1, batch.Columns[at]; row < batch.Len; row++ {
			want, withNull := vector.Compare(v, row-1, v, row), v.IsNull(row-1) || v.IsNull(row)
			if (withNull && !key.NullsFirst) || (!withNull && key.Descending) {
				want = -want
			}
			if got := bytes.Compare(keys.Bytes(row-1), keys.Bytes(row)); got != want || keys.IsNull(row) {
				t.Fatalf("%s orders %v and %v as %d", expr.String(inputs[1]), v.Value(row-1), v.Value(row), got)
			}
		}
	}
}

func TestWeeksMatchCountingThem(t *testing.T) {
	for mode := range 8 {
		firstDay, daysNeeded := time.Weekday(mode%2), [...]int{7, 4, 7, 4, 4, 7, 4, 7}[mode]
		year, week := 0, 0
		for start := time.Date(2022, 12, 25+int(firstDay), 0, 0, 0, 0, time.UTC); start.Year() < 2034; start = start.AddDate(0, 0, 7) {
			week++
			continued := week
			if owner := start.AddDate(0, 0, 7-daysNeeded).Year(); owner != year {
				year, week = owner, 1
			}
			for _, day := range []time.Time{start, start.AddDate(0, 0, 6)} {
				if year < 2024 || (day.Month() != time.January && day.Month() != time.December) {
					continue
				}
				want := week
				if mode&2 == 0 && day.Year() > year {
					want = 0
				} else if mode&2 == 0 && day.Year() < year {
					want = continued
				}
				text := fmt.Sprintf("concat_ws(' ', week('%s', %d), yearweek('%[1]s', %[2]d))", day.Format(time.DateOnly), mode)
				if got := outcome(t, text); got != fmt.Sprint(want, year*100+week) {
					t.Fatalf("%s gives %s, not %d and week %d of %d", text, got, want, week, year)
				}
			}
		}
	}
}
