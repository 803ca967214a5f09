package engine

import (
	"fmt"
	"strings"
	"testing"

	"tidemark/internal/load"
	"tidemark/internal/storage"
)

func (db *testDB) tryPrecommit(label, body string, options ...string) error {
	request := db.loadOf(options...)
	request.Label, request.TwoPhase = label, true
	_, err := db.session.Renewed().Load(db.t.Context(), request, load.Source{Stream: strings.NewReader(body)})
	return err
}

func (db *testDB) precommit(label, body string, options ...string) {
	db.t.Helper()
	if err := db.tryPrecommit(label, body, options...); err != nil {
		db.t.Fatal(err)
	}
}

func (db *testDB) endLoad(label string, commit bool) error {
	return db.session.EndLoad(db.t.Context(), TransactionName{Database: "test", Label: label}, commit)
}

func (db *testDB) commitLoads(labels ...string) {
	db.t.Helper()
	for _, label := range labels {
		if err := db.endLoad(label, true); err != nil {
			db.t.Fatal(err)
		}
	}
}

func (db *testDB) expectWords(query, want string) {
	db.t.Helper()
	if got := strings.Join(strings.Fields(db.answer(query)), " "); got != want {
		db.t.Errorf("%s:\n got %s\nwant %s", query, got, want)
	}
}

func (db *testDB) restart() {
	db.close()
	db.open()
}

func TestPrecommittedUpdatesAreResolvedAtTheirCommit(t *testing.T) {
	const flexibly = "unique_key_update_mode: UPDATE_FLEXIBLE_COLUMNS"
	for _, tuning := range []storage.Tuning{{}, storage.TinyTuning()} {
		db := openTestDB(t, tuning)
		db.answer(`CREATE TABLE t (k INT, a INT, b INT DEFAULT '7', at DATETIME DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP) UNIQUE KEY(k);
			INSERT INTO t VALUES (1, 1, 1, '2001-01-01'), (2, 2, 2, '2001-01-01'), (3, 3, 3, '2001-01-01')`)
		db.precommit("fixed", "1,10\n4,40\n", "partial_columns: true", "columns: k, a")
		db.precommit("whole", "5,5,5,2001-01-01\n")
		db.answer(`ALTER TABLE t ENABLE FEATURE "UPDATE_FLEXIBLE_COLUMNS"`)
		db.precommit("flexible", `{"k":2,"a":20}`+"\n"+`{"k":3,"b":30}`+"\n"+`{"k":2,"b":null}`, "format: json", flexibly)
		db.answer("UPDATE t SET a = -a, b = -b, at = '2002-02-02'; INSERT INTO t VALUES (5, 0, 0, NULL)")
		db.restart()
		db.commitLoads("flexible", "whole", "fixed")
		db.expectWords("SELECT k, a, b, year(at) > 2002 FROM t ORDER BY k", "1|10|-1|1 2|20|NULL|1 3|-3|30|1 4|40|7|1 5|5|5|0")
	}
}

func TestAPrecommittedUpdateThatFindsNoRow(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.answer("CREATE TABLE t (k INT, a INT, b INT NOT NULL) UNIQUE KEY(k); INSERT INTO t VALUES (1, 1, 1)")
	for label, behavior := range map[string]string{"needs": "APPEND", "refuses": "ERROR"} {
		options := []string{"partial_columns: true", "columns: k, a", "partial_update_new_key_behavior: " + behavior}
		if err := db.tryPrecommit(label, "2,5\n", options...); err == nil || !strings.Contains(err.Error(), "no row with k = '2'") {
			t.Errorf("pre-committing a new key gave %v", err)
		}
		db.precommit(label, "1,5\n", options...)
		db.answer("DELETE FROM t WHERE k = 1")
		if err := db.endLoad(label, true); err == nil || !strings.Contains(err.Error(), "no row with k = '1'") {
			t.Errorf("committing to a deleted key gave %v", err)
		}
		db.answer("INSERT INTO t VALUES (1, 2, 3)")
		db.commitLoads(label)
		db.expectWords("SELECT * FROM t", "1|5|3")
	}
}

func TestPrecommittedLoadsComeAfterWhatEmptiesTheirTable(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.answer("CREATE TABLE t (k INT) DUPLICATE KEY(k)")
	for i, statement := range []string{"TRUNCATE TABLE t", "INSERT OVERWRITE TABLE t SELECT 1 WHERE false", "DELETE FROM t WHERE k >= 0"} {
		db.precommit(fmt.Sprint("l", i), fmt.Sprint(i))
		db.answer(statement)
		db.commitLoads(fmt.Sprint("l", i))
		db.expectWords("SELECT * FROM t", fmt.Sprint(i))
	}
	db.precommit("orphan", "9")
	db.answer("DROP TABLE t; CREATE TABLE t (k INT) DUPLICATE KEY(k)")
	if err := db.endLoad("orphan", true); err == nil || !strings.Contains(err.Error(), "abort reason: the table was dropped") {
		t.Errorf("committing to a dropped table gave %v", err)
	}
	db.expectWords("SELECT count(*) FROM t", "0")
}

func TestPrecommittedLoadsKeepTheirPartitionsReserved(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.answer("CREATE TABLE t (part Int32) ENGINE = MergeTree PARTITION BY part ORDER BY part")
	db.precommit("kept", "1\n2\n")
	db.precommit("undone", "2\n3\n")
	db.expectPartitions(0, 3)
	db.restart()
	db.expectPartitions(0, 3)
	if err := db.endLoad("undone", false); err != nil {
		t.Fatal(err)
	}
	db.expectPartitions(0, 2)
	db.commitLoads("kept")
	db.expectPartitions(2, 0)
	db.expectWords("SELECT * FROM t ORDER BY 1", "1 2")
}

func TestShowTransaction(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.answer("CREATE DATABASE other; CREATE TABLE t (k INT) DUPLICATE KEY(k); INSERT INTO t WITH LABEL a_1 VALUES (1)")
	db.precommit("ab1", "2", "timeout: 600")
	if db.tryPrecommit("a_2", "two") == nil {
		t.Fatal("a bad row was loaded")
	}
	const many = 300
	for i := range many {
		db.precommit(fmt.Sprint("many-", i), "")
	}
	db.restart()
	id, _, _ := strings.Cut(db.answer("SHOW TRANSACTION WHERE LABEL = 'ab1'"), "|")
	for where, want := range map[string]string{
		"WHERE label LIKE 'a_1'":            "a_1 VISIBLE INSERT_STREAMING 0, ab1 PRECOMMITTED BACKEND_STREAMING 600000",
		`FROM test WHERE LABEL LIKE 'a\_2'`: "a_2 ABORTED BACKEND_STREAMING 259200000 line 1",
		"WHERE ID = " + id:                  "ab1 PRECOMMITTED BACKEND_STREAMING 600000",
		"FROM other WHERE ID = " + id:       "",
		"FROM other WHERE LABEL LIKE '%'":   "",
		"WHERE LABEL = 'a'":                 "",
	} {
		var got []string
		for line := range strings.Lines(db.answer("SHOW TRANSACTION " + where)) {
			fields := strings.Split(line, "|")
			place, _, _ := strings.Cut(strings.TrimPrefix(fields[9], "(empty)"), ":")
			got = append(got, strings.TrimSpace(strings.Join([]string{fields[1], fields[3], fields[4], fields[12], place}, " ")))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s:\n got %q\nwant %s", where, got, want)
		}
	}
	if got := strings.Count(db.answer("SHOW TRANSACTION WHERE LABEL LIKE '%ny-%'"), "PRECOMMITTED"); got != many {
		t.Errorf("%d of %d transactions are shown", got, many)
	}
	for _, filter := range []string{"", "LIKE 'a%'", "WHERE ID > 1", "WHERE ID = -1", "WHERE LABEL NOT LIKE 'a'", "WHERE LABEL = 'a' OR ID = 1"} {
		if _, err := db.run("SHOW TRANSACTION " + filter); err == nil || !strings.Contains(err.Error(), "SHOW TRANSACTION") {
			t.Errorf("%q gave %v", filter, err)
		}
	}
}
