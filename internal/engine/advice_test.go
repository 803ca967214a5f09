package engine

import (
	"fmt"
	"strings"
	"testing"

	"tidemark/internal/load"
	"tidemark/internal/storage"
)

func (db *testDB) advised(column string) []string {
	db.t.Helper()
	sink, err := db.run("ADMIN ADVISE TABLE t")
	if err != nil {
		db.t.Fatal(err)
	}
	return sink.narrowed([]string{column})
}

// TestRemediesMendTheirTables runs the DDL of each warning, which must keep the rows and leave nothing to advise.
func TestRemediesMendTheirTables(t *testing.T) {
	const late = "INSERT INTO t (k, at, v) VALUES (1, '2026-01-01 00:00:00', 7)"
	db := openTestDB(t, storage.Tuning{})
	for _, test := range []struct{ definition, rule, afterLate string }{
		{"(k INT, at DATETIME MAX, v INT REPLACE)", "mixed-aggregates", "5"},
		{"(k INT, at DATETIME MAX, v INT REPLACE, n INT SUM)", "mixed-aggregates", "7"},
		{"(k INT, at DATETIME, v INT) UNIQUE KEY (k) PROPERTIES ('history_table' = 'h')", "no-sequence", "5"},
		{"(k INT PRIMARY KEY, v INT, at DATETIME(3), w INT AS (v + 1))", "no-sequence", "5"},
		{"(k Int32, at DateTime, v Int32) ENGINE = ReplacingMergeTree ORDER BY k", "no-sequence", "5"},
		{"(k INT, at DATETIME DEFAULT CURRENT_TIMESTAMP, v INT) UNIQUE KEY (k) PROPERTIES ('function_column.sequence_col' = 'at')", "coarse-sequence", "5"},
		{"(k INT, at DATE, v INT) UNIQUE KEY (k) PROPERTIES ('sequence_mapping.at' = 'v')", "coarse-sequence", "5"},
		{"(k INT, at DATETIME, v INT) UNIQUE KEY (k) PROPERTIES ('function_column.sequence_col' = 'at,v')", "", ""},
		{"(k INT, at DATETIME DEFAULT CURRENT_TIMESTAMP, v INT) UNIQUE KEY (k)", "", ""},
		{"(k INT, at DATETIME MAX, v INT SUM)", "", ""},
		{"(k INT, at DATETIME, v INT) DUPLICATE KEY (k)", "", ""},
	} {
		db.mustRun("DROP TABLE IF EXISTS t; DROP TABLE IF EXISTS t_mended; CREATE TABLE t " + test.definition)
		warnings := db.session.warnings
		if got := strings.Join(db.advised("Rule"), " "); got != test.rule || len(warnings) != len(strings.Fields(got)) {
			t.Errorf("%s: got the advice %q and the warnings %v, want %q", test.definition, got, warnings, test.rule)
		}
		if db.mustRun("CREATE TABLE IF NOT EXISTS t " + test.definition); db.session.Warnings() > 0 {
			t.Errorf("%s: a table that was not created has a warning", test.definition)
		}
		if len(warnings) == 0 {
			continue
		}
		_, remedy, _ := strings.Cut(warnings[0].Message, "\n")
		db.mustRun("INSERT INTO t (k, at, v) VALUES (1, '2026-08-27 00:00:00', 5);" + remedy)
		if left := db.advised("Rule"); left != nil {
			t.Errorf("%s leaves %v", remedy, left)
		}
		db.expect(late+"; SELECT v FROM t", test.afterLate)
	}
}

// TestARemedyKeepsDeletesAndTheHistory also has a table of the same name in the current database.
func TestARemedyKeepsDeletesAndTheHistory(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.mustRun(`CREATE TABLE t (k INT); CREATE DATABASE shop;
		CREATE TABLE shop.t (k INT, at DATETIME, v INT NOT NULL) UNIQUE KEY (k)
		PROPERTIES ('function_column.sequence_col' = 'at', 'history_table' = 'h', 'reconcile_interval' = '1h')`)
	_, remedy, _ := strings.Cut(db.session.warnings[0].Message, "\n")
	db.mustRun("INSERT INTO shop.t VALUES (1, '2026-08-27', 1), (2, '2026-08-27', 2); DELETE FROM shop.t WHERE k = 1;" + remedy)
	db.expect("INSERT INTO shop.t VALUES (1, '2026-08-26', 3); SELECT * FROM shop.t", "2|2026-08-27 00:00:00.000000|2")
	db.expectWords("SELECT k, __DORIS_DELETE_SIGN__ FROM shop.h_mended ORDER BY 1, 2", "1|0 1|1 2|0")
	db.expect("SHOW TABLES", "t")
}

// TestRemediesFollowOneAnother has the names that they would choose taken, and keys that were generated.
func TestRemediesFollowOneAnother(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.mustRun(`CREATE TABLE t_mended (n INT); CREATE VIEW t_history AS SELECT 1;
		CREATE TABLE t (k BIGINT NOT NULL AUTO_INCREMENT, at DATETIME, v INT) UNIQUE KEY (k);
		INSERT INTO t (at, v) VALUES ('2026-08-27', 1), ('2026-08-27', 2)`)
	db.mustRun(db.advised("Remedy")[0] + "INSERT INTO t (at, v) VALUES ('2026-08-28', 3); INSERT INTO t VALUES (1, '2026-08-26', 4)")
	db.expectWords("SELECT v FROM t ORDER BY k", "1 2 3")
	db.mustRun(db.advised("Remedy")[0])
	db.expectWords("SHOW TABLES", "t t_history t_history2 t_mended t_mended2")
}

func TestRemediesSayWhatElseChanges(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	for definition, want := range map[string]string{
		"(k INT, born DATETIME) UNIQUE KEY (k)":                                                  `-- 'born' is a guess`,
		"(k INT, born DATETIME, rowVersion INT) UNIQUE KEY (k)":                                  "CREATE TABLE",
		"(k INT, began DATETIME MIN, updated DATETIME MAX, v INT REPLACE)":                       `-- 'began' will have the value of the row that wins`,
		"(k INT, updated DATETIME MAX, v INT REPLACE_IF_NOT_NULL)":                               `-- NULL will replace a value of 'v'`,
		"(k INT PRIMARY KEY, born DATETIME, updated_at TIMESTAMP DEFAULT NOW() ON UPDATE NOW())": "CREATE TABLE",
	} {
		db.mustRun("DROP TABLE IF EXISTS t; CREATE TABLE t " + definition)
		remedy := db.advised("Remedy")[0]
		if !strings.HasPrefix(remedy, want) {
			t.Errorf("%s: the remedy is\n%s\nand should begin with %s", definition, remedy, want)
		}
		db.expect(remedy+"ADMIN ADVISE TABLE t", "")
	}
}

const counts = "SELECT ROWS_WRITTEN, ROWS_REPLACED, TIES, LATE_ROWS, STOPPED_BY_DELETE, NEVER_UPDATED FROM information_schema.key_conflicts"

// TestConflictsAreCountedOnceOnACluster writes through nodes that have the tablets and through those that do not.
func TestConflictsAreCountedOnceOnACluster(t *testing.T) {
	db := newTestCluster(t, 3, storage.TinyTuning()).open()
	for _, replicas := range []int{1, 3} {
		db.mustRun(fmt.Sprintf("DROP TABLE IF EXISTS t;"+historyTable, fmt.Sprintf("%s, 'reconcile_interval' = '1s', 'replication_num' = '%d'", keepingHistory, replicas)))
		for node := range 3 {
			db.moveTo(node)
			db.mustRun(fmt.Sprintf(`INSERT INTO t (k, s) SELECT number %% 10 + %d0, number DIV 10 FROM numbers("number" = "20");
				INSERT INTO t (k, s) VALUES (%[1]d0, 0), (%[1]d1, 1); UPDATE t SET s = 0 WHERE k = %[1]d2`, node+1))
		}
		for node := range 3 {
			db.moveTo(node)
			db.expect(counts, "69|33|3|6|0|0")
			db.eventually("SELECT MISMATCHES FROM information_schema.key_conflicts", "0")
		}
	}
}

func TestConflictsAreCounted(t *testing.T) {
	for _, tuning := range []storage.Tuning{{}, storage.TinyTuning()} {
		for _, onWrite := range []bool{true, false} {
			db := openTestDB(t, tuning)
			db.mustRun(fmt.Sprintf(historyTable, fmt.Sprintf(", 'tombstone_retention' = '1d', 'enable_unique_key_merge_on_write' = '%v'", onWrite)))
			db.mustRun("INSERT INTO t (k, s) VALUES (1, 5), (2, 5), (3, 5), (4, 5); ADMIN COMPACT TABLE t")
			db.expect(counts, "4|0|0|0|0|1")
			db.mustRun(`INSERT INTO t (k, s) VALUES (1, 6), (2, 5), (3, 4), (5, 2), (5, 1); DELETE FROM t WHERE k = 4; ADMIN COMPACT TABLE t;
				INSERT INTO t (k, s) VALUES (4, 1); ADMIN COMPACT TABLE t`)
			db.expect(counts, "11|3|2|3|1|0")
			if got := strings.Join(db.advised("Rule"), " "); got != "expiring-deletes untraced-losers" {
				t.Errorf("the advice is %s", got)
			}
			db.mustRun(strings.Join(db.advised("Remedy"), ""))
			db.expect("ADMIN ADVISE TABLE t", "")
		}
	}
}

func TestATableThatIsNeverUpdated(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.mustRun(fmt.Sprintf(historyTable, "") + `; INSERT INTO t (k, s) SELECT number, 1 FROM numbers("number" = "10000")`)
	if got := strings.Join(db.advised("Evidence"), " "); !strings.HasPrefix(got, "rows written: 10000; replaced: 0") {
		t.Fatalf("the evidence is %q", got)
	}
	db.expect(db.advised("Remedy")[0]+"INSERT INTO t (k) VALUES (1); SELECT count(*) FROM t", "10001")
}

func (db *testDB) expectLost(want int64, body string, options ...string) {
	db.t.Helper()
	result, err := db.session.Load(db.t.Context(), db.loadOf(options...), load.Source{Stream: strings.NewReader(body)})
	if err != nil || result.Lost == nil {
		db.t.Fatalf("the load has no count of lost rows: %v", err)
	}
	if *result.Lost != want {
		db.t.Errorf("%d rows lost, want %d", *result.Lost, want)
	}
}

func TestLoadsCountTheRowsThatLost(t *testing.T) {
	for _, tuning := range []storage.Tuning{{}, storage.TinyTuning()} {
		for _, more := range []string{"", keepingHistory} {
			db := openTestDB(t, tuning)
			db.mustRun(fmt.Sprintf(historyTable, more))
			db.expectLost(0, "1,5,0,0\n2,5,0,0\n3,5,0,0\n4,5,0,0\n")
			db.expectLost(3, "1,6,0,0\n2,5,0,0\n3,4,0,0\n5,2,0,0\n5,1,0,0\n5,3,0,0\n")
			db.expectLost(2, "1,1\n2,6\n2,7\n6,1\n", "partial_columns: true", "columns: k, s")
			var many strings.Builder
			for i := range 3000 {
				fmt.Fprintf(&many, "%d,%d,0,0\n", i%1000, i%3)
			}
			db.expectLost(2005, many.String())
		}
	}
}
