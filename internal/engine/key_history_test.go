package engine

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/filestore/s3test"
	"tidemark/internal/load"
	"tidemark/internal/sql"
	"tidemark/internal/storage"
)

const historyTable = `CREATE TABLE t (k INT, s INT, v INT, n INT) UNIQUE KEY(k) DISTRIBUTED BY HASH(k) BUCKETS 2
	PROPERTIES ('function_column.sequence_col' = 's'%s)`

const keepingHistory = ", 'history_table' = 'h'"

// contender writes to a few keys with a few sequences, so that most changes tie with another session's.
type contender struct {
	*testDB
	random  *rand.Rand
	partial bool
	// recorded counts the rows that it has committed with a number in n.
	recorded int
}

func (c *contender) rows(format string) (rows []string) {
	for range []int{1, 1, 3, 40}[c.random.IntN(4)] {
		c.recorded++
		rows = append(rows, fmt.Sprintf(format, c.random.IntN(12), c.random.IntN(3), c.random.IntN(1000)))
	}
	return rows
}

func (c *contender) insert() string {
	return "INSERT INTO t (k, s, v, n) VALUES " + strings.Join(c.rows("(%d, %d, %d, 1)"), ", ")
}

func (c *contender) step() (err error) {
	k := c.random.IntN(12)
	switch kind := c.random.IntN(48); {
	case kind == 0:
		_, err = c.run("TRUNCATE TABLE t")
	case kind < 4:
		_, err = c.run(fmt.Sprint("DELETE FROM t WHERE k = ", k))
	case kind < 8:
		_, err = c.run(fmt.Sprintf("UPDATE t SET v = v + 1, n = NULL WHERE k %s %d", []string{"=", "<"}[kind%2], k))
	case kind < 14:
		_, err = c.run("BEGIN; " + c.insert() + "; " + c.insert() + "; COMMIT")
	case kind < 20:
		label, body := fmt.Sprint("l", c.random.Uint64()), strings.Join(c.rows("%d,%d,%d,1\n"), "")
		if err = c.tryPrecommit(label, body, "columns: k, s, v, n", fmt.Sprint("partial_columns: ", c.partial && kind%2 == 0)); err == nil {
			err = c.endLoad(label, true)
		}
	case kind < 22:
		_, err = c.run(fmt.Sprintf("INSERT INTO t (k, s, v) VALUES (%d, 1, 1), (%[1]d, 2, 2) ON DUPLICATE KEY UPDATE v = v + VALUES(v), s = VALUES(s), n = NULL", k))
	case kind < 24:
		_, err = c.run(fmt.Sprintf("%s INTO t (k, s, v) VALUES (%d, 2, 1), (%[2]d, 1, 2)", []string{"REPLACE", "INSERT IGNORE"}[kind%2], k))
	case kind < 26:
		_, err = c.run(fmt.Sprintf(`MERGE INTO t USING (SELECT number AS id FROM numbers("number" = "%d")) given ON k = id
			WHEN MATCHED AND v %% 2 = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET v = v + 1, n = NULL
			WHEN NOT MATCHED THEN INSERT (k, s, v) VALUES (id, 1, id)`, k))
	case kind == 26:
		_, err = c.run(fmt.Sprintf("INSERT OVERWRITE TABLE t (k, s, v) VALUES (%d, 1, 1), (%[1]d, 0, 2), (3, 1, 3)", k))
	case kind == 27:
		_, err = c.run(fmt.Sprintf("BEGIN; UPDATE t SET v = v + 1, n = NULL WHERE k = %d; %s; ROLLBACK", k, "INSERT INTO t (k, s, v, n) VALUES (1, 9, 9, 1)"))
	default:
		_, err = c.run(c.insert())
	}
	return err
}

// contend returns how many rows with a number in n the sessions have committed.
func contend(t *testing.T, random *rand.Rand, partial bool, steps int, sessions []*testDB, meanwhile func()) (recorded int) {
	var writing sync.WaitGroup
	var contenders []*contender
	for _, session := range sessions {
		c := &contender{testDB: session, random: rand.New(rand.NewPCG(random.Uint64(), 1)), partial: partial}
		contenders = append(contenders, c)
		writing.Go(func() {
			for range steps {
				if err := c.step(); err != nil {
					t.Errorf("%s: %v", c.session.text, err)
					return
				}
			}
		})
	}
	meanwhile()
	writing.Wait()
	for _, c := range contenders {
		recorded += c.recorded
	}
	return recorded
}

const countRecorded = "SELECT count(n) FROM h WHERE __DORIS_OPERATION__ IN ('write', 'partial')"

func (db *testDB) expectReconciled() {
	db.t.Helper()
	db.expect("ADMIN RECONCILE TABLE t", "")
	db.expect("SELECT k, s, v FROM t FOR SEQUENCE AS OF 9 ORDER BY k", db.mustRun("SELECT k, s, v FROM t ORDER BY k"))
}

// expectPlantedDifference takes a key's winner out of the history.
func (db *testDB) expectPlantedDifference() {
	db.t.Helper()
	db.mustRun("INSERT INTO t (k, s, v) VALUES (5, 8, -1), (5, 9, -2); DELETE FROM h WHERE k = 5 AND s = 9")
	db.expect("ADMIN RECONCILE TABLE t", "5|different|s, v")
}

// commitWaiting commits the loads that are pre-committed.
func (db *testDB) commitWaiting() {
	db.t.Helper()
	sink, err := db.run("SHOW TRANSACTION WHERE LABEL LIKE 'l%'")
	if err != nil {
		db.t.Fatal(err)
	}
	for _, row := range sink.narrowed([]string{"Label", "TransactionStatus"}) {
		if label, waits := strings.CutSuffix(row, "|PRECOMMITTED"); waits {
			db.commitLoads(label)
		}
	}
}

func (db *testDB) number(query string) int {
	db.t.Helper()
	n, err := strconv.Atoi(db.mustRun(query))
	if err != nil {
		db.t.Fatal(err)
	}
	return n
}

// TestHistoryAgreesAfterPowerLosses cuts the power while sessions contend for keys and the table is altered.
func TestHistoryAgreesAfterPowerLosses(t *testing.T) {
	for seed, tuning := range []storage.Tuning{storage.TinyTuning(), storage.TinyTuning(), {}} {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random, onWrite := rand.New(rand.NewPCG(uint64(seed), 3)), seed != 1
			db, disk := &testDB{t: t, config: testConfig(tuning, 0)}, vfs.NewCrashableMem()
			db.config.FS = disk
			db.open()
			t.Cleanup(db.close)
			db.mustRun(fmt.Sprintf(historyTable, fmt.Sprintf("%s, 'enable_unique_key_merge_on_write' = '%v'", keepingHistory, onWrite)))
			for round := 0; round < 5 && !t.Failed(); round++ {
				before := db.number(countRecorded)
				var lost *vfs.MemFS
				recorded := contend(t, random, onWrite, 25, []*testDB{db.another(), db.another(), db.another(), db.another()}, func() {
					db.awaitRewrites()
					db.mustRun(fmt.Sprintf("ALTER TABLE t ADD COLUMN c%d INT DEFAULT '1'", round))
					db.mustRun(fmt.Sprintf("ALTER TABLE t MODIFY COLUMN c%d DOUBLE DEFAULT '1'", round))
					db.expect("ADMIN RECONCILE TABLE t", "")
					lost = disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: round % 2 * 50, RNG: random})
				})
				db.expectReconciled()
				db.expect(countRecorded, fmt.Sprint(before+recorded))
				db.close()
				disk, db.config.FS = lost, lost
				db.open()
				db.commitWaiting()
				db.expectReconciled()
			}
			db.expectPlantedDifference()
			db.mustRun("DROP TABLE t FORCE")
			db.awaitNoSegments()
		})
	}
}

func TestHistoryBeginsAndEndsUnderWriters(t *testing.T) {
	db, random := openTestDB(t, storage.TinyTuning()), rand.New(rand.NewPCG(1, 4))
	db.mustRun(fmt.Sprintf(historyTable, ""))
	for range 5 {
		contend(t, random, true, 20, []*testDB{db.another(), db.another(), db.another()}, func() {
			db.mustRun("INSERT INTO t VALUES (20, 1, 1, 1), (21, 1, 1, 1); ALTER TABLE t SET ('history_table' = 'h')")
		})
		db.expectReconciled()
		db.mustRun("ALTER TABLE t SET ('history_table' = ''); DROP TABLE h FORCE")
	}
}

func TestHistoryOnACluster(t *testing.T) {
	for _, replicas := range []int{1, 3} {
		t.Run(fmt.Sprint(replicas), func(t *testing.T) {
			db, random := newTestCluster(t, 3, storage.TinyTuning()).open(), rand.New(rand.NewPCG(uint64(replicas), 5))
			db.mustRun(fmt.Sprintf(historyTable, fmt.Sprintf(", 'replication_num' = '%d'", replicas)))
			sessions := func() (all []*testDB) {
				for i := range 6 {
					db.moveTo(i % 3)
					all = append(all, db.another())
				}
				return all
			}
			contend(t, random, true, 10, sessions(), func() { db.mustRun("ALTER TABLE t SET ('history_table' = 'h')") })
			before := db.number(countRecorded)
			recorded := contend(t, random, true, 15, sessions(), func() {
				db.mustRun("ALTER TABLE t ADD COLUMN c INT; ALTER TABLE t MODIFY COLUMN c DOUBLE")
			})
			db.awaitRewrites()
			db.expectReconciled()
			db.precommit("waiting", strings.Repeat("30,1,1,1\n", 9), "columns: k, s, v, n")
			db.mustRun("CREATE TABLE other (k INT); DROP TABLE other FORCE")
			db.restart()
			db.commitLoads("waiting")
			db.expectReconciled()
			db.expect(countRecorded, fmt.Sprint(before+recorded+9))
			db.expectLost(3, "31,2,1,1\n31,1,1,1\n30,0,1,1\n32,1,1,1\n32,1,2,1\n", "columns: k, s, v, n")
			db.expectPlantedDifference()
		})
	}
}

func TestHistoryOfLoadsThatWait(t *testing.T) {
	db := openTestDB(t, storage.TinyTuning())
	db.mustRun(fmt.Sprintf(historyTable, ""))
	db.precommit("before", "1,1,1,1\n")
	db.mustRun("ALTER TABLE t SET ('history_table' = 'h')")
	db.precommit("whole", "1,2,2,2\n1,2,3,3\n1,0,4,4\n2,1,1,1\n")
	db.precommit("some", "1,5\n1,6\n1,7\n1,8\n", "partial_columns: true", "columns: k, v")
	db.expectFailure("ALTER TABLE t SET ('history_table' = '')", "commit or abort it first")
	db.restart()
	db.commitLoads("whole", "before", "some")
	db.expectWords("SELECT __DORIS_LABEL__, v, n FROM h WHERE k = 1 ORDER BY __DORIS_VERSION_COL__, __DORIS_ROW__",
		"whole|2|2 whole|3|3 whole|4|4 before|1|1 some|5|3 some|6|3 some|7|3 some|8|3")
	db.expectReconciled()
}

// TestHistoryOfARunningLoad has the table rewritten after the load has staged its rows, repeats and all.
func TestHistoryOfARunningLoad(t *testing.T) {
	db := openTestDB(t, storage.TinyTuning())
	db.mustRun(fmt.Sprintf(historyTable, keepingHistory))
	input := io.MultiReader(strings.NewReader(strings.Repeat("1,1,1,1\n2,1,1,1\n", 50)), atEnd(func() {
		db.another().mustRun("ALTER TABLE t MODIFY COLUMN v DOUBLE")
	}))
	if _, err := db.session.Load(t.Context(), db.loadOf(), load.Source{Stream: input}); err != nil {
		t.Fatal(err)
	}
	db.mustRun("BEGIN;" + strings.Repeat("INSERT INTO t VALUES (3, 1, 1, 1), (3, 0, 1, 1);", 100) + "INSERT INTO t VALUES (3, 1, 2, 1); COMMIT")
	db.expect(countRecorded, "301")
	db.expectReconciled()
}

// TestHistoryIsRestored goes through two backups, so that changes of three logs meet in one history.
func TestHistoryIsRestored(t *testing.T) {
	onOneAndThree(t, storage.TinyTuning(), func(db remoteDB) {
		random := rand.New(rand.NewPCG(2, 6))
		explained := func(table string) (all []string) {
			for k := range 4 {
				sink, err := db.run(fmt.Sprintf("EXPLAIN KEY %s (%d)", table, k))
				if err != nil {
					db.t.Fatal(err)
				}
				all = append(all, sink.narrowed([]string{"Time", "Label", "Operation", "Won", "Reason", "Holds", "v"})...)
			}
			return append(all, db.mustRun("SELECT * FROM "+table+" FOR SEQUENCE AS OF 1 ORDER BY k"))
		}
		db.mustRun(fmt.Sprintf(historyTable, keepingHistory+", 'reconcile_interval' = '1h'"))
		for _, snapshot := range []string{"one", "two"} {
			contend(db.t, random, true, 15, []*testDB{db.another(), db.another()}, func() {})
			db.expectReconciled()
			before := explained("t")
			db.finish("BACKUP SNAPSHOT " + snapshot + " TO repo ON (t)")
			db.mustRun("DROP TABLE t FORCE")
			db.finish("RESTORE SNAPSHOT " + snapshot + " FROM repo")
			db.restart()
			if after := explained("t"); !slices.Equal(after, before) {
				db.t.Errorf("the history was\n%s\nand is\n%s", strings.Join(before, "\n"), strings.Join(after, "\n"))
			}
			db.eventually("SELECT MISMATCHES FROM information_schema.key_conflicts", "0")
		}
		db.finish("RESTORE SNAPSHOT two FROM repo ON (t AS u)")
		if !slices.Equal(explained("u"), explained("t")) {
			db.t.Error("the copy has another history")
		}
		db.expectWords("SHOW TABLES", "h t u u_history")
		db.expectFailure("RESTORE SNAPSHOT two FROM repo ON (h)", "is the history of table 't'")

		db.mustRun("INSERT INTO t VALUES (1, 7, 7, 7)")
		db.finish(`RESTORE SNAPSHOT one FROM repo PROPERTIES ("clean_tables" = "true")`)
		db.mustRun("RECOVER TABLE t AS replaced")
		db.expectWords("SHOW TABLES", "h replaced t")
		db.expect("SELECT (SELECT count(*) FROM t WHERE s = 7), count(*) FROM h WHERE s = 7", "0|1")
		db.expectReconciled()
		db.expectPlantedDifference()
	})
}

func TestHistoryOfAKafkaJob(t *testing.T) {
	j := newJobTest(t, 1, nil)
	j.answer("DROP TABLE t;" + fmt.Sprintf(historyTable, keepingHistory))
	j.produce(0, "1,2,1,0", "1,1,2,0", "1,2,3,0")
	j.create(`ON t WITH MERGE COLUMNS TERMINATED BY ",", DELETE ON n = 1`, fromBeginning)
	j.awaitAnswer("SELECT v FROM t", "3")
	j.restart()
	j.produce(0, "1,3,4,1", "1,2,5,0")
	j.awaitAnswer("SELECT count(*) FROM h", "5")
	sink, err := j.run("EXPLAIN KEY t (1)")
	j.must(err)
	const want = "write|first write|late write|tie delete|newer sequence write|deleted"
	if got := strings.Join(sink.narrowed([]string{"Operation", "Reason"}), " "); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	j.expectReconciled()
}

func TestHistoryGoesColdWithItsTable(t *testing.T) {
	db := openRemoteDB(t, s3test.Start(t), 1, storage.TinyTuning())
	db.mustRun(fmt.Sprintf(historyTable, keepingHistory) + `; INSERT INTO t SELECT number % 9, number % 4, number, 1 FROM numbers("number" = "50");
		ALTER TABLE t SET ("storage_policy" = "now")`)
	db.awaitCold("h")
	db.mustRun("ALTER TABLE t MODIFY COLUMN n DOUBLE")
	db.awaitRewrites()
	db.awaitCold("h")
	db.expectReconciled()
	db.expectPlantedDifference()
}

func TestHistoryTakesParameters(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.mustRun(fmt.Sprintf(historyTable, keepingHistory) + "; INSERT INTO t (k, s, v) VALUES (1, 1, 10), (2, 2, 20), (2, 1, 30)")
	for text, wants := range map[string][]string{
		"EXPLAIN KEY t (?)": {"10", "20 30"},
		"SELECT v FROM t FOR SEQUENCE AS OF ? ORDER BY k": {"10 30", "10 20"},
	} {
		prepared, err := db.session.Prepare(text)
		if err != nil {
			t.Fatal(err)
		}
		for i, want := range wants {
			var sink textSink
			_, err := db.session.ExecutePrepared(t.Context(), prepared, []sql.Literal{{Kind: sql.IntegerLiteral, Text: fmt.Sprint(i + 1)}}, &sink)
			if err != nil {
				t.Fatal(err)
			}
			if got := strings.Join(sink.narrowed([]string{"v"}), " "); got != want {
				t.Errorf("%s with %d: got %s, want %s", text, i+1, got, want)
			}
		}
	}
}

func TestReconcileInterval(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.mustRun(fmt.Sprintf(historyTable, keepingHistory+", 'reconcile_interval' = '1s'"))
	const found = "SELECT MISMATCHES FROM information_schema.key_conflicts"
	db.eventually(found, "0")
	db.expectPlantedDifference()
	if db.eventually(found, "1"); db.metric("reconcile_mismatches") != 1 {
		t.Errorf("the metric is %v, want 1", db.metric("reconcile_mismatches"))
	}
	db.mustRun("ALTER TABLE t SET ('reconcile_interval' = '')")
	db.eventually(found, "NULL")
}
