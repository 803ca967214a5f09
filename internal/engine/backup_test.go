package engine

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/filestore"
	"tidemark/internal/filestore/s3test"
	"tidemark/internal/storage"
)

// outcomeOf waits for the last BACKUP or RESTORE to end, and returns why it failed, or "".
func (db remoteDB) outcomeOf(kind string) (failure string) {
	db.t.Helper()
	db.await("the job has ended", func() bool { return db.mustRun("SHOW "+kind+" WHERE FinishedTime IS NULL") == "" })
	jobs := db.engine.node.Catalog().Remote.Jobs
	return jobs[len(jobs)-1].Failure
}

func (db remoteDB) finish(statement string) {
	db.t.Helper()
	db.mustRun(statement)
	if failure := db.outcomeOf(strings.Fields(statement)[0]); failure != "" {
		db.t.Fatalf("%s: %s", statement, failure)
	}
}

func (db remoteDB) awaitNothingStaged() {
	db.t.Helper()
	db.await("no table is unpublished", func() bool { return len(db.engine.node.Catalog().Databases["test"].Unpublished) == 0 })
}

// holdAt keeps the bucket from answering the nth request for a file with a suffix, and all later ones, until release.
func (db remoteDB) holdAt(method, suffix string, n int64) (reached <-chan struct{}, release func()) {
	var seen atomic.Int64
	arrived, released := make(chan struct{}), make(chan struct{})
	db.s3.Inject(func(r *http.Request) s3test.Fault {
		if r.Method == method && strings.HasSuffix(r.URL.Path, suffix) {
			count := seen.Add(1)
			if count == n {
				close(arrived)
			}
			if count >= n {
				<-released
			}
		}
		return s3test.None
	})
	release = sync.OnceFunc(func() { close(released) })
	db.t.Cleanup(release)
	return arrived, release
}

func TestABackupUnderLoadIsRestoredToAnotherCluster(t *testing.T) {
	for _, sizes := range [][2]int{{1, 1}, {1, 4}, {3, 1}, {4, 2}} {
		t.Run(fmt.Sprint(sizes), func(t *testing.T) {
			t.Parallel()
			s3 := s3test.Start(t)
			db := openRemoteDB(t, s3, sizes[0], storage.TinyTuning())
			random, saved := rand.New(rand.NewPCG(5, uint64(sizes[1]))), map[string]string{}
			for _, model := range []string{"duplicate", "aggregate", "unique", "on_read"} {
				db.mustRun("CREATE TABLE t_" + model + keyModels[model] + noPolicy)
				for range 15 {
					db.mustRun(strings.ReplaceAll(randomChange(random, model), "$t", "t_"+model))
				}
				saved["t_"+model] = db.rowsOf("SELECT * FROM t_%s", model)
			}
			db.mustRun("CREATE TABLE events " + keyModels["sequenced"] + `"storage_policy" = "now", "tombstone_retention" = "1d");
				CREATE MATERIALIZED VIEW totals AS SELECT s AS ss, sum(v) AS total FROM events GROUP BY s;
				CREATE VIEW alive AS SELECT k FROM events;
				INSERT INTO events SELECT number, 5, 1 FROM numbers("number" = "100");
				INSERT INTO events (k, s, v, __DORIS_DELETE_SIGN__) VALUES (7, 9, 0, 1)`)
			db.awaitCold("events")
			db.mustRun(`INSERT INTO events (k, s, v, __DORIS_DELETE_SIGN__) VALUES (8, 9, 0, 1);
				CREATE TABLE debits (id BIGINT NOT NULL AUTO_INCREMENT, n INT) DUPLICATE KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 3;
				CREATE TABLE credits (k INT, n BIGINT SUM) AGGREGATE KEY (k) DISTRIBUTED BY HASH (k) BUCKETS 3`)

			var transfers atomic.Int64
			var stopped atomic.Bool
			var writing sync.WaitGroup
			stop := func() {
				stopped.Store(true)
				writing.Wait()
			}
			defer stop()
			for range 3 {
				writer := db.another()
				writing.Go(func() {
					for !stopped.Load() && !t.Failed() {
						writer.answer(fmt.Sprintf("BEGIN; INSERT INTO debits (n) VALUES (1); INSERT INTO credits VALUES (%d, 1); COMMIT", rand.IntN(20)))
						transfers.Add(1)
					}
				})
			}
			db.await("the load is under way", func() bool { return transfers.Load() > 50 })
			least := transfers.Load()
			reached, release := db.holdAt(http.MethodPut, ".seg", 1)
			db.mustRun("BACKUP SNAPSHOT test.monday TO repo")
			most := transfers.Load() + 3
			<-reached
			db.mustRun("TRUNCATE TABLE t_unique; DROP TABLE t_aggregate FORCE; DELETE FROM t_duplicate WHERE k > 9; ADMIN COMPACT TABLE t_duplicate")
			db.expectFailure("BACKUP SNAPSHOT tuesday TO repo", "one backup or restore at a time")
			db.await("the load has gone on", func() bool { return transfers.Load() > most+20 })
			release()
			if failure := db.outcomeOf("BACKUP"); failure != "" {
				t.Fatal(failure)
			}
			stop()
			db.mustRun("DROP DATABASE test FORCE; DROP STORAGE POLICY now; DROP RESOURCE bucket")
			db.close()

			db = openRemoteDB(t, s3, sizes[1], storage.TinyTuning())
			timestamp := strings.Split(db.mustRun("SHOW SNAPSHOT ON repo WHERE Snapshot = 'monday'"), "|")[1]
			db.finish(fmt.Sprintf(`RESTORE SNAPSHOT test.monday FROM repo PROPERTIES ("backup_timestamp" = %q)`, timestamp))
			db.restart()
			db.mustRun("ADMIN COMPACT TABLE events; INSERT INTO events VALUES (7, 8, 50), (8, 8, 50), (9, 4, 50), (10, 6, 3)")
			db.onEachNode(func() {
				for table, want := range saved {
					if got := db.rowsOf("SELECT * FROM %s", table); got != want {
						t.Errorf("%s has\n%s\nand had\n%s", table, got, want)
					}
				}
				db.expectWords(fmt.Sprintf("SELECT count(*) = (SELECT sum(n) FROM credits), count(*) BETWEEN %d AND %d FROM debits", least, most), "1|1")
				db.expectWords("SELECT count(*), sum(k IN (7, 8)) FROM alive", "98|0")
				db.expectWords("SELECT s, sum(v) FROM events GROUP BY s ORDER BY s", "5|97 6|3")
			})
			db.await("the view is read", func() bool { return db.reads("totals", "SELECT s, sum(v) FROM events GROUP BY s") })
			db.mustRun("INSERT INTO debits (n) VALUES (2)")
			db.expectWords("SELECT (SELECT id FROM debits WHERE n = 2) > max(id) FROM debits WHERE n = 1", "1")
			db.expectWords(`SELECT ReplicationNum FROM partitions("database" = "test", "table" = "events")`, fmt.Sprint(min(sizes[1], 3)))
		})
	}
}

const fillParted = `CREATE TABLE t (k INT, v STRING) UNIQUE KEY (k)
	PARTITION BY RANGE (k) (PARTITION a VALUES LESS THAN (10000), PARTITION b VALUES LESS THAN (20000), PARTITION c VALUES LESS THAN (30000))
	DISTRIBUTED BY HASH (k) BUCKETS 2; INSERT INTO t SELECT number, md5(number) FROM numbers("number" = "30000"); ADMIN COMPACT TABLE t`

func TestBackupsShareFiles(t *testing.T) {
	onOneAndThree(t, storage.Tuning{}, func(db remoteDB) {
		db.mustRun(fillParted)
		db.finish("BACKUP SNAPSHOT one TO repo")
		whole := db.s3.Uploaded.Load()
		db.mustRun("INSERT INTO t VALUES (5, 'new'); ALTER TABLE t DROP PARTITION c")
		db.finish("BACKUP SNAPSHOT two TO repo")
		if more := db.s3.Uploaded.Load() - whole; more > whole/20 {
			db.t.Errorf("the first backup sent %d bytes, and the second %d", whole, more)
		}
		db.expectFailure("BACKUP SNAPSHOT two TO repo", "already has a snapshot 'two'")
		files := len(db.keys("backups/segments/"))
		db.mustRun("DROP SNAPSHOT one ON repo")
		if left := len(db.keys("backups/segments/")); left != files-2 {
			db.t.Errorf("%d of %d files are left", left, files)
		}
		db.expectFailure("RESTORE SNAPSHOT one FROM repo", "has no snapshot 'one'")
		db.finish("RESTORE SNAPSHOT two FROM repo ON (t AS u)")
		db.expectSameRows("u", "t")
	})
}

func TestRestoresOverTables(t *testing.T) {
	onOneAndThree(t, storage.Tuning{}, func(db remoteDB) {
		db.mustRun(fillParted + `; CREATE REPOSITORY folder WITH LOCAL ON LOCATION "saved"; CREATE READ ONLY REPOSITORY sealed WITH LOCAL ON LOCATION "saved";
			CREATE TABLE plain (k INT, gone INT, v INT); INSERT INTO plain VALUES (1, 2, 3); ADMIN COMPACT TABLE plain;
			ALTER TABLE plain DROP COLUMN gone; CREATE TABLE skipped (k INT)`)
		db.awaitRewrites()
		db.mustRun("ALTER TABLE plain ADD COLUMN late INT DEFAULT '7'")
		db.finish("BACKUP SNAPSHOT s TO folder EXCLUDE (skipped)")
		db.mustRun(`UPDATE t SET v = 'new' WHERE k % 10000 = 0; ALTER TABLE t DROP PARTITION c FORCE;
			ALTER TABLE t ADD PARTITION d VALUES [(30000), (40000)); INSERT INTO t VALUES (30000, 'new');
			DROP TABLE plain FORCE; CREATE TABLE plain (k INT, v INT, late INT) DUPLICATE KEY (k, v); INSERT INTO plain VALUES (9, 9, 9);
			CREATE DATABASE other; CREATE TABLE other.t (k INT, v INT) UNIQUE KEY (k)`)
		for statement, want := range map[string]string{
			"BACKUP SNAPSHOT r TO sealed":                                          "is read only",
			"BACKUP SNAPSHOT `../r` TO folder":                                     "the snapshot name",
			"BACKUP SNAPSHOT r TO folder ON (none)":                                "doesn't exist",
			`BACKUP SNAPSHOT r TO folder PROPERTIES ("colour" = "red")`:            "unknown backup property",
			"RESTORE SNAPSHOT s FROM sealed ON (skipped)":                          "in snapshot 's'",
			"RESTORE SNAPSHOT s FROM sealed ON (t PARTITION (d))":                  "Unknown partition 'd'",
			"RESTORE SNAPSHOT s FROM sealed ON (t AS skipped)":                     "already exists",
			"RESTORE SNAPSHOT other.s FROM sealed":                                 "differs from the snapshot in its columns",
			`RESTORE SNAPSHOT s FROM sealed PROPERTIES ("backup_timestamp" = "1")`: "has the backup_timestamp",
			`RESTORE SNAPSHOT s FROM sealed PROPERTIES ("replication_num" = "5")`:  "5 replicas need",
			"CANCEL RESTORE": "no running restore",
		} {
			db.expectFailure(statement, want)
		}
		const changed = "SELECT (SELECT count(*) FROM t), (SELECT count(*) FROM t WHERE v = 'new')"
		db.finish("RESTORE SNAPSHOT s FROM sealed ON (t PARTITION (a, c), plain)")
		db.expectWords(changed, "30001|2")
		db.mustRun("ALTER TABLE plain ADD COLUMN later INT; RECOVER TABLE plain AS replaced")
		db.expectWords("SELECT * FROM plain", "1|3|7|NULL")
		db.expectWords("SELECT * FROM replaced", "9|9|9")
		db.mustRun("ALTER TABLE t DROP PARTITION b; ALTER TABLE t ADD PARTITION half VALUES [(15000), (20000))")
		db.expectFailure("RESTORE SNAPSHOT s FROM sealed ON (t)", "overlaps that of partition 'half'")
		db.finish(`RESTORE SNAPSHOT s FROM sealed ON (t) PROPERTIES ("clean_partitions" = "true", "clean_tables" = "true")`)
		db.restart()
		db.expectWords(changed, "30000|0")
		db.expectWords("SHOW TABLES", "t")
	})
}

func TestNoRuleDropsRestoredPartitions(t *testing.T) {
	db := openRemoteDB(t, s3test.Start(t), 1, storage.Tuning{})
	db.mustRun(`CREATE TABLE days (day DATE NOT NULL) AUTO PARTITION BY RANGE (date_trunc(day, 'day')) ()
			PROPERTIES ("partition.retention_count" = "1");
		INSERT INTO days VALUES ('2001-01-01'), ('2001-01-02')`)
	db.finish("BACKUP SNAPSHOT s TO repo ON (days)")
	db.finish("RESTORE SNAPSHOT s FROM repo ON (days AS whole)")
	db.finish(`RESTORE SNAPSHOT s FROM repo ON (days AS ruled) PROPERTIES ("reserve_dynamic_partition_enable" = "true")`)
	db.restart()
	db.await("the rules have run", func() bool { return db.rowsOf("SELECT count(*) FROM ruled") == db.rowsOf("SELECT 1") })
	db.expectWords("SELECT count(*) FROM whole", "2")
}

func TestADamagedBackupReplacesNothing(t *testing.T) {
	db := openRemoteDB(t, s3test.Start(t), 1, storage.Tuning{})
	db.mustRun("CREATE TABLE first (k INT); INSERT INTO first VALUES (1); " + fillParted)
	db.finish("BACKUP SNAPSHOT s TO repo")
	db.mustRun("INSERT INTO first VALUES (2)")
	store, keys := db.s3.Store, db.keys("backups/")
	read := func(key string) []byte {
		content, err := filestore.ReadFile(t.Context(), store, key)
		if err != nil {
			t.Fatal(err)
		}
		return content
	}
	write := func(key string, content []byte) {
		if err := filestore.Put(t.Context(), store, key, bytes.NewReader(content)); err != nil {
			t.Fatal(err)
		}
	}
	flipped := func(content []byte, at int) []byte {
		content = bytes.Clone(content)
		content[at] ^= 4
		return content
	}
	expectRefusal := func() {
		t.Helper()
		_, err := db.run("RESTORE SNAPSHOT s FROM repo")
		if failure := fmt.Sprint(err, db.outcomeOf("RESTORE")); !strings.Contains(failure, "snapshot 's' is damaged") {
			t.Errorf("the outcome is %s", failure)
		}
		db.expectWords("SELECT count(*) FROM first", "2")
	}
	for _, key := range []string{keys[len(keys)-1], keys[0], keys[3]} {
		content := read(key)
		for _, damaged := range [][]byte{flipped(content, len(content)/2), flipped(content, len(content)-1), content[:len(content)-1], read(keys[1])} {
			write(key, damaged)
			expectRefusal()
		}
		write(key, content)
	}
	content := read(keys[2])
	if err := store.Delete(t.Context(), keys[2]); err != nil {
		t.Fatal(err)
	}
	expectRefusal()
	db.awaitNothingStaged()

	db.mustRun("DELETE FROM first WHERE k = 2")
	write(keys[2], flipped(content, 9))
	db.finish(`BACKUP SNAPSHOT mended TO repo PROPERTIES ("verify" = "true")`)
	db.finish("RESTORE SNAPSHOT mended FROM repo")
	db.expectWords("SELECT count(*) FROM t", "30000")
}

func TestJobsThatAreCutShort(t *testing.T) {
	db := openRemoteDB(t, s3test.Start(t), 1, storage.Tuning{})
	db.mustRun(fillParted)
	crashIn := func(statement, method string) {
		reached, release := db.holdAt(method, ".seg", 5)
		db.mustRun(statement)
		<-reached
		db.mustRun("INSERT INTO t VALUES (1, 'new')")
		disk := db.config.FS.(*vfs.MemFS).CrashClone(vfs.CrashCloneCfg{})
		db.close()
		release()
		db.crash(disk)
	}
	crashIn("BACKUP SNAPSHOT s TO repo", http.MethodPut)
	if failure := db.outcomeOf("BACKUP"); !strings.Contains(failure, "a restart") || db.mustRun("SHOW SNAPSHOT ON repo") != "" {
		t.Errorf("the interrupted backup ended with '%s'", failure)
	}
	db.finish("BACKUP SNAPSHOT s TO repo")
	db.mustRun("DELETE FROM t WHERE k >= 100")

	reached, release := db.holdAt(http.MethodGet, ".seg", 5)
	db.mustRun("RESTORE SNAPSHOT s FROM repo")
	<-reached
	db.expectFailure("DROP REPOSITORY repo", "in use")
	db.mustRun("CANCEL RESTORE")
	db.awaitNothingStaged()
	release()
	db.expectWords("SELECT count(*) FROM t", "100")

	crashIn("RESTORE SNAPSHOT s FROM repo", http.MethodGet)
	if failure := db.outcomeOf("RESTORE"); failure != "" {
		t.Error(failure)
	}
	db.expectWords("SELECT count(*) FROM t", "30000")
	db.awaitNothingStaged()
}

func TestJobsOutliveTheMaster(t *testing.T) {
	t.Parallel()
	db := openRemoteDB(t, s3test.Start(t), 3, storage.Tuning{})
	db.mustRun(fillParted)
	for _, job := range [][2]string{{"BACKUP SNAPSHOT s TO repo", http.MethodPut}, {"RESTORE SNAPSHOT s FROM repo", http.MethodGet}} {
		master := db.cluster.master()
		db.moveTo((master + 1) % 3)
		reached, release := db.holdAt(job[1], ".seg", 3)
		db.mustRun(job[0])
		<-reached
		db.mustRun("DELETE FROM t WHERE k >= 100")
		db.cluster.stop(master)
		release()
		db.cluster.master()
		if failure := db.outcomeOf(strings.Fields(job[0])[0]); failure != "" {
			t.Fatalf("%s: %s", job[0], failure)
		}
		db.cluster.start(master)
	}
	db.awaitNothingStaged()
	db.expectWords("SELECT count(*) FROM t", "30000")
}

// The tables that the scripts leave have every type, model and dialect, and many past changes.
func TestTheTablesOfScriptsCoolAndAreRestored(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.test")
	s3 := s3test.Start(t)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			db := openRemoteDB(t, s3, 1, storage.TinyTuning())
			for _, r := range readScript(t, path) {
				db.play(r) // TestScripts checks the answers
			}
			db.restart()
			db.awaitRewrites()
			// Some tables hold a total that cannot be read.
			contents := func(table string) string {
				sink, err := db.run("SELECT * FROM " + table)
				if err != nil {
					return "an error"
				}
				return sink.table([]string{"sorted"})
			}
			before := map[string]string{}
			for name, table := range db.engine.node.Catalog().Databases["test"].Tables {
				if name = "`" + strings.ReplaceAll(name, "`", "``") + "`"; table.Materialized == nil && table.HistoryOf == 0 {
					before[name] = contents(name)
					db.mustRun("ALTER TABLE " + name + ` SET ("storage_policy" = "now")`)
				}
			}
			check := func(when string) {
				for name, want := range before {
					if got := contents(name); got != want {
						t.Errorf("%s, %s has\n%s\nand had\n%s", when, name, got, want)
					}
				}
			}
			for name := range before {
				db.awaitCold(name)
			}
			check("cold")
			db.mustRun(`CREATE REPOSITORY folder WITH LOCAL ON LOCATION "saved"`)
			db.finish("BACKUP SNAPSHOT s TO folder")
			db.finish("RESTORE SNAPSHOT s FROM folder")
			check("overwritten")
			db.mustRun("DROP DATABASE test FORCE; CREATE DATABASE test; USE test")
			db.finish("RESTORE SNAPSHOT s FROM folder")
			check("restored")
		})
	}
}
