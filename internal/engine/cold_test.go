package engine

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/filestore"
	"tidemark/internal/filestore/s3test"
	"tidemark/internal/storage"
	"tidemark/internal/storage/remote"
	"tidemark/internal/txn"
)

// remoteDB is a lone node or a cluster, with a bucket.
type remoteDB struct {
	*testDB
	s3 *s3test.Server
}

// openRemoteDB defines the resource 'bucket', its policy 'now' and the repository 'repo'.
func openRemoteDB(t *testing.T, s3 *s3test.Server, nodes int, tuning storage.Tuning) remoteDB {
	t.Helper()
	root := t.TempDir()
	adjust := func(_ int, config *Config) { config.ColdPoll, config.FileRoot = 2*time.Millisecond, root }
	db := remoteDB{s3: s3}
	if nodes > 1 {
		cluster := newTestCluster(t, nodes, tuning)
		cluster.adjust = adjust
		db.testDB = cluster.open()
	} else {
		db.testDB = &testDB{t: t, config: testConfig(tuning, 0)}
		adjust(0, &db.config)
		db.config.FS = vfs.NewCrashableMem()
		db.open()
		t.Cleanup(db.close)
	}
	db.mustRun(fmt.Sprintf(`CREATE RESOURCE "bucket" PROPERTIES ("type" = "s3", "s3.bucket" = %q, "s3.root.path" = "cold", %s);
		CREATE STORAGE POLICY now PROPERTIES ("storage_resource" = "bucket", "cooldown_ttl" = "0");
		CREATE REPOSITORY repo WITH S3 ON LOCATION "s3://%[1]s/backups" PROPERTIES (%s)`, s3.Bucket, s3.Properties()))
	return db
}

// restart lets a cluster finish its cuts first. A master that logs one as it loses the others is slow to stop.
func (db remoteDB) restart() {
	policy := db.engine.node.Catalog().Remote.Policies["now"]
	if db.cluster == nil || policy == nil {
		db.testDB.restart()
		return
	}
	db.mustRun(`ALTER STORAGE POLICY now PROPERTIES ("cooldown_datetime" = "2999-01-01 00:00:00")`)
	time.Sleep(20 * time.Millisecond)
	db.testDB.restart()
	db.mustRun(fmt.Sprintf(`ALTER STORAGE POLICY now PROPERTIES ("cooldown_ttl" = "%.0f")`, policy.TTL.Seconds()))
}

// onOneAndThree runs a test on a lone node and on a cluster.
func onOneAndThree(t *testing.T, tuning storage.Tuning, test func(db remoteDB)) {
	for _, nodes := range []int{1, 3} {
		t.Run(fmt.Sprint(nodes, " nodes"), func(t *testing.T) {
			t.Parallel()
			test(openRemoteDB(t, s3test.Start(t), nodes, tuning))
		})
	}
}

func (db remoteDB) await(what string, holds func() bool) {
	db.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(3 * time.Millisecond) {
		if time.Now().After(deadline) {
			db.t.Fatalf("waited in vain until %s", what)
		}
	}
}

func (db remoteDB) keys(prefix string) (keys []string) {
	db.t.Helper()
	for file, err := range db.s3.Store.List(db.t.Context(), prefix) {
		if err != nil {
			db.t.Fatal(err)
		}
		keys = append(keys, file.Name)
	}
	slices.Sort(keys)
	return keys
}

// coldObjects lists all that the resource has but its claim.
func (db remoteDB) coldObjects() []string {
	db.t.Helper()
	return slices.DeleteFunc(db.keys("cold/"), func(key string) bool { return strings.HasSuffix(key, "/claim") })
}

// onEachNode ends on the last that is up.
func (db remoteDB) onEachNode(visit func()) {
	if db.cluster == nil {
		visit()
		return
	}
	for at, node := range db.cluster.nodes {
		if node.engine != nil {
			db.moveTo(at)
			visit()
		}
	}
}

func (db remoteDB) awaitCold(table string) {
	db.t.Helper()
	db.await(table+" is cold", func() bool {
		_, _ = db.run("SELECT count(*) FROM " + table) // so that no commit waits to be applied
		return db.mustRun("SHOW TABLETS FROM "+table+" WHERE LocalDataSize > 0") == ""
	})
}

// awaitOneCopy is for tables that have a replica on every node.
func (db remoteDB) awaitOneCopy() {
	db.t.Helper()
	db.await("the bucket has just what each node needs", func() bool {
		stored, same := db.coldObjects(), true
		db.onEachNode(func() {
			held := map[string]bool{}
			for _, object := range db.engine.node.Store().Objects() {
				held[object.Key] = true
			}
			same = same && slices.Equal(slices.Sorted(maps.Keys(held)), stored)
		})
		return same
	})
}

// crash puts a disk in the place of a lone node's.
func (db remoteDB) crash(disk *vfs.MemFS) {
	db.close()
	db.config.FS = disk
	db.open()
}

// keyModels has definitions of the columns k, s and v, which end in an open list of properties.
var keyModels = map[string]string{
	"duplicate": `(k INT, s INT, v BIGINT) DUPLICATE KEY (k) DISTRIBUTED BY HASH (k) BUCKETS 2 PROPERTIES (`,
	"aggregate": `(k INT, s INT REPLACE, v BIGINT SUM) AGGREGATE KEY (k) DISTRIBUTED BY HASH (k) BUCKETS 2 PROPERTIES (`,
	"unique":    `(k INT, s INT, v BIGINT) UNIQUE KEY (k) DISTRIBUTED BY HASH (k) BUCKETS 2 PROPERTIES (`,
	"sequenced": `(k INT, s INT, v BIGINT) UNIQUE KEY (k) DISTRIBUTED BY HASH (k) BUCKETS 2 PROPERTIES ("function_column.sequence_col" = "s", `,
	"on_read": `(k INT, s INT, v BIGINT) UNIQUE KEY (k) DISTRIBUTED BY HASH (k) BUCKETS 2
		PROPERTIES ("function_column.sequence_col" = "s", "enable_unique_key_merge_on_write" = "false", `,
}

const noPolicy = `"storage_policy" = "")`

// randomChange returns a statement about the table $t of a model.
func randomChange(random *rand.Rand, model string) string {
	const keys = 60
	low := random.IntN(keys)
	switch draw := random.IntN(40); {
	case draw == 0:
		return "TRUNCATE TABLE $t"
	case draw < 8:
		return fmt.Sprintf("DELETE FROM $t WHERE k >= %d AND k < %d", low, low+1+random.IntN(12))
	case draw < 12 && model != "duplicate" && model != "aggregate":
		return fmt.Sprintf("UPDATE $t SET v = v + 1 WHERE k >= %d AND k < %d", low, low+5)
	}
	rows := make([]string, 1+random.IntN(1+random.IntN(25)))
	for i := range rows {
		rows[i] = fmt.Sprintf("(%d, %d, %d)", random.IntN(keys), random.IntN(9), random.IntN(1000))
	}
	return "INSERT INTO $t VALUES " + strings.Join(rows, ", ")
}

func (db remoteDB) expectSameRows(got, want string) {
	db.t.Helper()
	if a, b := db.rowsOf("SELECT * FROM %s", got), db.rowsOf("SELECT * FROM %s", want); a != b {
		db.t.Fatalf("%s has\n%s\nand %s has\n%s", got, a, want, b)
	}
}

// expectEqualReplicas reads each replica itself, wherever a query would be sent.
func (db remoteDB) expectEqualReplicas(table string) {
	db.t.Helper()
	sink, err := db.run("SHOW REPLICA CHECKSUMS FROM " + table)
	if err != nil {
		db.t.Fatal(err)
	}
	tablets, sums := sink.narrowed([]string{"TabletId"}), sink.narrowed([]string{"TabletId", "Checksum"})
	if len(slices.Compact(tablets)) != len(slices.Compact(sums)) {
		db.t.Errorf("the replicas differ:\n%s", sink.table(nil))
	}
}

func TestColdTablesEqualHotOnes(t *testing.T) {
	for model, definition := range keyModels {
		t.Run(model, func(t *testing.T) {
			t.Parallel()
			onOneAndThree(t, storage.TinyTuning(), func(db remoteDB) {
				db.mustRun("CREATE TABLE hot " + definition + noPolicy + "; CREATE TABLE cold " + definition + `"storage_policy" = "now")`)
				random, moved := rand.New(rand.NewPCG(uint64(len(model)), 11)), false
				for round := range 6 {
					for range 12 {
						change := randomChange(random, model)
						db.mustRun(strings.ReplaceAll(change, "$t", "cold") + ";" + strings.ReplaceAll(change, "$t", "hot"))
						time.Sleep(time.Duration(random.IntN(12)) * time.Millisecond) // so that changes meet moves at every stage
					}
					switch round {
					case 2:
						db.awaitCold("cold")
						moved = moved || len(db.coldObjects()) > 0
					case 3:
						db.mustRun("ADMIN COMPACT TABLE cold")
					case 4:
						db.restart()
					}
					db.onEachNode(func() { db.expectSameRows("cold", "hot") })
				}
				db.awaitCold("cold")
				if db.awaitOneCopy(); !moved {
					db.t.Error("nothing was moved")
				}
				db.onEachNode(func() { db.expectSameRows("cold", "hot") })
				db.expectEqualReplicas("cold")
				db.mustRun("DROP TABLE cold FORCE")
				db.await("the bucket is empty", func() bool { return len(db.coldObjects()) == 0 })
			})
		})
	}
}

// Rows are deleted while one replica uploads them, or while another fetches the stubs of what was uploaded.
func TestDeletesMeetRowsAsTheyCool(t *testing.T) {
	for _, method := range []string{http.MethodPut, http.MethodGet} {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			db := openRemoteDB(t, s3test.Start(t), 3, storage.TinyTuning())
			for _, model := range []string{"duplicate", "aggregate", "sequenced"} {
				onBoth := func(text string) {
					db.mustRun(strings.ReplaceAll(text, "$t", "cold") + ";" + strings.ReplaceAll(text, "$t", "hot"))
				}
				onBoth("DROP TABLE IF EXISTS $t FORCE; CREATE TABLE $t " + keyModels[model] + noPolicy +
					`; INSERT INTO $t SELECT number, 5, 1 FROM numbers("number" = "60"); INSERT INTO $t SELECT 3 * number, 5, 2 FROM numbers("number" = "20")`)
				reached, release := db.holdAt(method, ".cold", 1)
				db.mustRun(`ALTER TABLE cold SET ("storage_policy" = "now")`)
				<-reached
				changed := make(chan struct{})
				go func() {
					defer close(changed)
					db.another().answer("DELETE FROM cold WHERE k % 4 = 1; INSERT INTO cold VALUES (2, 6, 9), (4, 4, 9)")
				}()
				select {
				case <-changed:
				case <-time.After(time.Second): // it may need the tablet that has already moved
				}
				release()
				<-changed
				db.mustRun("DELETE FROM hot WHERE k % 4 = 1; INSERT INTO hot VALUES (2, 6, 9), (4, 4, 9)")
				db.awaitCold("cold")
				db.awaitOneCopy()
				db.onEachNode(func() { db.expectSameRows("cold", "hot") })
				db.expectEqualReplicas("cold")
			}
		})
	}
}

func TestAViewOutlivesAnOutage(t *testing.T) {
	db := openRemoteDB(t, s3test.Start(t), 1, storage.Tuning{})
	db.mustRun("CREATE TABLE u " + keyModels["sequenced"] + `"storage_policy" = "now");
		CREATE MATERIALIZED VIEW totals AS SELECT s AS ss, sum(v) AS total FROM u GROUP BY s; INSERT INTO u SELECT number, 5, number FROM numbers("number" = "100")`)
	db.awaitCold("u")
	db.s3.Inject(func(*http.Request) s3test.Fault { return s3test.Deny })
	db.restart()
	const query = "SELECT s, sum(v) FROM u GROUP BY s ORDER BY s"
	db.mustRun("INSERT INTO u VALUES (50, 6, 1)")
	db.expectWords("SELECT count(*) FROM u WHERE k < 60", "60")
	db.expectFailure(query, remote.ErrUnavailable.Error())
	db.s3.Inject(nil)
	db.expectWords(query, "5|4900 6|1")
	if db.mustRun("ADMIN COMPACT TABLE u"); !db.reads("totals", query) {
		t.Error("the view is not used again")
	}
	db.expectWords(query, "5|4900 6|1")
}

func TestRowsCoolWhenTheyAreOldEnough(t *testing.T) {
	db := openRemoteDB(t, s3test.Start(t), 1, storage.Tuning{})
	db.mustRun(`CREATE STORAGE POLICY later PROPERTIES ("storage_resource" = "bucket", "cooldown_ttl" = "1d");
		CREATE STORAGE POLICY dated PROPERTIES ("storage_resource" = "bucket", "cooldown_datetime" = "2999-01-01 00:00:00");
		CREATE TABLE t (k INT, m MAP<STRING, INT>, text STRING, INDEX words (text) USING INVERTED PROPERTIES ("parser" = "english"))
		PARTITION BY LIST (k) (PARTITION a VALUES IN (1), PARTITION b VALUES IN (2), PARTITION c VALUES IN (3), PARTITION d VALUES IN (4))
		DISTRIBUTED BY HASH (k) BUCKETS 1;
		CREATE MATERIALIZED VIEW counts AS SELECT k AS kk, count(*) AS n FROM t GROUP BY k;
		INSERT INTO t SELECT 1 + number % 4, map('x', number), concat('word w', number) FROM numbers("number" = "40000");
		ALTER TABLE t MODIFY PARTITION a SET ("storage_policy" = "later"); ALTER TABLE t MODIFY PARTITION b SET ("storage_policy" = "dated");
		ALTER TABLE t MODIFY PARTITION c SET ("storage_policy" = "now")`)
	isCold := func(partition string) bool {
		return db.mustRun("SHOW TABLETS FROM t PARTITION ("+partition+") WHERE LocalDataSize = 0 AND RemoteDataSize > 0") != ""
	}
	db.await("c is cold", func() bool { return isCold("c") })
	if isCold("a") || isCold("b") || isCold("d") {
		t.Error("rows have cooled before their time")
	}
	db.mustRun(`ALTER STORAGE POLICY later PROPERTIES ("cooldown_ttl" = "1"); ALTER STORAGE POLICY dated PROPERTIES ("cooldown_datetime" = "2020-01-01 00:00:00")`)
	db.await("a and b are cold", func() bool { return isCold("a") && isCold("b") })
	check := func() {
		db.expectWords("SELECT sum(m['x']), count(*) FROM t", "799980000|40000")
		db.expectWords("SELECT k, m['x'] FROM t WHERE text MATCH_ANY 'w1001'", "2|1001")
		db.expectWords("SELECT count(*) FROM t WHERE k = 3 GROUP BY k", "10000")
	}
	db.restart()
	check()
	db.mustRun("DROP TABLE t; RECOVER TABLE t; ALTER TABLE t ADD COLUMN z INT KEY DEFAULT '1' AFTER k")
	db.awaitRewrites()
	db.await("the converted rows are cold", func() bool { return isCold("a") && isCold("b") && isCold("c") })
	db.awaitOneCopy()
	check()
}

func TestARecoveredPartitionKeepsItsResource(t *testing.T) {
	db := openRemoteDB(t, s3test.Start(t), 1, storage.Tuning{})
	db.mustRun(fmt.Sprintf(`CREATE RESOURCE other PROPERTIES ("type" = "s3", "s3.bucket" = %q, %s);
		CREATE STORAGE POLICY far PROPERTIES ("storage_resource" = "other", "cooldown_ttl" = "0");
		CREATE TABLE t (k INT, v INT) PARTITION BY LIST (k) (PARTITION a VALUES IN (1)) PROPERTIES ("storage_policy" = "now");
		INSERT INTO t VALUES (1, 7)`, db.s3.Bucket, db.s3.Properties()))
	db.awaitCold("t")
	db.mustRun(`ALTER TABLE t DROP PARTITION a; ALTER TABLE t SET ("storage_policy" = "far"); RECOVER PARTITION a FROM t`)
	db.expectFailure("DROP STORAGE POLICY now", "in use by table 't'")
	db.expectWords("SELECT * FROM t", "1|7")
}

func TestAWaitForTheBucketHoldsUpNoOtherQuery(t *testing.T) {
	db := openRemoteDB(t, s3test.Start(t), 1, storage.Tuning{})
	db.mustRun(`CREATE TABLE d (k INT, v INT) DISTRIBUTED BY HASH (k) BUCKETS 8 PROPERTIES ("storage_policy" = "now");
		INSERT INTO d SELECT number, number FROM numbers("number" = "400000")`)
	db.awaitCold("d")
	db.restart()
	reached, release := db.holdAt(http.MethodGet, ".cold", int64(db.engine.pool.Size()))
	var reading sync.WaitGroup
	for range db.engine.pool.Size() {
		reader := db.another()
		reading.Go(func() { reader.expectWords("SELECT sum(v % 2) FROM d", "200000") })
	}
	<-reached
	db.expectWords(`SELECT sum(number % 2) FROM numbers("number" = "4000000")`, "2000000")
	release()
	reading.Wait()
}

func TestAnOutageFailsOnlyWhatNeedsTheBucket(t *testing.T) {
	onOneAndThree(t, storage.Tuning{}, func(db remoteDB) {
		db.mustRun("CREATE TABLE u " + keyModels["sequenced"] + `"storage_policy" = "now"); CREATE TABLE d ` + keyModels["duplicate"] + `"storage_policy" = "now");
			INSERT INTO u SELECT number, 5, number FROM numbers("number" = "30000"); INSERT INTO d SELECT * FROM u`)
		db.awaitCold("u")
		db.awaitCold("d")
		db.awaitOneCopy()
		db.s3.Inject(func(*http.Request) s3test.Fault { return s3test.Deny })
		db.mustRun(`ALTER STORAGE POLICY now PROPERTIES ("cooldown_ttl" = "1d")`)
		db.restart()
		// Of these the first loses to a cold row, and the others replace theirs.
		db.mustRun(`INSERT INTO u VALUES (1, 4, -1), (2, 6, -2); INSERT INTO u SELECT 10000 + number, 7, 0 FROM numbers("number" = "5000");
			INSERT INTO d VALUES (50000, 1, 1)`)
		db.restart()
		db.onEachNode(func() {
			db.expectWords("SELECT count(*), sum(s) FROM u", "30000|160001")
			db.expectWords("SELECT v FROM u WHERE k = 2", "-2")
			db.expectWords("SELECT v FROM d WHERE k > 40000", "1")
			db.expectFailure("SELECT sum(v) FROM u", remote.ErrUnavailable.Error())
			db.expectFailure("DELETE FROM d WHERE v = 7", remote.ErrUnavailable.Error())
		})
		db.s3.Inject(nil)
		db.onEachNode(func() {
			db.expectWords("SELECT sum(v) FROM u WHERE k < 4", "2")
			db.expectWords("SELECT count(*) FROM d", "30001")
		})
		db.mustRun(`ALTER STORAGE POLICY now PROPERTIES ("cooldown_ttl" = "0")`)
		db.awaitCold("u")
		db.awaitCold("d")
		db.awaitOneCopy()
	})
}

// A DELETE reads cold rows again as it is applied. An outage between the two delays that, and no more.
func TestACommitWaitsOutAnOutage(t *testing.T) {
	db := openRemoteDB(t, s3test.Start(t), 1, storage.Tuning{})
	db.mustRun("CREATE TABLE d " + keyModels["duplicate"] + `"storage_policy" = "now"); INSERT INTO d SELECT number, 5, number FROM numbers("number" = "30000")`)
	db.awaitCold("d")
	db.mustRun(`ALTER STORAGE POLICY now PROPERTIES ("cooldown_ttl" = "1d"); INSERT INTO d VALUES (1, 5, -1), (1, 5, 50000), (1, 5, 60000)`)
	db.s3.Inject(func(*http.Request) s3test.Fault { return s3test.Deny })
	db.restart()
	db.mustRun("DELETE FROM d WHERE s = 5 AND v = 60000")
	// The query passes over the cold blocks, but they lie within the range of the values that it finds.
	db.expectFailure("DELETE FROM d WHERE s = 5 AND v IN (-1, 50000)", txn.ErrNotVisible.Error())
	db.restart()
	db.expectFailure("SELECT count(*) FROM d", remote.ErrUnavailable.Error())
	db.mustRun("INSERT INTO d VALUES (1, 5, -1)")
	db.s3.Inject(nil)
	db.await("the commit is applied", func() bool {
		_, err := db.run("SELECT count(*) FROM d")
		return err == nil
	})
	db.expectWords("SELECT count(*) FROM d", "30001")
}

func TestASilentBucketIsNotWaitedForTwice(t *testing.T) {
	db := openRemoteDB(t, s3test.Start(t), 1, storage.Tuning{})
	db.mustRun("CREATE TABLE d " + keyModels["duplicate"] + `"storage_policy" = "now"); INSERT INTO d SELECT number, 5, 1 + number FROM numbers("number" = "100")`)
	db.awaitCold("d")
	db.restart()
	const query = "SELECT sum(v % 2) FROM d"
	db.s3.Inject(func(*http.Request) s3test.Fault {
		time.Sleep(300 * time.Millisecond)
		return s3test.Deny
	})
	db.expectFailure(query, "AccessDenied")
	db.expectFailure(query, "does not answer")
	db.s3.Inject(nil)
	db.await("the bucket is read again", func() bool {
		_, err := db.run(query)
		return err == nil
	})
	db.expectWords(query, "50")
}

func TestACrashInAMoveLosesNothing(t *testing.T) {
	db := openRemoteDB(t, s3test.Start(t), 1, storage.TinyTuning())
	db.mustRun("CREATE TABLE hot " + keyModels["sequenced"] + noPolicy + "; CREATE TABLE cold " + keyModels["sequenced"] + `"storage_policy" = "now")`)
	random := rand.New(rand.NewPCG(3, 4))
	for round := range 8 {
		db.s3.Inject(func(*http.Request) s3test.Fault { return s3test.Deny })
		db.mustRun(fmt.Sprintf(`INSERT INTO hot SELECT number * %d, %[1]d, number FROM numbers("number" = "60"); INSERT INTO cold SELECT * FROM hot`, round+1))
		// The power goes at one of the uploads, and the bucket hears no more of that node.
		var mu sync.Mutex
		disk, left, crashed := db.config.FS.(*vfs.MemFS), 1+round, make(chan *vfs.MemFS, 1)
		db.s3.Inject(func(r *http.Request) s3test.Fault {
			mu.Lock()
			defer mu.Unlock()
			if left == 0 {
				return s3test.Deny
			}
			if r.Method == http.MethodPut {
				if left--; left == 0 {
					crashed <- disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: round % 2 * 50, RNG: random})
				}
			}
			return s3test.None
		})
		db.crash(<-crashed)
		db.s3.Inject(nil)
		db.expectSameRows("cold", "hot")
	}
	db.awaitCold("cold")
	db.awaitOneCopy()
	db.expectSameRows("cold", "hot")
}

func TestAnOldCopyOfTheFolderSparesTheBucket(t *testing.T) {
	db := openRemoteDB(t, s3test.Start(t), 1, storage.Tuning{})
	db.mustRun("CREATE TABLE t " + keyModels["duplicate"] + `"storage_policy" = "now"); INSERT INTO t VALUES (1, 1, 1)`)
	db.awaitCold("t")
	original := db.config.FS.(*vfs.MemFS)
	db.close()
	copied := original.CrashClone(vfs.CrashCloneCfg{})
	db.open()
	db.mustRun("INSERT INTO t VALUES (2, 2, 2)")
	db.awaitCold("t")
	db.awaitOneCopy()
	stored, claim := db.coldObjects(), db.engine.node.Catalog().Remote.Resources["bucket"].Folder+"claim"

	db.crash(copied)
	var requests atomic.Int32
	db.s3.Inject(func(*http.Request) s3test.Fault {
		requests.Add(1)
		return s3test.None
	})
	db.mustRun("TRUNCATE TABLE t; INSERT INTO t VALUES (3, 3, 3)")
	db.await("the copy has come to the bucket many times", func() bool { return requests.Load() > 12 })
	unclaimed := copied.CrashClone(vfs.CrashCloneCfg{})
	db.mustRun("DROP TABLE t FORCE; DROP STORAGE POLICY now")
	db.expectFailure("DROP RESOURCE bucket", "another copy of this data folder")
	if left := db.coldObjects(); !slices.Equal(left, stored) {
		t.Fatalf("the bucket had %q, and has %q", stored, left)
	}
	db.crash(original)
	db.expectWords("SELECT sum(v) FROM t", "3")

	db.crash(unclaimed)
	if err := db.s3.Store.Delete(t.Context(), claim); err != nil {
		t.Fatal(err)
	}
	db.awaitCold("t")
	db.awaitOneCopy()
}

func TestReplicasThatWereAwayShareTheColdCopy(t *testing.T) {
	db := openRemoteDB(t, s3test.Start(t), 3, storage.Tuning{})
	db.mustRun("CREATE TABLE t " + keyModels["sequenced"] + noPolicy + `; INSERT INTO t SELECT number, 5, 1 FROM numbers("number" = "30000")`)
	away := (db.cluster.master() + 1) % 3
	db.moveTo(db.cluster.master())
	for round, meanwhile := range []string{`ALTER TABLE t SET ("storage_policy" = "now")`, `INSERT INTO t SELECT number, 6, 2 FROM numbers("number" = "20000")`} {
		db.cluster.stop(away)
		db.mustRun(meanwhile)
		db.awaitCold("t")
		db.cluster.start(away)
		db.awaitOneCopy()
		db.onEachNode(func() { db.expectWords("SELECT sum(v) FROM t", fmt.Sprint(30000+20000*round)) })
		db.moveTo(db.cluster.master())
	}
}

func TestColdReadsAreSparingAndChecked(t *testing.T) {
	db := openRemoteDB(t, s3test.Start(t), 1, storage.Tuning{})
	const limit = 1 << 20
	db.mustRun(fmt.Sprintf(`ADMIN SET FRONTEND CONFIG ("cold_cache_bytes" = "%d");
		CREATE TABLE t (k INT, a STRING, b STRING) DUPLICATE KEY (k) DISTRIBUTED BY HASH (k) BUCKETS 1 PROPERTIES ("storage_policy" = "now");
		INSERT INTO t SELECT number, md5(number), md5(-number) FROM numbers("number" = "150000")`, limit))
	db.awaitCold("t")
	db.awaitOneCopy()
	db.restart()
	key := db.coldObjects()[0]
	object, err := filestore.ReadFile(t.Context(), db.s3.Store, key)
	if err != nil {
		t.Fatal(err)
	}
	before := db.s3.Downloaded.Load()
	db.expectWords("SELECT a = md5(k) FROM t WHERE k = 77777", "1")
	if fetched := db.s3.Downloaded.Load() - before; fetched == 0 || fetched > int64(len(object))/10 {
		t.Errorf("one row took %d of %d bytes", fetched, len(object))
	}
	const all = "SELECT count(*) FROM t WHERE a = md5(k) AND b = md5(-k)"
	db.expectWords(all, "150000")
	var cached int64
	names, _ := db.config.FS.List("data/cache")
	for _, name := range names {
		info, _ := db.config.FS.Stat("data/cache/" + name)
		cached += info.Size()
	}
	if cached == 0 || cached > limit {
		t.Errorf("the cache has %d bytes", cached)
	}

	put := func() {
		object[len(object)/2] ^= 1
		if err := filestore.Put(t.Context(), db.s3.Store, key, strings.NewReader(string(object))); err != nil {
			t.Fatal(err)
		}
	}
	put()
	db.restart()
	db.expectFailure(all, "is damaged")
	put()
	db.expectWords(all, "150000")
}

func TestRemoteDefinitions(t *testing.T) {
	db := openRemoteDB(t, s3test.Start(t), 1, storage.Tuning{})
	access := db.s3.Properties()
	resource := func(name, bucket string) string {
		return fmt.Sprintf(`CREATE RESOURCE %s PROPERTIES ("type" = "s3", "s3.bucket" = %q, %s)`, name, bucket, access)
	}
	db.mustRun(resource("other", db.s3.Bucket) + `; CREATE STORAGE POLICY far PROPERTIES ("storage_resource" = "other", "cooldown_ttl" = "2h");
		CREATE STORAGE POLICY IF NOT EXISTS far PROPERTIES ("storage_resource" = "bucket", "cooldown_ttl" = "1"); DROP RESOURCE IF EXISTS none;
		CREATE TABLE t (k INT) PROPERTIES ("storage_policy" = "now"); CREATE TABLE binned (k INT) PROPERTIES ("storage_policy" = "far"); DROP TABLE binned;
		ALTER RESOURCE bucket PROPERTIES ("s3.region" = "us-east-1")`)
	for statement, want := range map[string]string{
		resource("other", db.s3.Bucket):                                                       "already exists",
		resource("lost", "no-such-bucket"):                                                    "fails the test of its connection",
		`CREATE RESOURCE r PROPERTIES ("type" = "hdfs", ` + access + ")":                      "'type' = 's3'",
		`CREATE RESOURCE r PROPERTIES ("type" = "s3", ` + access + ")":                        "s3.bucket is required",
		`ALTER RESOURCE bucket PROPERTIES ("s3.root.path" = "moved")`:                         "cannot be changed",
		`ALTER RESOURCE bucket PROPERTIES ("s3.endpoint" = "http://127.0.0.1:1")`:             "cannot be changed",
		`ALTER RESOURCE bucket PROPERTIES ("colour" = "red")`:                                 "unknown resource property 'colour'",
		`DROP RESOURCE bucket`:                                                                "in use by storage policy 'now'",
		`DROP STORAGE POLICY now`:                                                             "in use by table 't'",
		`DROP STORAGE POLICY far`:                                                             "in use by table 'binned' in the recycle bin",
		`CREATE STORAGE POLICY p PROPERTIES ("storage_resource" = "x", "cooldown_ttl" = "1")`: "there is no resource 'x'",
		`CREATE STORAGE POLICY p PROPERTIES ("storage_resource" = "bucket")`:                  "either 'cooldown_ttl' or",
		`ALTER STORAGE POLICY now PROPERTIES ("cooldown_ttl" = "-1d")`:                        "expected a whole number",
		`ALTER STORAGE POLICY now PROPERTIES ("storage_resource" = "other")`:                  "cannot be changed",
		`CREATE TABLE u (k INT) PROPERTIES ("storage_policy" = "x")`:                          "there is no storage policy 'x'",
		`ALTER TABLE t SET ("storage_policy" = "")`:                                           "cannot be unset",
		`ALTER TABLE t SET ("storage_policy" = "far")`:                                        "cannot take a policy of resource 'other'",
		`CREATE REPOSITORY r WITH LOCAL ON LOCATION "../out"`:                                 "access is refused",
		`CREATE REPOSITORY r WITH S3 ON LOCATION "bucket" PROPERTIES (` + access + ")":        "s3://bucket/path",
		`CREATE REPOSITORY r WITH HDFS ON LOCATION "hdfs://x"`:                                "not supported",
		`SHOW SNAPSHOT ON none`:                                                               "there is no repository 'none'",
	} {
		db.expectFailure(statement, want)
	}
	db.restart()
	db.expectWords("SHOW STORAGE POLICY", "far|STORAGE|other|NULL|7200 now|STORAGE|bucket|NULL|0")
	db.mustRun(resource("third", db.s3.Bucket) + "; DROP RESOURCE third")
	shown := db.mustRun("SHOW RESOURCES") + db.mustRun("SHOW REPOSITORIES") + db.mustRun("SELECT * FROM information_schema.recent_queries")
	if !strings.Contains(shown, db.s3.Config.Endpoint) || strings.Contains(shown, db.s3.Config.SecretKey) || strings.Contains(shown, db.s3.Config.AccessKey) {
		t.Errorf("the listings are\n%s", shown)
	}
}
