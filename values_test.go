package tidemark_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"tidemark"
)

func TestValuesComeBackAsGiven(t *testing.T) {
	type point struct {
		Y int    `json:"y"`
		X string `json:"x"`
	}
	type level int8
	moment := time.Date(2026, 8, 27, 10, 5, 0, 123456000, time.UTC)
	day := time.Date(1, 2, 3, 0, 0, 0, 0, time.UTC)
	const awkward = "a\"b,\\N\r\n\t'é\x00<\u2028\\"
	db := open(t, "")
	for i, c := range []struct {
		column      string
		given, want any
	}{
		{"BOOLEAN", true, true},
		{"TINYINT", level(-128), int64(-128)},
		{"INT", new(7), int64(7)},
		{"INT", (*int)(nil), nil},
		{"INT", sql.NullInt32{}, nil},
		{"INT", sql.Null[uint8]{V: 3, Valid: true}, int64(3)},
		{"BIGINT", int64(math.MinInt64), int64(math.MinInt64)},
		{"LARGEINT", uint64(math.MaxUint64), "18446744073709551615"},
		{"LARGEINT", new(big.Int).Lsh(big.NewInt(-1), 127), "-170141183460469231731687303715884105728"},
		{"DECIMAL(38,9)", "12345678901234567890123456789.5", "12345678901234567890123456789.500000000"},
		{"DECIMAL(9,2)", 19.99, "19.99"},
		{"FLOAT", float32(0.1), float32(0.1)},
		{"DOUBLE", math.SmallestNonzeroFloat64, math.SmallestNonzeroFloat64},
		{"DOUBLE", math.Inf(-1), math.Inf(-1)},
		{"DATE", day, day},
		{"DATETIME(6)", new(moment.Add(999).In(time.FixedZone("", 9*3600))), moment},
		{"DATETIME(3)", moment, moment.Truncate(time.Millisecond)},
		{"STRING", awkward, awkward},
		{"STRING", `\N`, `\N`},
		{"STRING", "", ""},
		{"STRING", []byte("bytes"), "bytes"},
		{"STRING", netip.IPv6Loopback(), "::1"},
		{"JSON", json.RawMessage(`{"a":[1,null]}`), []byte(`{"a":[1,null]}`)},
		{"VARIANT", map[string]int{"a": 1}, []byte(`{"a":1}`)},
		{"ARRAY<INT>", []*int{new(1), nil}, []byte(`[1,null]`)},
		{"ARRAY<DATETIME(6)>", []time.Time{moment}, []byte(`["2026-08-27 10:05:00.123456"]`)},
		{"MAP<INT,BOOLEAN>", map[int]bool{1: true}, []byte(`{"1":true}`)},
		{"STRUCT<x:STRING,y:INT>", &point{Y: 1, X: "a"}, []byte(`{"x":"a","y":1}`)},
	} {
		table := fmt.Sprint("t", i)
		must(db.Exec("CREATE TABLE " + table + " (id INT, v " + c.column + ") DUPLICATE KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 1"))
		if _, err := db.Exec("INSERT INTO "+table+" VALUES (0, ?)", c.given); err != nil {
			t.Errorf("%s: %v", c.column, err)
		}
		appender := must(db.Appender(t.Context(), table))
		check(appender.Append(1, c.given))
		check(appender.Close())
		for id, way := range []string{"parameter", "appender"} {
			var got any
			if err := db.QueryRow("SELECT v FROM "+table+" WHERE id = ?", id).Scan(&got); err != nil || !reflect.DeepEqual(got, c.want) {
				t.Errorf("%s by %s: got %#v, %v; want %#v", c.column, way, got, err, c.want)
			}
		}
	}

	var texts []string
	check(db.QueryRow("SELECT CAST(? AS ARRAY<STRING>)", []string{awkward, "null"}).Scan(tidemark.JSON(&texts)))
	if !reflect.DeepEqual(texts, []string{awkward, "null"}) {
		t.Errorf("got %q", texts)
	}
	expect(t, db.QueryRow("SELECT timediff('2026-01-03 01:00:00', '2026-01-01 00:00:00')"), "49:00:00")
	expect(t, db.QueryRow("SELECT to_bitmap(1)"), sql.NullString{})
	expectError(t, errorOf(db.Exec("SELECT ?", moment.AddDate(9000, 0, 0))), "year 11026")

	rows := must(db.Query("SELECT v FROM t10"))
	column := must(rows.ColumnTypes())[0]
	precision, scale, _ := column.DecimalSize()
	if got := fmt.Sprintln(column.DatabaseTypeName(), precision, scale, column.ScanType()); got != "DECIMAL 9 2 sql.NullString\n" {
		t.Errorf("the column is described as %s", got)
	}
	check(rows.Close())
	check(rows.Err())
}

func TestTimesAreInTheSessionsZone(t *testing.T) {
	db := open(t, "SET GLOBAL time_zone = 'America/Sao_Paulo'; CREATE TABLE t (id INT, at DATETIME)")
	db.SetMaxIdleConns(0)
	moment := time.Date(2026, 8, 27, 1, 0, 0, 0, time.UTC)
	must(db.Exec("INSERT INTO t VALUES (0, ?)", moment))
	appender := must(db.Appender(t.Context(), "t"))
	check(appender.Append(1, moment))
	check(appender.Close())
	expect(t, db.QueryRow("SELECT count(*) FROM t WHERE at = '2026-08-26 22:00:00'"), 2)
	expect(t, db.QueryRow("SELECT max(at) FROM t"), "2026-08-26T22:00:00-03:00")

	var skipped time.Time // the clocks went from 23:59:59 to 01:00:00
	if check(db.QueryRow("SELECT DATE '2018-11-04'").Scan(&skipped)); skipped.Format(time.DateTime) != "2018-11-04 00:00:00" {
		t.Errorf("got %s", skipped)
	}
}

func TestAppenderKeepsAnyText(t *testing.T) {
	db := open(t, "CREATE TABLE t (id INT, a STRING, b STRING) DUPLICATE KEY (id)")
	random, pieces := rand.New(rand.NewPCG(1, 2)), []string{`"`, ",", "\n", "\r", "\x1e", `\`, "N", " ", "\uFEFF", "é"}
	texts, appender := make([]string, 5000), must(db.Appender(t.Context(), "main.t", "b", "ID", "a"))
	for id := range texts {
		for range random.IntN(5) {
			texts[id] += pieces[random.IntN(len(pieces))]
		}
		check(appender.Append(texts[id], id, texts[id]))
	}
	check(appender.Close())
	rows := must(db.Query("SELECT a, b FROM t ORDER BY id"))
	defer rows.Close()
	for _, want := range texts {
		var a, b string
		rows.Next()
		if err := rows.Scan(&a, &b); err != nil || a != want || b != want {
			t.Fatalf("got %q and %q, %v; want %q", a, b, err, want)
		}
	}
	check(rows.Err())
}

func TestAppenderStopsAtABadBatch(t *testing.T) {
	db := open(t, "CREATE TABLE t (id INT, n INT, s STRING) UNIQUE KEY (id)")
	expectError(t, errorOf(db.Appender(t.Context(), "absent")), "absent")
	expectError(t, errorOf(db.Appender(t.Context(), "t", "id", "typo")), "Unknown column 'typo'")

	appender, long := must(db.Appender(t.Context(), "t", "id", "n", "s")), strings.Repeat("x", 1<<20)
	expectError(t, appender.Append(1), "1 values, where 3")
	expectError(t, appender.Append(1, 2, func() {}), "value 3")
	for n := range 40 { // several batches, of which the last must win
		check(appender.Append(1, n, long))
	}
	check(appender.Flush())
	check(appender.Append(2, 0, "two\nlines"))
	check(appender.Append(3, "many", nil))
	expectError(t, appender.Flush(), "rows 41 to 42 to main.t: line 2: column 'n': 'many'")
	expectError(t, appender.Append(4, 0, nil), "'many'")
	expectError(t, appender.Close(), "'many'")
	if appender.Committed() != 40 {
		t.Errorf("%d rows are committed", appender.Committed())
	}

	appender = must(db.Appender(t.Context(), "t"))
	check(appender.Append(5, "", ""))
	expectError(t, appender.Close(), "'' is not a valid INT")

	ctx, cancel := context.WithCancel(t.Context())
	appender = must(db.Appender(ctx, "t"))
	check(appender.Append(6, 0, nil))
	cancel()
	expectError(t, appender.Close(), "canceled")
	expect(t, db.QueryRow("SELECT group_concat(concat(id, ':', n)) FROM t"), "1:39")
}
