package optimize_test

import (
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
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// testEnv has the Unique tables big, mid and tiny, which differ only in size and are keyed by id.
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
	rows := map[string]int64{"big": 10_000_000, "mid": 100_000, "tiny": 100}
	database := &catalog.Database{Name: "db", Tables: map[string]*catalog.Table{}}
	for name := range rows {
		database.Tables[name] = &catalog.Table{Name: name, Schema: schema}
	}
	return &plan.Env{
		Catalog:  &catalog.Catalog{Databases: map[string]*catalog.Database{"db": database}},
		Database: "db",
		RowCount: func(table *catalog.Table) int64 { return rows[table.Name] },
	}
}

func parse(t testing.TB, text string) *sql.Select {
	t.Helper()
	statements, err := sql.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return statements[0].(*sql.Select)
}

func mustPlan(t testing.TB, text string) *plan.Query {
	t.Helper()
	query, err := bind.Select(testEnv(), parse(t, text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return query
}

func TestPlanShapes(t *testing.T) {
	for name, c := range map[string]struct{ query, want string }{
		"a lookup is a bare scan": {
			"SELECT id, s FROM big WHERE id = 2 + 3",
			"big[id s if (id = 5)]",
		},
		"count reads no column": {
			"SELECT count(*), count(id) FROM (SELECT * FROM big) d",
			"project[# #](aggregate[count()](big[]))",
		},
		"unused aggregates go": {
			"SELECT ref FROM (SELECT ref, max(s) FROM big GROUP BY ref) d",
			"aggregate[by big.ref](big[ref])",
		},
		"a false condition reads nothing": {
			"SELECT id FROM big WHERE n = 1 AND 1 > 2",
			"values[0]",
		},
		"LIMIT 0 reads nothing": {
			"SELECT id FROM big ORDER BY n LIMIT 0",
			"values[0]",
		},
		"a limit bounds its sort": {
			"SELECT id FROM big ORDER BY id LIMIT 5, 10",
			"limit[5,10](sort[15](big[id]))",
		},
		"a condition stops at a limit": {
			"SELECT id FROM (SELECT id FROM big LIMIT 3) d WHERE id > 1",
			"filter[(big.id > 1)](limit[0,3](big[id]))",
		},
		"a condition on keys passes an aggregation": {
			"SELECT ref, max(n) FROM big GROUP BY ref HAVING ref = 1 AND max(n) > 2",
			"filter[(# > 2)](aggregate[max(big.n) by big.ref](big[ref n if (ref = 1)]))",
		},
		"a condition enters a union": {
			"SELECT id FROM (SELECT id, n FROM big UNION ALL SELECT id, 2 FROM mid) u WHERE n = 1",
			"union(big[id if (n = 1)], values[0])",
		},
		"the smaller side builds": {
			"SELECT big.s FROM tiny, big WHERE tiny.id = big.ref AND tiny.s = 'x'",
			"inner[big.ref=tiny.id](big[ref s], tiny[id if (s = 'x')])",
		},
		"a looked-up side builds": {
			"SELECT mid.s FROM mid JOIN big ON mid.n <=> big.n WHERE big.id = 4",
			"inner[mid.n<=>big.n](mid[n s], big[n if (id = 4)])",
		},
		"an outer join flips": {
			"SELECT big.s FROM tiny LEFT JOIN big ON tiny.id = big.n AND tiny.n > 0 AND big.ref > 0",
			"right[big.n=tiny.id if (tiny.n > 0)](big[n s if (ref > 0)], tiny[id n])",
		},
		"an anti join flips": {
			"SELECT id FROM tiny LEFT ANTI JOIN big USING (id)",
			"right anti[big.id=tiny.id](big[id], tiny[id])",
		},
		"rejecting NULL makes a join inner": {
			"SELECT big.id FROM big FULL JOIN mid USING (id) WHERE big.n < mid.n",
			"inner[big.id=mid.id if (big.n < mid.n)](big[id n], mid[id n])",
		},
		"accepting NULL keeps a join outer": {
			"SELECT mid.id FROM big LEFT JOIN mid USING (id) WHERE mid.id IS NULL",
			"filter[(mid.id IS NULL)](left[big.id=mid.id](big[id], mid[id]))",
		},
		"constants cross keys": {
			"SELECT mid.s FROM big JOIN mid ON big.ref = mid.n JOIN tiny ON mid.n = tiny.id WHERE tiny.id = 3",
			"inner[big.ref=mid.n](big[ref if (ref = 3)], inner[mid.n=tiny.id](mid[n s if (n = 3)], tiny[id if (id = 3)]))",
		},
		"constants cross into a padded side": {
			"SELECT mid.s FROM big LEFT JOIN mid ON big.n = mid.id WHERE big.n IN (1, 2)",
			"left[big.n=mid.id](big[n if (n IN (1, 2))], mid[id s if (id IN (1, 2))])",
		},
		"a key is lifted out of OR": {
			"SELECT big.id FROM big, mid WHERE big.id = mid.id AND big.n = 1 OR big.id = mid.id AND mid.n = 2",
			"inner[big.id=mid.id if ((big.n = 1) OR (mid.n = 2))](big[id n], mid[id n])",
		},
		"a condition that can fail stays above joins": {
			"SELECT big.id FROM big JOIN mid USING (id) WHERE big.n * big.n > 4",
			"inner[big.id=mid.id if ((big.n * big.n) > 4)](big[id n], mid[id])",
		},
		"the selective join comes first": {
			"SELECT big.s FROM big, mid, tiny WHERE big.ref = mid.id AND big.n = tiny.id AND tiny.n = 1",
			"inner[big.ref=mid.id](inner[big.n=tiny.id](big[ref n s], tiny[id if (n = 1)]), mid[id])",
		},
		"a cross product comes last": {
			"SELECT big.s FROM tiny, big, mid WHERE big.ref = mid.id",
			"inner[](inner[big.ref=mid.id](big[ref s], mid[id]), tiny[])",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := printPlan(mustPlan(t, c.query).Root); got != c.want {
				t.Errorf("%s\n got %s\nwant %s", c.query, got, c.want)
			}
		})
	}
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
	where := parse(t, "SELECT 1 WHERE t.n = 3").Where
	query, err := bind.Matching(env, sql.TableRef{Table: sql.TableName{Name: "mid"}, Alias: "t"}, where, []int{0, 3})
	if err != nil {
		t.Fatal(err)
	}
	if got := printPlan(query.Root); got != "mid[id s if (n = 3)]" || query.Root.(*plan.Scan).Tombstones {
		t.Errorf("got %s: %+v", got, query.Root)
	}
}

func TestLaterInputHidesEarlier(t *testing.T) {
	inputs := []bind.Input{{Name: "x", Type: types.Of(types.String)}, {Name: "X", Type: types.Of(types.Int)}, {Name: "y", Type: types.Of(types.Int)}}
	bound, err := bind.BindScalar(testEnv(), &sql.ColumnRef{Name: "x"}, inputs)
	if column, ok := bound.(*expr.Column); !ok || column.ID != 1 {
		t.Errorf("got %+v, %v", bound, err)
	}
}

func TestTooManyColumns(t *testing.T) {
	_, err := bind.Select(testEnv(), parse(t, "SELECT "+strings.Repeat("*, ", bind.MaxColumns/7)+"* FROM big"))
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
		"join30":  chainJoin(30),
	} {
		b.Run(name, func(b *testing.B) {
			env, query := testEnv(), parse(b, text)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := bind.Select(env, query); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
