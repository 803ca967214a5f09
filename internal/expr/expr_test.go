package expr_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"tidemark/internal/expr"
	"tidemark/internal/function"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// outcome returns the text of a constant expression's value, or of its error.
func outcome(t *testing.T, text string) string {
	t.Helper()
	e, err := tryBind(t, text)
	if err != nil {
		return err.Error()
	}
	v, err := expr.Value(e)
	if err != nil {
		return err.Error()
	}
	return string(types.AppendText(nil, e.Type(), v))
}

func TestValues(t *testing.T) {
	for text, want := range map[string]string{
		"10.00 / 7":                         "1.428571",
		"9 / 2":                             "4.5",
		"7.9 DIV 2.1":                       "3",
		"abs(CAST(-128 AS TINYINT))":        "128",
		"~5":                                "-6",
		"round(1250, -2)":                   "1300",
		"round(99.95, 1)":                   "100.0",
		"round(-4e-1)":                      "0",
		"truncate(29e-2, 2)":                "0.29",
		"coalesce(NULL, 1, 2.25)":           "1.00",
		"if(1, 5, 9223372036854775807 + 1)": "5",
		"CAST('7.9' AS INT)":                "7",
		"CAST(-7.9e0 AS INT)":               "-7",
		"CAST('seven' AS INT)":              "NULL",
		"TRY_CAST(200 AS TINYINT)":          "NULL",
		"CAST(20310517083000 AS DATETIME)":  "2031-05-17 08:30:00",
		"CAST(TIMESTAMP '1969-12-31 23:59:59.5' AS DATETIME)":              "1970-01-01 00:00:00",
		"CAST(TIMESTAMP '1969-12-31 23:59:59.5' AS DATE)":                  "1969-12-31",
		"'9007199254740993' = 9007199254740992":                            "0",
		"9007199254740993 > 9007199254740992e0":                            "1",
		"DATE '2031-05-17' < '2031-05-17 00:00:00.000001'":                 "1",
		"DATE '2031-01-31' + INTERVAL 13 MONTH":                            "2032-02-29",
		"DATE '2031-01-31' - INTERVAL 1 MINUTE":                            "2031-01-30 23:59:00",
		"timestampdiff(MONTH, '2031-01-31', '2031-02-28')":                 "0",
		"date_trunc('week', DATE '2031-05-18')":                            "2031-05-12",
		"date_format('2033-01-01', '%U %u %X/%V %x/%v')":                   "00 00 2032/52 2032/53",
		"str_to_date('2032 53 Sat', '%x %v %a')":                           "2033-01-01",
		"str_to_date('2032 52 Saturday', '%X %V %W')":                      "2033-01-01",
		"str_to_date('1 may 31 12:05:06.5 am', '%e %M %y %h:%i:%s.%f %p')": "2031-05-01 00:05:06.500000",
		"str_to_date('31.04.2031', '%d.%m.%Y')":                            "NULL",
		"from_unixtime(1.25)":                                              "1970-01-01 00:00:01.25",
		"right('ebb', 9223372036854775807)":                                "ebb",
		"substring('ebb', -9)":                                             "",
		"char_length('à marée basse, déjà')":                               "19",
		"'a_b' LIKE 'a|_%' ESCAPE '|'":                                     "1",
		"'line\\nbreak' REGEXP 'e.b'":                                      "1",

		"9223372036854775807 + 1":                 "overflow: 9223372036854775807 + 1 is out of range for BIGINT",
		"CAST(200 AS TINYINT)":                    "overflow: 200 is out of range for TINYINT",
		"CAST(DATE '2031-05-17' AS DECIMAL(9,0))": "cannot convert DATE to DECIMAL(9,0)",
		"no_such(1)":                              "unknown function no_such",
		"upper(bitmap_empty())":                   "upper cannot be applied to (BITMAP): it takes (text); expected STRING as argument 1",
		"year(bitmap_empty())":                    "year cannot be applied to (BITMAP): it takes (t); expected DATE as argument 1",
		"pow(hll_empty(), hll_empty())":           "pow cannot be applied to (HLL, HLL): it takes (x, y); expected types such as (DOUBLE, DOUBLE)",
		"ifnull(1)":                               "ifnull cannot be applied to (TINYINT): it takes (x, otherwise)",
		"hll_empty() = hll_empty()":               "cannot compare HLL with HLL",
		"repeat('ab', 9000000000000000)":          "a computed string would exceed the limit of 16 MiB",
		"days_add('9999-12-31', 1)":               "9999-12-31 moved by 1 days is out of range: years go from 0 to 9999",
	} {
		if got := outcome(t, text); got != want {
			t.Errorf("%s gives %q, not %q", text, got, want)
		}
	}
}

// Pruning relies on these forms.
func TestComparisonsLeaveTheColumnAlone(t *testing.T) {
	for text, want := range map[string]string{
		"6.5 < medium":                    "(medium > 6)",
		"medium < -65e-1":                 "(medium <= -7)",
		"price >= 3":                      "(price >= 3.00)",
		"big = '9007199254740993'":        "(big = 9007199254740993)",
		"tiny = 1000":                     "(tiny > 127)",
		"born >= '2031-05-17 00:00:01'":   "(born > '2031-05-17')",
		"seen < DATE '2031-05-17'":        "(seen < '2031-05-17 00:00:00.000')",
		"tiny IN (3, '1', 2.5, 3, 900)":   "(tiny IN (1, 3))",
		"NOT (tiny BETWEEN 1 AND medium)": "((tiny < 1) OR (tiny > medium))",
		"word <=> NULL":                   "(word IS NULL)",
	} {
		if got := expr.String(bind(t, text)); got != want {
			t.Errorf("%s becomes %s, not %s", text, got, want)
		}
	}
}

func TestNestedRepeatsAreRefused(t *testing.T) {
	const depth = 60
	text := strings.Repeat("nullif(", depth) + "tiny" + strings.Repeat(", medium)", depth)
	if _, err := tryBind(t, text); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("got %v", err)
	}
}

func TestTooManyOperationsAreRefused(t *testing.T) {
	compile := func(term string) (err error) {
		defer sqlerr.Recover(&err)
		expr.CompileFilter(bind(t, strings.Repeat(term+" OR ", 5000)+term), layout)
		return nil
	}
	if err := compile("tiny * big = 1"); sqlerr.CodeOf(err) != sqlerr.Unsupported {
		t.Errorf("got %v", err)
	}
	if err := compile("tiny = 1 AND word = 'ebb'"); err != nil {
		t.Errorf("plain comparisons are refused: %v", err)
	}
}

func batchOf(name string, values ...types.Value) *vector.Batch {
	batch := &vector.Batch{Len: len(values), Columns: make([]*vector.Vector, len(columns))}
	for i, c := range columns {
		if c.name == name {
			var builder vector.Builder
			builder.Reset(c.typ.Class())
			for _, v := range values {
				builder.AppendValue(v)
			}
			batch.Columns[i] = builder.Pack()
		}
	}
	return batch
}

func TestAssignNamesTheRowAndTheValue(t *testing.T) {
	words := make([]types.Value, 100)
	for i := range words {
		words[i].Bytes = "12"
	}
	words[30].Bytes, words[70].Bytes = "dead row", "3.5"
	batch := batchOf("word", words...)
	batch.Live = vector.Mask(nil).Filled(batch.Len)
	batch.Live.Unset(30)
	for target, want := range map[types.Type]string{
		types.Of(types.Int): "'3.5' is not a valid INT",
		types.VarcharOf(2):  "'3.5' is too long for VARCHAR(2): it has 3 bytes",
	} {
		e, err := expr.Builder{}.Assign(bind(t, "word"), target, types.ZeroFractions)
		if err != nil {
			t.Fatal(err)
		}
		_, err = expr.Compile(e, layout).Eval(batch)
		if failure, ok := errors.AsType[*function.RowError](err); !ok || failure.Row != 70 || err.Error() != want {
			t.Errorf("assigning to %s: got %#v", target, err)
		}
	}
}

func TestAConditionThatCanFailSeesOnlyRowsThatPassTheOthers(t *testing.T) {
	batch := batchOf("big", types.IntValue(1<<62), types.IntValue(5))
	passed, err := expr.CompileFilter(bind(t, "big * 4 > 0 AND big < 100"), layout).Apply(batch)
	if err != nil || passed.Has(0) || !passed.Has(1) {
		t.Errorf("got %b, %v", passed, err)
	}
}

func TestLazyFilterReadsNoColumnOnceNoRowIsLeft(t *testing.T) {
	batch := batchOf("tiny", types.IntValue(1), types.IntValue(9))
	filter := expr.CompileFilter(bind(t, "word LIKE 'e%' AND tiny BETWEEN 2 AND 8"), layout)
	var read []string
	passed, err := filter.ApplyLazy(batch.Len, nil, func(position int) (*vector.Vector, error) {
		read = append(read, columns[position].name)
		return batch.Columns[position], nil
	})
	if err != nil || passed.Any() || !slices.Equal(read, []string{"tiny"}) {
		t.Errorf("got %b, %v after reading %v", passed, err, read)
	}
}

func TestDatesMatchTheStandardLibrary(t *testing.T) {
	r := rand.New(rand.NewPCG(11, 11))
	for range 300 {
		at := time.Date(100+r.IntN(9800), 1, pick(r, r.IntN(365), r.IntN(8)), 0, 0, r.IntN(86400), r.IntN(1e6)*1000, time.UTC)
		text := at.Format("2006-01-02 15:04:05.000000")
		isoYear, isoWeek := at.ISOWeek()
		for expression, want := range map[string]string{
			"date_format(@, '%W %a %M %b %e %c %y %j %r %l')": at.Format("Monday Mon January Jan 2 1 06 002 03:04:05 PM 3"),
			"date_format(@, '%x %v %w')":                      fmt.Sprintf("%04d %02d %d", isoYear, isoWeek, at.Weekday()),
			"concat_ws(' ', hour(@), minute(@), second(@))":   fmt.Sprint(at.Clock()),
			"date_trunc(@, 'hour')":                           at.Format("2006-01-02 15") + ":00:00.000000",
			"seconds_diff(@, '0001-01-01')":                   fmt.Sprint(at.Unix() - time.Time{}.Unix()),
			"hours_add(@, -1000)":                             at.Add(-1000 * time.Hour).Format("2006-01-02 15:04:05.000000"),
		} {
			if got := outcome(t, strings.ReplaceAll(expression, "@", "'"+text+"'")); got != want {
				t.Fatalf("%s of %s gives %s, not %s", expression, text, got, want)
			}
		}
		for _, date := range []string{"%Y-%m-%d", "%D %M %Y", "%Y %j", "%x %v %a", "%X %V %w", "%Y %U %W", "%Y %u %W"} {
			format := date + pick(r, " %T.%f", " %f %r")
			if got := outcome(t, fmt.Sprintf("str_to_date(date_format('%s', '%s'), '%[2]s')", text, format)); got != text {
				t.Fatalf("%s comes back from the format %s as %s", text, format, got)
			}
		}
	}
}

func TestLongLists(t *testing.T) {
	for _, step := range []int64{3, 1 << 30} { // a bit table, and a hash set
		var list, words []string
		var numbers, texts []types.Value
		for i := range int64(600) {
			n := (i%300 - 20) * step / 3
			numbers, texts = append(numbers, types.IntValue(n)), append(texts, types.Value{Bytes: fmt.Sprint(n)})
			if i < 250 && i%3 == 0 {
				list, words = append(list, fmt.Sprint(n)), append(words, fmt.Sprintf("'%d'", n))
			}
		}
		for text, batch := range map[string]*vector.Batch{
			"big IN (" + strings.Join(list, ",") + ")":   batchOf("big", numbers...),
			"word IN (" + strings.Join(words, ",") + ")": batchOf("word", texts...),
		} {
			e := bind(t, text)
			evaluator, filter := compileBoth(e)
			checkBatch(t, e, evaluator, filter, batch, func(row int) (string, bool) {
				return truth(row%300 < 250 && row%3 == 0).RatString(), true
			})
		}
	}
}

func TestLikeMatchesItsRegularExpression(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 7))
	spell := func(alphabet ...string) (text string) {
		for range r.IntN(7) {
			text += pick(r, alphabet...)
		}
		return text
	}
	translation := strings.NewReplacer("!%", "%", "%", ".*", "_", ".")
	for range 5000 {
		text, pattern := spell("a", "a", "é", "%"), spell("a", "é", "%", "%", "_", "!%")
		want := truth(regexp.MustCompile("^" + translation.Replace(pattern) + "$").MatchString(text)).RatString()
		if got := outcome(t, fmt.Sprintf("'%s' LIKE '%s' ESCAPE '!'", text, pattern)); got != want {
			t.Fatalf("%q LIKE %q gives %s", text, pattern, got)
		}
	}
}

func BenchmarkBatch(b *testing.B) {
	r := rand.New(rand.NewPCG(8, 8))
	batch := &vector.Batch{Len: vector.BatchRows}
	for _, c := range columns {
		var builder vector.Builder
		builder.Reset(c.typ.Class())
		for range batch.Len {
			n := r.Int64N(map[string]int64{"flag": 1, "tiny": 10, "born": 2500, "seen": 1e9, "word": 20}[c.name] + 1)
			if c.name == "price" || c.name == "medium" || c.name == "big" {
				n = r.Int64N(1e6)
			}
			builder.AppendValue(types.Value{Int: types.Int128From(n), Float: r.Float64(), Bytes: fmt.Sprint("port ", n)})
		}
		batch.Columns = append(batch.Columns, builder.Pack())
	}
	for _, text := range []string{
		"born BETWEEN '1971-01-01' AND '1971-12-31' AND tiny < 5", "word = 'port 3'", "word LIKE '%1%'", "medium < big", "ratio > 0.5",
		"price * (1 - tiny * 0.01)", "medium % 7", "if(tiny > 4, price, 0)", "year(born)", "hour(seen)", "date_trunc(seen, 'minute')",
		"upper(word)",
	} {
		e := bind(b, text)
		evaluator, filter := compileBoth(e)
		b.Run(text, func(b *testing.B) {
			for b.Loop() {
				var err error
				if e.Type().Kind == types.Boolean {
					_, err = filter.Apply(batch)
				} else {
					_, err = evaluator.Eval(batch)
				}
				if err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*batch.Len), "ns/row")
		})
	}
}

func BenchmarkAssignLiteral(b *testing.B) {
	for _, c := range columns[5:] {
		b.Run(c.typ.String(), func(b *testing.B) {
			b.ReportAllocs()
			literal := expr.Expr(expr.NewString(c.values[0]))
			if c.typ.Kind.IsNumeric() {
				literal = bind(b, "12.5")
			}
			for b.Loop() {
				if _, err := (expr.Builder{}).Assign(literal, c.typ, types.RefuseFractions); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
