package engine

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/storage"
)

// await returns once a query gives the rows, in any order.
func (db *testDB) await(query, want string) {
	db.t.Helper()
	got := ""
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if sink, err := db.run(query); err != nil {
			got = err.Error()
		} else if got = sink.table([]string{"sorted"}); got == want {
			return
		}
	}
	db.t.Fatalf("%s:\n got %s\nwant %s", query, got, want)
}

// tally counts the values in one column of a result, as in "2×a 1×b".
func (db *testDB) tally(column int, query string) string {
	db.t.Helper()
	counts := map[string]int{}
	for row := range strings.Lines(db.rowsOf("%s", query)) {
		counts[strings.Split(strings.TrimSpace(row), "|")[column]]++
	}
	var parts []string
	for _, value := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d×%s", counts[value], value))
	}
	return strings.Join(parts, " ")
}

// awaitReplicas returns once a table's replicas are well and equal, and each back end has so many.
func (db *testDB) awaitReplicas(table, want string) {
	db.t.Helper()
	status := "SHOW REPLICA STATUS FROM " + table
	for deadline := time.Now().Add(time.Minute); db.tally(2, status+" WHERE Status = 'OK'") != want || db.tally(2, status) != want; {
		if time.Sleep(10 * time.Millisecond); time.Now().After(deadline) {
			db.t.Fatalf("the replicas are not %s:\n%s", want, db.rowsOf("%s", status))
		}
	}
	db.expect("SHOW REPLICA CHECKSUMS FROM "+table+" WHERE Status != 'OK'", "")
}

func replicated(name string, replicas int) string {
	return fmt.Sprintf(`CREATE TABLE %s (k INT, s INT, word VARCHAR(20), INDEX i (word) USING INVERTED) UNIQUE KEY (k) DISTRIBUTED BY HASH (k) BUCKETS 4
		PROPERTIES ("replication_num" = "%d", "function_column.sequence_col" = "s")`, name, replicas)
}

// churn writes the same to a cluster and to a lone node, until the returned function has compared them.
func churn(db *testDB, tables ...string) (finish func()) {
	model, client := openTestDB(db.t, storage.Tuning{}), &testDB{t: db.t, engine: db.engine, sessions: map[string]*Session{}}
	client.connect("default")
	for _, table := range tables {
		model.rowsOf("%s", replicated(table, 1))
	}
	random := rand.New(rand.NewPCG(7, 7))
	write := func() {
		rows := make([]string, 1+random.IntN(8))
		for i := range rows {
			rows[i] = fmt.Sprintf("(%d, %d, 'w%d', %d)", random.IntN(200), random.IntN(1000), random.IntN(5), random.IntN(4)/3)
		}
		statement := fmt.Sprintf("INSERT INTO %s (k, s, word, __DORIS_DELETE_SIGN__) VALUES %s", pickOne(random, tables), strings.Join(rows, ", "))
		for _, target := range []*testDB{client, model} {
			if _, err := target.run(statement); err != nil {
				db.t.Errorf("%s: %v", statement, err)
			}
		}
	}
	for range 60 {
		write()
	}
	var done atomic.Bool
	var writing sync.WaitGroup
	writing.Go(func() {
		for ; !done.Load() && !db.t.Failed(); time.Sleep(2 * time.Millisecond) {
			write()
			if _, err := client.run("SELECT count(*) FROM " + tables[0]); err != nil {
				db.t.Errorf("a query failed: %v", err)
			}
		}
	})
	stop := sync.OnceFunc(func() {
		done.Store(true)
		writing.Wait()
	})
	db.t.Cleanup(stop)
	return func() {
		db.t.Helper()
		stop()
		for range 60 { // of which many lose to remembered deletes
			write()
		}
		client.session.Detach()
		for _, table := range tables {
			for _, form := range []string{"SELECT * FROM %s", "SELECT k FROM %s WHERE word = 'w1'", "SELECT word, sum(s) FROM %s GROUP BY word"} {
				if got, want := db.rowsOf(form, table), model.rowsOf(form, table); got != want {
					db.t.Errorf(form+"\n%s", table, mismatch(got, want))
				}
			}
		}
	}
}

func TestLaggingAndWipedReplicasComeBack(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, 3, busyTuning())
	db := c.open()
	db.rowsOf("%s", replicated("t", 3))
	finish := churn(db, "t")
	c.stop(2)
	db.await("SHOW REPLICA STATUS FROM t WHERE BackendId = 3 AND LastFailedVersion = -1", "")
	c.start(2)
	db.awaitReplicas("t", "4×1 4×2 4×3")
	c.stop(1)
	c.wipe(1)
	c.start(1)
	db.awaitReplicas("t", "4×1 4×3 4×4")
	finish()
	db.restart()
	db.awaitReplicas("t", "4×1 4×3 4×4")
}

func TestReplicasFollowBackEnds(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, 1, busyTuning())
	db := c.open()
	for _, table := range []string{"a", "b"} {
		db.rowsOf(`%s; ALTER TABLE %s SET ("colocate_with" = "g")`, replicated(table, 1), table)
	}
	db.rowsOf("CREATE MATERIALIZED VIEW totals AS SELECT word AS w, sum(s) AS total FROM a GROUP BY word")
	finish := churn(db, "a", "b")
	c.start(c.add())
	db.awaitReplicas("a", "2×1 2×2")
	db.awaitReplicas("b", "2×1 2×2")
	db.rowsOf(`ALTER SYSTEM DECOMMISSION BACKEND "1"`)
	db.await("SELECT BackendId FROM backends()", "2")
	db.awaitReplicas("a", "4×2")
	finish()
	db.await("SHOW PROC '/colocation_group' WHERE IsStable = 'false'", "")
	db.moveTo(1)
	if plan := db.rowsOf("EXPLAIN SELECT word, sum(s) FROM a GROUP BY word"); !strings.Contains(plan, "totals") {
		t.Errorf("the copies have no view:\n%s", plan)
	}
}

func TestReplicaCountsAndTags(t *testing.T) {
	t.Parallel()
	db := openTestCluster(t, 3)
	db.rowsOf(`CREATE TABLE t (k INT) PARTITION BY RANGE (k) (PARTITION p VALUES LESS THAN (10), PARTITION q VALUES LESS THAN (20))
		DISTRIBUTED BY HASH (k) BUCKETS 3 PROPERTIES ("replication_num" = "1"); INSERT INTO t VALUES (1), (2), (3), (11), (12), (13)`)
	db.rowsOf(`ALTER TABLE t MODIFY PARTITION p SET ("replication_num" = "3")`)
	db.awaitReplicas("t PARTITION (p)", "3×1 3×2 3×3")
	db.expect(`SELECT PartitionName, ReplicationNum FROM partitions("database" = "test", "table" = "t")`, "p|3\nq|1")
	db.expectFailure(`ALTER TABLE t MODIFY PARTITION p SET ("replication_num" = "4")`, "4 replicas need as many back ends")
	db.rowsOf(`ALTER SYSTEM MODIFY BACKEND "3" SET ("tag.location" = "far")`)
	db.rowsOf(`ALTER TABLE t MODIFY PARTITION (p, q) SET ("replication_allocation" = "tag.location.far: 1")`)
	db.awaitReplicas("t", "6×3")
	db.expect("SELECT count(*), sum(k) FROM t", "6|42")
	if got := db.tally(10, "SHOW TABLETS FROM t WHERE RowCount > 0"); got == "" {
		t.Error("a node without replicas knows of no rows")
	}
}

func TestLostBackEndIsReplaced(t *testing.T) {
	t.Parallel()
	db := openTestCluster(t, 4)
	db.rowsOf("%s; %s; %s", replicated("t", 3), replicated("u", 3), replicated("pair", 2))
	db.rowsOf("INSERT INTO t VALUES (1, 1, 'a'), (2, 1, 'b'), (3, 1, 'c'), (4, 1, 'd'), (5, 1, 'e')")
	db.rowsOf("INSERT INTO u SELECT * FROM t; INSERT INTO pair SELECT * FROM t")
	db.cluster.stop(3)
	db.await("SHOW TABLETS FROM pair WHERE BackendId = 4", "") // it could take no writes, so it does not wait
	db.rowsOf("ADMIN REPAIR TABLE t")
	db.awaitReplicas("t", "4×1 4×2 4×3")
	if got := db.tally(12, "SHOW REPLICA STATUS FROM u WHERE BackendId = 4"); got != "3×DEAD" {
		t.Errorf("before the delay is over, the replicas are %s", got)
	}
	db.rowsOf(`ADMIN SET FRONTEND CONFIG ("tablet_repair_delay_factor_second" = "1")`)
	db.awaitReplicas("u", "4×1 4×2 4×3")
	db.rowsOf("INSERT INTO pair SELECT k + 10, s, word FROM u")
	db.expect("SELECT count(*) FROM pair", "10")
}

// damageSegments changes a byte in each file of rows that a node has.
func damageSegments(t *testing.T, fs vfs.FS) {
	names, err := fs.List("data/segments")
	if err != nil || len(names) == 0 {
		t.Fatalf("found no files: %v", err)
	}
	for _, name := range names {
		file, err := fs.OpenReadWrite("data/segments/"+name, vfs.WriteCategoryUnspecified)
		if err != nil {
			t.Fatal(err)
		}
		first := make([]byte, 1)
		_, readErr := file.ReadAt(first, 0)
		_, err = file.WriteAt([]byte{^first[0]}, 0)
		if err = errors.Join(err, readErr, file.Close()); err != nil {
			t.Fatal(err)
		}
	}
}

func TestDamagedReplicaIsMended(t *testing.T) {
	t.Parallel()
	db := openTestCluster(t, 3)
	db.rowsOf(`CREATE TABLE t (k BIGINT, v BIGINT) DISTRIBUTED BY HASH (k) BUCKETS 2; INSERT INTO t SELECT number, number * 3 FROM numbers("number" = "1000")`)
	db.rowsOf("ADMIN COMPACT TABLE t")
	for _, find := range []func(){
		func() {
			if got := db.tally(1, "SHOW REPLICA CHECKSUMS FROM t WHERE Status = 'UNREADABLE'"); got != "2×2" {
				t.Errorf("the damage was found on %s", got)
			}
		},
		func() { // with nothing in its cache, a query comes upon it
			db.cluster.stop(1)
			db.cluster.start(1)
			db.moveTo(1)
			db.expect("SELECT count(*), sum(k + v) FROM t WHERE k + v >= 0", "1000|1998000")
		},
	} {
		damageSegments(t, db.cluster.nodes[1].config.FS)
		find()
		db.await("SHOW REPLICA CHECKSUMS FROM t WHERE Status != 'OK'", "")
		db.awaitReplicas("t", "2×1 2×2 2×3")
	}
}

// A node that returns after the log was cut is sent a snapshot, and never sees the entries that committed its rows.
func TestOnlyReplicaOutlivesCutLog(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, 3, storage.Tuning{})
	c.adjust = func(_ int, config *Config) { config.Cluster.SnapshotEntries = 16 }
	db := c.open()
	db.rowsOf(`CREATE TABLE t (k INT) DISTRIBUTED BY HASH (k) BUCKETS 3 PROPERTIES ("replication_num" = "1")`)
	total := 0
	for _, restarts := range []bool{true, false} {
		for range 5 {
			db.rowsOf(`INSERT INTO t SELECT number FROM numbers("number" = "20")`)
			total += 20
		}
		if restarts {
			c.stop(2)
		} else {
			c.network.Cut(c.nodes[2].host)
		}
		for range 60 {
			db.rowsOf("SET GLOBAL query_timeout = 100")
		}
		if err := errors.Join(c.log(0).Cut(), c.log(1).Cut()); err != nil {
			t.Fatal(err)
		}
		if c.network.Heal(c.nodes[2].host); restarts {
			db.restart() // of all, since the master may still have entries on their way
		}
		db.await("SELECT count(*) FROM t WHERE k + 1 > 0", fmt.Sprint(total))
		db.awaitReplicas("t", "1×1 1×2 1×3")
	}
}

// Tablets move while a DELETE in an open transaction keeps a fence on them, and stay while a load is pre-committed.
func TestMovesKeepOpenWrites(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, 1, storage.TinyTuning())
	db := c.open()
	for _, table := range []string{"t", "erased"} {
		db.rowsOf("CREATE TABLE %s (k INT, v INT) DUPLICATE KEY (k) DISTRIBUTED BY HASH (k) BUCKETS 4", table)
		db.rowsOf(`INSERT INTO %s SELECT number, number %% 2 FROM numbers("number" = "40")`, table)
	}
	db.precommit("waits", "100,1\n101,1\n102,1\n103,1\n104,1\n105,1\n106,1\n107,1\n")
	db.rowsOf("BEGIN; DELETE FROM erased WHERE v = 1")
	db.connect("other")
	db.rowsOf(`INSERT INTO erased SELECT number, 1 FROM numbers("number" = "10")`)
	c.start(c.add())
	db.rowsOf(`ALTER SYSTEM DECOMMISSION BACKEND "1"`)
	db.awaitReplicas("erased", "4×2")
	db.rowsOf("ADMIN COMPACT TABLE erased")
	db.expect("SELECT BackendId FROM backends() WHERE SystemDecommissioned", "1")
	db.connect("default")
	db.rowsOf("COMMIT")
	db.commitLoads("waits")
	db.await("SELECT BackendId FROM backends()", "2")
	db.expect("SELECT (SELECT count(*) FROM t), count(*), sum(v) FROM erased", "48|30|10")
}

func TestLostTabletFailsItsQueries(t *testing.T) {
	t.Parallel()
	db := openTestCluster(t, 3)
	db.rowsOf(`CREATE TABLE t (k INT) DISTRIBUTED BY HASH (k) BUCKETS 3 PROPERTIES ("replication_num" = "1");
		INSERT INTO t SELECT number FROM numbers("number" = "20")`)
	db.cluster.stop(2)
	db.cluster.wipe(2)
	db.cluster.start(2)
	if got := db.tally(12, "SHOW REPLICA STATUS FROM t"); got != "1×MISSING 2×OK" {
		t.Errorf("the replicas are %s", got)
	}
	db.expectFailure("SELECT count(*) FROM t", "replica")
	db.expectFailure(`INSERT INTO t SELECT number FROM numbers("number" = "20")`, "replica")
	db.rowsOf("DROP TABLE t FORCE")
}
