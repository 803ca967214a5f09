package parse

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"

	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

func mustParse(t *testing.T, mode sql.Mode, text string) sql.Statement {
	t.Helper()
	statements, err := Statements(mode, text)
	if err != nil || len(statements) != 1 {
		t.Fatalf("%s: %d statements, %v", text, len(statements), err)
	}
	return statements[0]
}

func TestExpressionsMeanTheirPlainForm(t *testing.T) {
	for written, plain := range map[string]string{
		"a + b * c ^ d":                     "a + (b * (c ^ d))",
		"a - b - c":                         "(a - b) - c",
		"a DIV b % c MOD d":                 "((a DIV b) % c) % d",
		"-a ^ ~b":                           "(-a) ^ (~b)",
		"a | b & c + d":                     "a | (b & (c + d))",
		"a = b | c":                         "a = (b | c)",
		"a <> b IS NULL":                    "(a != b) IS NULL",
		"NOT a = b AND c":                   "(NOT (a = b)) AND c",
		"!a IN (1)":                         "NOT (a IN (1))",
		"a OR b XOR c && d":                 "a OR (b XOR (c AND d))",
		"a || b OR c":                       "a OR (b OR c)",
		"a BETWEEN b + 1 AND c AND d":       "(a BETWEEN (b + 1) AND c) AND d",
		"a NOT RLIKE b":                     "a NOT REGEXP b",
		"t + INTERVAL n + 1 DAY - 2":        "(t + (INTERVAL (n + 1) day)) - 2",
		"1 - - 2":                           "1 - (-2)",
		"+ + a":                             "a",
		"1 /* one */ + -- two\n # three\n2": "1 + 2",
		`'it''s'`:                           `"it's"`,
		`'a\n\q\%\\'`:                       "'a\nq\\\\%\\\\'",
		"`a``b`.select":                     "`a``b`.`select`",
		"2nd + 1e":                          "`2nd` + `1e`",
		"internal.d.t.c":                    "d.t.c",
		"@@LOCAL.Time_Zone":                 "@@time_zone",
		"EXTRACT(YEAR FROM t)":              "year(t)",
		"TRIM(LEADING 'x' FROM s)":          "ltrim(s, 'x')",
		"TRIM(TRAILING FROM s)":             "rtrim(s)",
		"TRIM('x' FROM s)":                  "trim(s, 'x')",
		"SUBSTRING(s FROM 2 FOR 3)":         "substring(s, 2, 3)",
		"POSITION('x' IN s)":                "locate('x', s)",
		"TIMESTAMPADD(HOUR, 2, t)":          "date_add(t, INTERVAL 2 HOUR)",
		"TIMESTAMPDIFF(DAY, a, b)":          "days_diff(b, a)",
		"GROUP_CONCAT(x SEPARATOR '-')":     "group_concat(x, '-')",
		"_binary'a'":                        "'a'",
		"CURRENT_DATE":                      "current_date()",
		"sum(ALL x)":                        "sum(x)",
		"CONVERT(x, SIGNED INTEGER)":        "CAST(x AS BIGINT)",
		"CAST(x AS CHAR)":                   "CAST(x AS TEXT)",
		"CAST(x AS DECIMALV3(5))":           "CAST(x AS DECIMAL(5, 0))",
	} {
		got, err := Expr(sql.Mode{}, written)
		want, plainErr := Expr(sql.Mode{}, plain)
		if err != nil || plainErr != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s does not parse as %s (%v, %v)", written, plain, err, plainErr)
		}
	}
}

func TestQueriesMeanTheirPlainForm(t *testing.T) {
	for written, plain := range map[string]string{
		"SELECT 1 UNION SELECT 2 INTERSECT SELECT 3 MINUS SELECT 4":          "SELECT 1 UNION (SELECT 2 INTERSECT SELECT 3) EXCEPT DISTINCT SELECT 4",
		"SELECT 1 WHERE a NOT IN ((SELECT 1) UNION SELECT 2)":                "SELECT 1 WHERE NOT (a IN (SELECT 1 UNION SELECT 2))",
		"SELECT 1 WHERE a IN (((SELECT 1)))":                                 "SELECT 1 WHERE a IN (SELECT 1)",
		"SELECT 1 GROUP BY a, b WITH ROLLUP":                                 "SELECT 1 GROUP BY ROLLUP (a, b)",
		"SELECT 1 GROUP BY GROUPING SETS (a, (b + 1) * 2)":                   "SELECT 1 GROUP BY GROUPING SETS ((a), ((b + 1) * 2))",
		"SELECT 1 ORDER BY f() OVER (ROWS 2 PRECEDING)":                      "SELECT 1 ORDER BY f() OVER (ROWS BETWEEN 2 PRECEDING AND CURRENT ROW)",
		"SELECT /*+ LEADING(a {b c}) SET_VAR(x = on), set_var('Y' = 2) */ 1": "SELECT /*+ SET_VAR(x = 'ON', y = 2) */ 1",
	} {
		if got, want := mustParse(t, sql.Mode{}, written), mustParse(t, sql.Mode{}, plain); !reflect.DeepEqual(got, want) {
			t.Errorf("%s does not parse as %s", written, plain)
		}
	}
}

func TestGroupingSets(t *testing.T) {
	for groupBy, want := range map[string]string{
		"a, b":                                   "[]",
		"()":                                     "[[]]",
		"ROLLUP (a, (b, c))":                     "[[0 1 2] [0] []]",
		"CUBE (a, b)":                            "[[0 1] [0] [1] []]",
		"a, ROLLUP (b), CUBE (c)":                "[[0 1 2] [0 1] [0 2] [0]]",
		"GROUPING SETS ((a, b), (), ROLLUP (c))": "[[0 1] [] [2] []]",
	} {
		query, err := Query(sql.Mode{}, "SELECT 1 GROUP BY "+groupBy)
		if err != nil || fmt.Sprint(query.GroupingSets) != want {
			t.Errorf("%s: got %+v, %v", groupBy, query, err)
		}
	}
}

func TestLiterals(t *testing.T) {
	for text, want := range map[string]sql.Literal{
		"null": {Kind: sql.NullLiteral, Text: ""}, "True": {Kind: sql.BooleanLiteral, Text: "1"}, "-128": {Kind: sql.IntegerLiteral, Text: "-128"},
		"1.50": {Kind: sql.DecimalLiteral, Text: "1.50"}, "- .5": {Kind: sql.DecimalLiteral, Text: "-.5"}, "2E-3": {Kind: sql.FloatLiteral, Text: "2E-3"},
		"''": {Kind: sql.StringLiteral, Text: ""}, `"\0"`: {Kind: sql.StringLiteral, Text: "\x00"},
		"date '2031-05-06'": {Kind: sql.DateLiteral, Text: "2031-05-06"},
	} {
		if got, err := Expr(sql.Mode{}, text); err != nil || !reflect.DeepEqual(got, &want) {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
}

func column(name string) sql.Expr { return &sql.ColumnRef{Name: name} }

func integer(text string) sql.Expr { return &sql.Literal{Kind: sql.IntegerLiteral, Text: text} }

func table(name string) *sql.TableRef { return &sql.TableRef{Table: sql.TableName{Name: name}} }

func TestStatements(t *testing.T) {
	star := []sql.SelectItem{{}}
	one := func() *sql.Select { return &sql.Select{Items: []sql.SelectItem{{Expr: integer("1"), Text: "1"}}} }
	limited := one()
	limited.Limit = &sql.Limit{Count: 5}
	for text, want := range map[string]sql.Statement{
		"select distinct a  +1 'x', d.t.* from d.t partition (p, q) u order by 1 desc, a nulls last limit 2, 99999999999999999999": &sql.Select{
			Distinct: true,
			Items: []sql.SelectItem{
				{Expr: &sql.Binary{Op: sql.OpAdd, Left: column("a"), Right: integer("1")}, Alias: "x", Text: "a  +1"},
				{Star: sql.TableName{Database: "d", Name: "t"}},
			},
			From:    &sql.TableRef{Table: sql.TableName{Database: "d", Name: "t"}, Partitions: &sql.PartitionNames{Names: []string{"p", "q"}}, Alias: "u"},
			OrderBy: []sql.OrderItem{{Expr: integer("1"), Descending: true}, {Expr: column("a")}},
			Limit:   &sql.Limit{Count: math.MaxInt64, Offset: 2},
		},
		"SELECT * FROM a, b LEFT ANTI JOIN [shuffle] c USING (k) FULL JOIN d ON x": &sql.Select{Items: star, From: &sql.Join{
			Left: table("a"),
			Right: &sql.Join{
				Kind: sql.FullJoin, Right: table("d"), On: column("x"),
				Left: &sql.Join{Kind: sql.LeftAntiJoin, Hint: sql.ShuffleHint, Left: table("b"), Right: table("c"), Using: []string{"k"}},
			},
		}},
		"SELECT * FROM (((SELECT 1) UNION SELECT 1) u JOIN b)": &sql.Select{Items: star, From: &sql.Join{
			Left:  &sql.DerivedTable{Alias: "u", Query: &sql.Select{Branches: []sql.Branch{{Query: one()}, {Op: sql.UnionDistinct, Query: one()}}}},
			Right: table("b"),
		}},
		"SELECT 1 UNION ALL SELECT 1 LIMIT 3": &sql.Select{
			Branches: []sql.Branch{{Query: one()}, {Op: sql.UnionAll, Query: one()}}, Limit: &sql.Limit{Count: 3},
		},
		"(SELECT 1 LIMIT 5) ORDER BY 1": &sql.Select{
			Branches: []sql.Branch{{Query: limited}}, OrderBy: []sql.OrderItem{{Expr: integer("1"), NullsFirst: true}},
		},
		"INSERT INTO t PARTITION p WITH LABEL l (a, b) VALUES (1, DEFAULT), (2);": &sql.Insert{
			Table: sql.TableName{Name: "t"}, Partitions: &sql.PartitionNames{Names: []string{"p"}}, Label: "l", Columns: []string{"a", "b"},
			Rows: [][]sql.Expr{{integer("1"), &sql.Default{}}, {integer("2")}},
		},
		"INSERT INTO t (SELECT 1)":  &sql.Insert{Table: sql.TableName{Name: "t"}, Query: one()},
		"DELETE FROM t WHERE stale": &sql.Delete{From: *table("t"), Where: column("stale")},
		"USE hive.d":                &sql.Use{Database: "hive.d"},
		"USE internal.d":            &sql.Use{Database: "d"},
		"SET GLOBAL a = off, @b := c": &sql.Set{Assignments: []sql.Assignment{
			{Variable: sql.Variable{Scope: sql.GlobalScope, Name: "a"}, Value: &sql.Literal{Kind: sql.StringLiteral, Text: "off"}},
			{Variable: sql.Variable{Scope: sql.UserScope, Name: "b"}, Value: column("c")},
		}},
		"SHOW FULL COLUMNS FROM t IN d": &sql.Show{Subject: sql.ShowColumns, Full: true, Table: sql.TableName{Database: "d", Name: "t"}},
		"CREATE TABLE t (`key` INT(11) KEY, index DATETIME(3) MAX NOT NULL COMMENT 'c',)": &sql.CreateTable{
			Table: sql.TableName{Name: "t"},
			Columns: []sql.ColumnDefinition{
				{Name: "key", Type: types.Of(types.Int), Key: true},
				{Name: "index", Type: types.DateTimeOf(3), Aggregation: "MAX", NotNull: true, Comment: "c"},
			},
		},
	} {
		if got := mustParse(t, sql.Mode{}, text); !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", text, got, want)
		}
	}
}

func TestModes(t *testing.T) {
	got := mustParse(t, sql.Mode{PipesAsConcat: true, NoBackslashEscapes: true}, `SET @v = a || 'b\' || c`)
	if want := mustParse(t, sql.Mode{}, `SET @v = concat(a, 'b\\', c)`); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestColumnMapping(t *testing.T) {
	got, err := ColumnMapping("order, `raw`, c = raw = 1")
	want := []sql.ColumnMapping{
		{Name: "order"}, {Name: "raw"}, {Name: "c", Expr: &sql.Binary{Op: sql.OpEqual, Left: column("raw"), Right: integer("1")}},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestErrorsGiveTheirPlace(t *testing.T) {
	for text, want := range map[string]string{
		"SELECT 'é',\n  'é' +\n  'é' * FROM":                 `1064 syntax error at line 3, column 9: found "FROM", expected an expression`,
		"SELECT $$":                                          `1064 syntax error at line 1, column 8: found "$", expected an expression`,
		"SELECT f(1 2)":                                      `column 12: found "2", expected "," or ")"`,
		"SELECT (1":                                          `column 10: found the end of the text, expected ")"`,
		"SELECT 'a":                                          `column 8: found quoted text that never ends`,
		"SELECT 1 /* a":                                      `column 10: found a comment that never ends`,
		"SELECT 1.5x":                                        `column 11: found a letter`,
		"SELECT * FROM (SELECT 1)":                           `expected an alias for the derived table`,
		"SELECT * FROM a LEFT JOIN b":                        `expected ON or USING`,
		"SELECT 1 LIMIT 1 UNION SELECT 2":                    `found "UNION", expected the end of the statement`,
		"DELETE FROM t":                                      `expected WHERE`,
		"CREATE TABLE t (a DECIMAL(3, 4))":                   `found "4", expected a scale from 0 to 3`,
		"CREATE TABLE t (a INT NULL NOT NULL)":               `found "NOT", expected "," or ")"`,
		"EXPORT":                                             `1235 cannot run the statement at line 1, column 1: EXPORT is not supported`,
		"SELECT a > ALL (SELECT 1)":                          `column 12: a comparison with ANY, SOME or ALL is not supported`,
		"SELECT sum(a) OVER w":                               `a named window is not supported`,
		"SELECT f() OVER (RANGE 1 PRECEDING)":                `RANGE with an offset is not supported`,
		"SELECT f() OVER (ROWS 1 FOLLOWING)":                 `a frame that starts after its end`,
		"WITH a (SELECT 1) SELECT 2":                         `found "SELECT", expected a column name`,
		"SELECT 1 GROUP BY CUBE (a,b,c,d,e,f,g,h,i,j,k,l,m)": `more than 4096 grouping sets`,
		"SELECT x'41' FROM t":                                `bit literal is not supported`,
		"SELECT 1 FROM (SELECT 1) t FINAL":                   `FINAL other than after a table's name and alias is not supported`,
		"SELECT 1 MINUS ALL SELECT 2":                        `EXCEPT ALL is not supported`,
		"SELECT /*+ SET_VAR(a 1) */ 1":                       `column 22: found "1", expected "="`,
		"SELECT 1 /*+ SET_VAR(a = 1) */":                     `expected the end of the statement`,
		"CREATE TABLE t (a INT, INDEX i (a, b))":             `an index on more than one column`,
		"CREATE TABLE t (a INT) ENGINE = Paper":              `the engine Paper is not supported`,
		"ALTER TABLE t ADD PRIMARY KEY (c)":                  `ALTER TABLE with ADD is not supported`,
	} {
		_, err := Statements(sql.Mode{}, text)
		if got := fmt.Sprint(sqlerr.CodeOf(err), " ", err); !strings.Contains(got, want) {
			t.Errorf("%s:\n got %s\nwant %s", text, got, want)
		}
	}
}

func height(e sql.Expr) int {
	below := 0
	for _, child := range sql.Children(e) {
		below = max(below, height(child))
	}
	return below + 1
}

func TestLimits(t *testing.T) {
	repeat := strings.Repeat
	for name, shape := range map[string]func(n int) string{
		"parentheses": func(n int) string { return repeat("(", n) + "1" + repeat(")", n) },
		"calls":       func(n int) string { return repeat("f(", n) + "1" + repeat(")", n) },
		"prefixes":    func(n int) string { return repeat("NOT ", n) + "1" },
		"suffixes":    func(n int) string { return "1" + repeat(" IS NULL", n) },
		"sum":         func(n int) string { return "1" + repeat(" + 1", n) },
		"sums of sums": func(n int) string {
			return repeat("(", n/100) + "1" + repeat(repeat(" + 1", 99)+")", n/100)
		},
		"derived tables": func(n int) string { return "1" + repeat(" FROM (SELECT 1", n/2) + repeat(") t", n/2) },
		"nested joins":   func(n int) string { return "1 FROM " + repeat("(", n) + "t" + repeat(")", n) },
		"joined tables":  func(n int) string { return "1 FROM t" + repeat(", t", n*sql.MaxJoinedTables/sql.MaxDepth) },
		"union":          func(n int) string { return "1" + repeat(" UNION SELECT 1", n*sql.MaxBranches/sql.MaxDepth) },
	} {
		if _, err := Statements(sql.Mode{}, "SELECT "+shape(sql.MaxDepth*9/10)); err != nil {
			t.Errorf("%s below the limit: %v", name, err)
		}
		for _, n := range []int{sql.MaxDepth * 11 / 10, 100 * sql.MaxDepth} {
			if _, err := Statements(sql.Mode{}, "SELECT "+shape(n)); err == nil || !strings.Contains(err.Error(), "too complex") {
				t.Errorf("%s of size %d: got %v", name, n, err)
			}
		}
	}
	flat, err := Expr(sql.Mode{}, "a = 0"+repeat(" OR a = 1 AND b", 20*sql.MaxDepth))
	if err != nil || height(flat) != 4 {
		t.Errorf("a long chain of OR is not flat: %v", err)
	}
}

func manyRows(rows int) string {
	var text strings.Builder
	text.WriteString("INSERT INTO t VALUES (0, 'first', NULL)")
	for i := 1; i < rows; i++ {
		fmt.Fprintf(&text, ", (%d, 'name %d', -%d.25)", i, i, i)
	}
	return text.String()
}

func TestValuesAreAllocatedInRuns(t *testing.T) {
	const rows = 100_000
	text := manyRows(rows)
	var insert *sql.Insert
	allocations := testing.AllocsPerRun(1, func() { insert, _ = mustParse(t, sql.Mode{}, text).(*sql.Insert) })
	if allocations > rows/100 || len(insert.Rows) != rows {
		t.Fatalf("%v allocations for %d rows", allocations, len(insert.Rows))
	}
	for i, row := range insert.Rows {
		if len(row) != 3 || !reflect.DeepEqual(row[0], integer(fmt.Sprint(i))) {
			t.Fatalf("row %d is %v", i, row)
		}
	}
}

func BenchmarkParse(b *testing.B) {
	for name, text := range map[string]string{
		"lookup": "SELECT id, status, amount FROM orders WHERE id = 1234567",
		"values": manyRows(10_000),
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				if _, err := Statements(sql.Mode{}, text); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func FuzzParse(f *testing.F) {
	f.Add("SELECT CASE a WHEN 1 THEN -.5e1 END x, t.* FROM (SELECT 1) t LEFT JOIN u ON a NOT LIKE '\\'' ORDER BY 1 LIMIT 2")
	f.Add("CREATE TABLE t (k DATE DEFAULT CURRENT_DATE) PARTITION BY RANGE(k) (PARTITION p VALUES [('1'), (MAXVALUE)))")
	f.Add("INSERT INTO t (a) VALUES (DEFAULT), (trim(BOTH 'a' FROM @b)); SET NAMES utf8; SHOW TABLES LIKE 'a'")
	f.Add("WITH RECURSIVE r (n) AS (SELECT 1 INTERSECT SELECT 2) SELECT /*+ SET_VAR(a = 1) */ * EXCEPT (a) FROM r GROUP BY CUBE (a, (b, c))")
	f.Add("f(a ORDER BY b) OVER (PARTITION BY c ROWS BETWEEN 1 PRECEDING AND UNBOUNDED FOLLOWING) NOT IN ((SELECT 1) LIMIT 1)")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := Statements(sql.Mode{}, text); err != nil && !strings.Contains(err.Error(), " at line ") {
			t.Errorf("an error with no place: %v", err)
		}
		if e, err := Expr(sql.Mode{}, text); err == nil && height(e) > sql.MaxDepth {
			t.Errorf("a tree of height %d", height(e))
		}
		for _, mode := range []sql.Mode{{}, {NoBackslashEscapes: true}} {
			got := mustParse(t, mode, "SELECT "+mode.QuoteString(text)+" AS "+sql.QuoteName("a"+text))
			literal := &sql.Literal{Kind: sql.StringLiteral, Text: text}
			want := &sql.Select{Items: []sql.SelectItem{{Expr: literal, Alias: "a" + text, Text: mode.QuoteString(text)}}}
			if !reflect.DeepEqual(got, want) {
				t.Errorf("quoting changed the text: %+v", got)
			}
		}
	})
}
