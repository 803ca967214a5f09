package engine

import (
	"fmt"
	"strings"
	"testing"

	"tidemark/internal/plan/bind"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage"
)

// series joins a text for each number from 1 to n, in which $ is that number and ? the one before.
func series(n int, text, separator string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = strings.NewReplacer("$", fmt.Sprint(i+1), "?", fmt.Sprint(i)).Replace(text)
	}
	return strings.Join(parts, separator)
}

const oneRowTable = "CREATE TABLE t0 (a BIGINT); INSERT INTO t0 VALUES (1); "

// Most of these would never end if each use of a name copied what it stands for.
func TestLargeQueriesRun(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"entries that are each used twice": {
			"WITH " + series(200, "t$ AS (SELECT x.a + 1 AS a FROM t? x JOIN t? y ON x.a = y.a)", ", ") + " SELECT a FROM t200", "201",
		},
		"entries that each use a column twice": {
			"WITH " + series(60, "t$ AS (SELECT a + a AS a FROM t?)", ", ") + " SELECT a FROM t60 WHERE a > 0", "1152921504606846976",
		},
		"nested views":      {series(bind.MaxViewDepth, "CREATE VIEW t$ AS SELECT a + 1 AS a FROM t?; ", "") + "SELECT a FROM t64", "65"},
		"nested subqueries": {"SELECT " + strings.Repeat("(SELECT ", 200) + "a" + strings.Repeat(" FROM t0)", 200), "1"},
		"many subqueries":   {"SELECT a FROM t0 WHERE " + series(200, "EXISTS (SELECT 1 FROM t0 i WHERE i.a = t0.a AND i.a <= $)", " AND "), "1"},
		"many scalars":      {"SELECT a FROM t0 WHERE " + series(200, "a <= (SELECT max(a) + $ FROM t0)", " AND "), "1"},
		"many marks":        {"SELECT " + series(200, "a IN (SELECT a + ? FROM t0)", " OR ") + " FROM t0", "1"},
		"many aggregates":   {"SELECT c7 FROM (SELECT " + series(bind.MaxColumns, "sum(a + $) AS c$", ", ") + " FROM t0 ORDER BY " + series(bind.MaxColumns, "$", ", ") + ") d", "8"},
		"many keys":         {"SELECT c7 FROM (SELECT " + series(bind.MaxColumns, "a + $ AS c$", ", ") + " FROM t0 GROUP BY " + series(bind.MaxColumns, "a + $", ", ") + ") d", "8"},
		"many windows":      {"SELECT " + series(bind.MaxWindows, "rank() OVER (ORDER BY a + $)", " + ") + " FROM t0", "256"},
		"many differences":  {"SELECT a FROM t0 EXCEPT " + series(200, "SELECT $ + 1", " EXCEPT "), "1"},
		"the largest cube":  {"SELECT count(*) FROM (SELECT 1 FROM t0 GROUP BY CUBE (" + series(12, "a + $", ", ") + ")) d", "4096"},
	} {
		t.Run(name, func(t *testing.T) {
			sink, err := openTestDB(t, storage.Tuning{}).run(oneRowTable + c.text)
			if err != nil || sink.table(nil) != c.want {
				t.Errorf("got %q, %v; want %s", sink.table(nil), err, c.want)
			}
		})
	}
}

func TestQueriesPastALimitAreRefused(t *testing.T) {
	wide := "CREATE VIEW wide AS SELECT " + series(4000, "$ AS c$", ", ") + "; "
	for limit, text := range map[string]string{
		"queries":            series(20, "CREATE VIEW t$ AS SELECT x.a FROM t? x, t? y; ", ""),
		"bytes of constants": "SELECT 'a' IN (" + series(5, "repeat('x', 16000000 - $)", ", ") + ")",
		"levels of views":    series(bind.MaxViewDepth+1, "CREATE VIEW t$ AS SELECT a FROM t?; ", ""),
		"bytes of views":     "CREATE VIEW long AS SELECT '" + strings.Repeat("x", bind.MaxViewBytes/3) + "' AS s; SELECT 1 FROM long a, long b, long c",
		"columns in all":     wide + "WITH w AS (SELECT * FROM wide) " + series(70, "SELECT c$ FROM w", " UNION "),
		"subqueries":         "SELECT " + series(bind.MaxDeferred+1, "(SELECT $)", ", "),
		"different windows":  "SELECT " + series(bind.MaxWindows+1, "rank() OVER (ORDER BY a + $)", ", ") + " FROM t0",
		"different keys":     "SELECT 1 FROM t0 GROUP BY GROUPING SETS (" + series(64, "a + $", ", ") + ")",
		"terms":              "SELECT (SELECT b FROM " + strings.Repeat("(SELECT b + b AS b FROM ", 40) + "(SELECT t0.a AS b) d" + strings.Repeat(") d", 40) + ") FROM t0",
	} {
		_, err := openTestDB(t, storage.Tuning{}).run(oneRowTable + text)
		if err == nil || !strings.Contains(err.Error(), "too complex") || !strings.Contains(err.Error(), " "+limit) {
			t.Errorf("%s: got %v", limit, err)
		}
	}
}

// A group that could never be given fails as it passes the limit, and not after all rows. Keys that repeat do not count.
func TestCollectionsFailAsTheyPassTheLimit(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.close()
	db.config.MemoryLimit = 1 << 30 // each worker's share of the group may reach the limit
	db.open()
	for _, call := range []string{"collect_list(number)", "array_agg(concat(number, space(999)))", "map_agg(number, space(999))"} {
		_, err := db.run(`SELECT size(` + call + `) FROM numbers("number" = "1000000000000")`)
		if err == nil || !strings.Contains(err.Error(), "collected would exceed the limit of 16 MiB") {
			t.Errorf("%s gave %v", call, err)
		}
	}
	if got := db.rowsOf(`SELECT size(map_agg(number %% 3, space(999))) FROM numbers("number" = "60000")`); got != "3" {
		t.Errorf("three keys gave %s", got)
	}
}

func TestLongStatementsAndVariablesCountAgainstTheLimit(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.mustRun("CREATE TABLE t (a INT) DUPLICATE KEY (a)")
	idle := db.engine.budget.Reserved()
	members := strings.Repeat("1,", 200_000) + "1"
	db.expectFailure("SELECT 1 IN ("+members+")", "statement too long at line 1, column")
	db.expectFailure("SELECT concat("+members[:140_001]+")", "more than 65536 arguments")
	if _, err := db.session.Prepare("SELECT ? IN (" + members + ")"); sqlerr.CodeOf(err) != sqlerr.OutOfMemory {
		t.Errorf("preparing it gives %v", err)
	}
	db.expectRows("SELECT 1 IN ("+members[:100_001]+")", "1")

	db.mustRun("SET @a = repeat('x', 16000000), @b = @a, @b = @a, @b = @a, @b = @a, @b = @a, @b = @a")
	db.expectFailure("SET @c = @a, @d = @a, @e = @a, @f = @a, @g = @a", "cannot keep @g")
	db.expectRows("SELECT length(@b), @c", "16000000|NULL")
	if held := db.engine.budget.Reserved() - idle; held/16_000_000 != 2 {
		t.Errorf("two variables hold %d bytes", held)
	}
	db.session.Detach()
	if held := db.engine.budget.Reserved() - idle; held != 0 {
		t.Errorf("%d bytes outlast the session", held)
	}
	db.mustRun("INSERT INTO t VALUES " + strings.Repeat("(1),", 200_000) + "(1)")
}
