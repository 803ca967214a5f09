package optimize_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/plan/bind"
	"tidemark/internal/plan/optimize"
	"tidemark/internal/sql"
	"tidemark/internal/sql/parse"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// testEnv has the Unique tables big, mid and tiny, which differ only in size and are keyed by id. Their
// ref has 100,000 values, n those from 0 to 99, s 50 and NULL, and day the thousand from 1970-01-01.
func testEnv() *plan.Env {
	schema := &catalog.Schema{Model: catalog.Unique, Key: []int{0}, Columns: []catalog.Column{
		{Name: "id", Type: types.Of(types.BigInt)},
		{Name: "ref", Type: types.Of(types.Int), Nullable: true},
		{Name: "n", Type: types.Of(types.BigInt), Nullable: true},
		{Name: "s", Type: types.VarcharOf(10), Nullable: true},
		{Name: "day", Type: types.Of(types.Date), Nullable: true},
		{Name: "price", Type: types.DecimalOf(6, 2), Nullable: true},
		{Name: "ratio", Type: types.Of(types.Double), Nullable: true},
		{Name: catalog.DeleteSignName, Type: types.Of(types.TinyInt), Role: catalog.DeleteSign},
	}}
	values := map[string]int64{"ref": 100_000, "n": 100, "s": 50, "day": 1000, "price": 10_000}
	rows := map[string]int64{"big": 10_000_000, "mid": 100_000, "tiny": 100}
	database := &catalog.Database{Name: "db", Tables: map[string]*catalog.Table{}}
	for name := range rows {
		whole := &catalog.Partition{Name: name, Tablets: []catalog.ID{1}}
		database.Tables[name] = &catalog.Table{Name: name, Schema: schema, Partitions: []*catalog.Partition{whole}}
	}
	return &plan.Env{
		Catalog:  &catalog.Catalog{Databases: map[string]*catalog.Database{"db": database}},
		Database: "db",
		RowCount: func(table *catalog.Table) int64 { return rows[table.Name] },
		ColumnStats: func(table *catalog.Table, position int) catalog.ColumnStats {
			name := schema.Columns[position].Name
			count := cmp.Or(values[name], rows[table.Name])
			return catalog.ColumnStats{
				Distinct: float64(min(count, rows[table.Name])), HasNull: name == "s",
				Range: catalog.Range{Low: types.IntValue(0), High: types.IntValue(count - 1)},
			}
		},
	}
}

func parseSelect(t testing.TB, text string) *sql.Select {
	t.Helper()
	statements, err := parse.Statements(sql.Mode{}, text)
	if err != nil {
		t.Fatal(err)
	}
	return statements[0].(*sql.Select)
}

func mustPlan(t testing.TB, text string) *plan.Query {
	t.Helper()
	query, err := bind.Select(testEnv(), parseSelect(t, text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return query
}

func TestConstraints(t *testing.T) {
	for where, want := range map[string]string{
		"id = 7":                                    "id: 7",
		"id > 2.5 AND 9 > id":                       "id: 3..8",
		"id = 1 AND id = 2":                         "id:",
		"id > 9223372036854775807":                  "id:",
		"ref = 99999999999":                         "ref:",
		"ref < 99999999999":                         "ref: ..2147483647",
		"id IN (5, 1, 9, 5) AND id >= 2":            "id: 5 9",
		"id BETWEEN 1 AND 5 OR id > 3 OR id = -4":   "id: -4 1..",
		"id NOT BETWEEN 1 AND 5":                    "id: ..0 6..",
		"(id < 3 OR id > 8) AND (id < 1 OR id > 1)": "id: ..0 2 9..",
		"id = 1 OR n = 2":                           "",
		"id = 1 AND n = 2 OR id = 3 AND s = 'x'":    "id: 1 3",
		"n IS NULL OR n = 4":                        "n: NULL 4",
		"n IS NOT NULL AND ref NOT IN (1, 2)":       "n: ..; ref: ..",
		"n + 1 = 4 AND n = ref":                     "",
		"price > 1.005 AND price < '2'":             "price: 1.01..1.99",
		"day > '2024-02-28 10:00:00'":               "day: 2024-02-29..",
		"ratio < 0.5":                               "ratio: ..0.5",
		"s > 'b'":                                   "s: b..",
		"s = 5":                                     "",
		"s LIKE 'ab%d' OR s LIKE 'x_'":              "s: ab..ac x..y",
		"s LIKE '%b' AND s NOT LIKE 'a%'":           "",
		"s LIKE 'ab%' ESCAPE 'a'":                   "",
		"s LIKE 'a\xff%' OR s LIKE '\xff\xff%'":     "s: a\xff..b \xff\xff..",
	} {
		scan := mustPlan(t, "SELECT id FROM big WHERE "+where).Root.(*plan.Scan)
		if got := printConstraints(scan); got != want {
			t.Errorf("%s: got %q, want %q", where, got, want)
		}
	}
}

// printConstraints writes each constraint as `column: NULL low..high point`.
func printConstraints(scan *plan.Scan) string {
	var parts []string
	for _, constraint := range scan.Constraints {
		column := &scan.Table.Schema.Columns[constraint.Column]
		part := column.Name + ":"
		if constraint.Null {
			part += " NULL"
		}
		for _, r := range constraint.Ranges {
			part += " " + printRange(column.Type, r)
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "; ")
}

func printRange(t types.Type, r catalog.Range) string {
	end := func(value types.Value) string {
		if value.Null {
			return ""
		}
		return string(types.AppendText(nil, t, value))
	}
	if r.Low == r.High && !r.Low.Null {
		return end(r.Low)
	}
	return end(r.Low) + ".." + end(r.High)
}

func TestLongListOverManyScansIsCoarsened(t *testing.T) {
	const points = 1000
	union := "SELECT id FROM big" + strings.Repeat(" UNION ALL SELECT id FROM big", optimize.MaxRanges/points)
	scans := mustPlan(t, "SELECT id FROM ("+union+") u WHERE id IN ("+evenNumbers(points)+")").Root.(*plan.UnionAll).Inputs
	first, last := scans[0].(*plan.Scan), scans[len(scans)-1].(*plan.Scan)
	if len(first.Constraints[0].Ranges) != points || printConstraints(last) != "id: 0..1998" {
		t.Errorf("got %d ranges first and %.50s last", len(first.Constraints[0].Ranges), printConstraints(last))
	}
}

// evenNumbers lists the first count of them, out of order.
func evenNumbers(count int) string {
	list := make([]string, count)
	for i := range list {
		list[i] = fmt.Sprint(i * 7919 % count * 2)
	}
	return strings.Join(list, ",")
}

func TestNullability(t *testing.T) {
	for query, want := range map[string][]bool{
		"SELECT id, n, id + 1, coalesce(n, 0), NULL FROM big":            {false, true, false, false, true},
		"SELECT big.id, mid.id FROM big LEFT JOIN mid USING (ref)":       {false, true},
		"SELECT count(n), max(id) FROM big":                              {false, true},
		"SELECT id, id FROM big UNION ALL SELECT 1, n FROM mid":          {false, true},
		"SELECT one FROM (SELECT 1 AS one) d RIGHT JOIN big ON one = id": {true},
	} {
		var got []bool
		for _, output := range mustPlan(t, query).Outputs {
			got = append(got, output.Nullable)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", query, got, want)
		}
	}
}

func TestMatchingHidesTombstones(t *testing.T) {
	env := testEnv()
	env.ShowHidden = true
	where := parseSelect(t, "SELECT 1 WHERE t.n = 3").Where
	match := bind.Match{Target: sql.TableRef{Table: sql.TableName{Name: "mid"}, Alias: "t"}, Where: where}
	query, err := bind.Changed(env, match, []bind.Value{{Position: 0}, {Position: 3}})
	if err != nil {
		t.Fatal(err)
	}
	scan := query.Root.(*plan.Scan)
	if !slices.Equal(scan.Positions[:scan.Produced], []int{0, 3}) || printConstraints(scan) != "n: 3" || scan.Tombstones {
		t.Errorf("got %+v", scan)
	}
}

func TestLaterInputHidesEarlier(t *testing.T) {
	inputs := []bind.Input{{Name: "x", Type: types.Of(types.String)}, {Name: "X", Type: types.Of(types.Int)}, {Name: "y", Type: types.Of(types.Int)}}
	bound, err := bind.Scalar(testEnv(), &sql.ColumnRef{Name: "x"}, inputs)
	if column, ok := bound.(*expr.Column); !ok || column.ID != 1 {
		t.Errorf("got %+v, %v", bound, err)
	}
}

func TestTooManyColumns(t *testing.T) {
	_, err := bind.Select(testEnv(), parseSelect(t, "SELECT "+strings.Repeat("*, ", bind.MaxColumns/7)+"* FROM big"))
	if sqlerr.CodeOf(err) != sqlerr.TooManyColumns {
		t.Errorf("got %v", err)
	}
}

// Each level would double a condition that was pushed through it.
func TestNestedDerivedTablesDoNotExplode(t *testing.T) {
	query := "SELECT n FROM big"
	for range 100 {
		query = "SELECT if(n > 0, n, n & 7) AS n FROM (" + query + ") d"
	}
	var nodes int
	plan.Walk(mustPlan(t, "SELECT 1 FROM ("+query+") d WHERE n = 1").Root, func(node plan.Node) {
		if filter, ok := node.(*plan.Filter); ok {
			nodes += plan.Size(filter.Conditions[0])
		}
	})
	if nodes == 0 || nodes > 1000 {
		t.Errorf("the condition has %d nodes", nodes)
	}
}

// chainJoin links each table to the one two places before it, so that no two neighbours are linked.
func chainJoin(tables int) string {
	from, where := []string{"big t0", "mid t1"}, []string{fmt.Sprintf("t0.id = t%d.n", tables-1)}
	for i := 2; i < tables; i++ {
		from = append(from, fmt.Sprintf("%s t%d", []string{"big", "mid", "tiny"}[i%3], i))
		where = append(where, fmt.Sprintf("t%d.ref = t%d.id", i-2, i))
	}
	return "SELECT t0.id FROM " + strings.Join(from, ", ") + " WHERE " + strings.Join(where, " AND ")
}

// starJoin links each table to the first by a condition, which is given the table's number.
func starJoin(tables int, condition string) string {
	text := "SELECT count(*) FROM big t0"
	for i := 1; i < tables; i++ {
		text += fmt.Sprintf(" JOIN %s t%d ON ", []string{"mid", "tiny"}[i%2], i) + fmt.Sprintf(condition, i)
	}
	return text
}

func TestWideJoinHasNoCrossProduct(t *testing.T) {
	wide := chainJoin(sql.MaxJoinedTables)
	for query, want := range map[string]int{wide: 63, "SELECT 1 FROM (" + wide + ") a JOIN (" + wide + ") b USING (id)": 127} {
		keyed := 0
		plan.Walk(mustPlan(t, query).Root, func(node plan.Node) {
			if join, ok := node.(*plan.Join); ok && len(join.Keys) > 0 {
				keyed++
			}
		})
		if keyed != want {
			t.Errorf("%d joins have keys, want %d", keyed, want)
		}
	}
}

func BenchmarkSelect(b *testing.B) {
	for name, text := range map[string]string{
		"lookup":  "SELECT * FROM big WHERE id = 12345",
		"in10000": "SELECT n FROM big WHERE id IN (" + evenNumbers(10_000) + ")",
		"chain60": chainJoin(60),
		"star60":  starJoin(60, "t0.ref = t%d.id"),
		"loose60": starJoin(60, "t0.ref + %[1]d = t%[1]d.id"),
		"star12":  starJoin(12, "t0.ref + %[1]d = t%[1]d.id"),
	} {
		b.Run(name, func(b *testing.B) {
			env, query := testEnv(), parseSelect(b, text)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := bind.Select(env, query); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
