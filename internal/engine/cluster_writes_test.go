package engine

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/consensus"
	"tidemark/internal/storage"
)

// openSplitCluster has a front end without replicas, and then some back ends.
func openSplitCluster(t *testing.T, backends int, tuning storage.Tuning) *testDB {
	c := newTestCluster(t, 1+backends, tuning)
	c.adjust = func(at int, config *Config) {
		if config.Cluster.Role = consensus.Backend; at == 0 {
			config.Cluster.Role = consensus.Frontend
		}
	}
	return c.open()
}

func (db *testDB) expectRefusal(statement, want string) {
	db.t.Helper()
	_, err := db.run(statement)
	if fault := errorMismatch(err, want); fault != "" {
		db.t.Errorf("%s: %s", statement, fault)
	}
}

func (db *testDB) awaitNothingWaits() {
	db.t.Helper()
	for deadline := time.Now().Add(time.Minute); db.cluster.checkNothingWaits() != nil; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			db.t.Fatal(db.cluster.checkNothingWaits())
		}
	}
}

func TestWritesNeedAQuorumOfReplicas(t *testing.T) {
	t.Parallel()
	db := openSplitCluster(t, 3, storage.Tuning{})
	db.mustRun(`CREATE TABLE t (k INT PRIMARY KEY, v INT);
		CREATE TABLE lax (k INT PRIMARY KEY, v INT) PROPERTIES ('min_load_replica_num' = '1');
		INSERT INTO t VALUES (1, 1); INSERT INTO lax VALUES (1, 1)`)
	db.cluster.stop(1)
	db.mustRun("UPDATE t SET v = v + 1 WHERE k = 1")
	db.cluster.stop(2)
	db.expectRefusal("INSERT INTO t WITH LABEL late VALUES (2, 2)", "too few replicas can take the write: tablet .* needs 2 .* has 1")
	db.mustRun("INSERT INTO lax VALUES (1, 5) ON DUPLICATE KEY UPDATE v = v + VALUES(v)")
	db.awaitNothingWaits()

	db.cluster.startAll()
	db.expectWords("SELECT * FROM t UNION ALL SELECT * FROM lax ORDER BY v", "1|2 1|6")
	db.mustRun("INSERT INTO t WITH LABEL late VALUES (2, 2)")
}

// A lock keeps the write waiting between its shipment and its commit.
func TestShippedRowsOutlastARestartOfTheirReplica(t *testing.T) {
	t.Parallel()
	db := openSplitCluster(t, 1, storage.TinyTuning())
	db.mustRun("CREATE TABLE t (k INT PRIMARY KEY)")
	database := db.engine.node.Catalog().Databases["test"]
	locker, err := db.engine.node.Begin(database, "")
	if err == nil {
		_, err = locker.LockTable(t.Context(), database.Tables["t"])
	}
	if err != nil {
		t.Fatal(err)
	}
	// It logs its label, its refused commit, and its place in line.
	written, inLine := make(chan error, 1), db.cluster.log(0).Applied()+3
	go func() {
		_, err := db.run("INSERT INTO t WITH LABEL waits SELECT number FROM numbers('number' = '500')")
		written <- err
	}()
	for len(written) == 0 && (db.cluster.checkNothingWaits() == nil || db.cluster.log(0).Applied() < inLine) {
		time.Sleep(time.Millisecond)
	}
	db.cluster.stop(1)
	db.cluster.start(1)
	locker.Abort()
	if err := <-written; err != nil {
		t.Fatal(err)
	}
	db.expectRows("SELECT count(*) FROM t", "500")
}

func TestTwoPhaseCommitAcrossNodesAndRestarts(t *testing.T) {
	t.Parallel()
	db := newTestCluster(t, 3, storage.TinyTuning()).open()
	db.mustRun(`CREATE TABLE t (k INT NOT NULL, a INT, b INT) UNIQUE KEY (k) AUTO PARTITION BY LIST (k) () DISTRIBUTED BY HASH (k) BUCKETS 2
		PROPERTIES ('replication_num' = '2'); INSERT INTO t VALUES (1, 1, 1)`)
	db.moveTo(1)
	db.precommit("whole", strings.Repeat("2,2,2\n3,3,3\n", 50))
	db.precommit("partial", "1,10\n", "partial_columns: true", "columns: k, a")
	db.precommit("undone", "4,4,4\n")
	db.mustRun("UPDATE t SET b = 7")
	db.restart()

	db.moveTo(2)
	db.expectRefusal("INSERT INTO t WITH LABEL whole VALUES (9, 9, 9)", "PRECOMMITTED")
	db.expectWords("SELECT * FROM t", "1|1|7")
	db.commitLoads("whole", "partial")
	db.moveTo(0)
	if err := db.endLoad("undone", false); err != nil {
		t.Error(err)
	}
	if fault := errorMismatch(db.endLoad("whole", true), "is already visible"); fault != "" {
		t.Error(fault)
	}
	db.expectWords("SELECT * FROM t ORDER BY k", "1|10|7 2|2|2 3|3|3")
	db.awaitNothingWaits()
}

func TestAFrontEndWithoutReplicasRedoesAnUpdateOfAnAlteredTable(t *testing.T) {
	t.Parallel()
	db := openSplitCluster(t, 2, storage.Tuning{})
	db.mustRun(`CREATE TABLE t (k INT, v INT) UNIQUE KEY (k) DISTRIBUTED BY HASH (k) BUCKETS 2 PROPERTIES ("replication_num" = "1");
		INSERT INTO t VALUES (1, 10), (2, 20), (3, 30); BEGIN; UPDATE t SET v = v + 1 WHERE v < 25`)
	db.connect("other")
	db.mustRun("ALTER TABLE t ADD COLUMN w INT DEFAULT '7' AFTER k; UPDATE t SET v = 5, w = 8 WHERE k = 2")
	db.connect("default")
	db.mustRun("COMMIT")
	db.expectRows("SELECT * FROM t ORDER BY k", "1|7|11\n2|8|6\n3|7|30")
}

func TestAFrontEndWithoutReplicasListsAnInvalidView(t *testing.T) {
	t.Parallel()
	db := openSplitCluster(t, 1, storage.Tuning{})
	db.mustRun(`CREATE TABLE t (k INT, v BIGINT) UNIQUE KEY (k) DISTRIBUTED BY HASH (k) BUCKETS 2;
		CREATE MATERIALIZED VIEW cubes AS SELECT max(CAST(v AS LARGEINT) * v * v) AS top FROM t; INSERT INTO t VALUES (1, 9000000000000000000)`)
	db.expectRows("SELECT count(*) FROM t", "1")
	if listed := db.mustRun("SHOW ALTER TABLE MATERIALIZED VIEW WHERE Msg LIKE '%range%'"); !strings.Contains(listed, "|INVALID|") {
		t.Errorf("listed %q", listed)
	}
}

// No disk that took the loads is left when they are committed.
func TestPrecommittedRowsAreRepaired(t *testing.T) {
	t.Parallel()
	db := openSplitCluster(t, 2, storage.TinyTuning())
	c := db.cluster
	db.mustRun("CREATE TABLE t (k INT, a INT, b INT) UNIQUE KEY (k) DISTRIBUTED BY HASH (k) BUCKETS 2; INSERT INTO t VALUES (1, 1, 1)")
	var rows strings.Builder
	for k := range 2000 {
		fmt.Fprintf(&rows, "%d,2,3\n", 2+k)
	}
	db.precommit("whole", rows.String())
	db.precommit("partial", "1,10\n", "partial_columns: true", "columns: k, a")
	for at, replicas := range []string{"2×3 2×4", "2×4 2×5"} {
		c.stop(1 + at)
		c.wipe(1 + at)
		c.start(1 + at)
		db.awaitReplicas("t", replicas)
		for deadline := time.Now().Add(time.Minute); db.engine.node.HoldsParked(catalog.NodeID(2 + at)); time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("the rows were not parked again")
			}
		}
	}
	db.restart()
	db.commitLoads("whole", "partial")
	db.expectRows("SELECT count(*), sum(a), sum(b) FROM t", "2001|4010|6001")
	db.awaitNothingWaits()
}

func TestALoneNodesLoadIsCommittedInItsCluster(t *testing.T) {
	t.Parallel()
	lone := openTestDB(t, storage.Tuning{})
	lone.mustRun("CREATE TABLE t (k INT NOT NULL, v INT) AUTO PARTITION BY LIST (k) (); INSERT INTO t WITH LABEL first VALUES (1, 1)")
	lone.precommit("second", "2,2\n")
	lone.close()
	c := newTestCluster(t, 2, storage.Tuning{})
	c.nodes[0].config = lone.config
	db := c.open()
	db.moveTo(1)
	db.expectRefusal("INSERT INTO t WITH LABEL first VALUES (1, 1)", "VISIBLE")
	db.commitLoads("second")
	db.expectWords("SELECT * FROM t ORDER BY k", "1|1 2|2")
	db.awaitNothingWaits()
}

func TestOneOfRivalsGetsALabel(t *testing.T) {
	t.Parallel()
	const labels = 20
	db := openTestCluster(t, 3)
	db.mustRun("CREATE TABLE t (label INT)")
	var rivals sync.WaitGroup
	for rival := range 6 {
		db.moveTo(rival % 3)
		other := db.startSession(uint32(rival + 1))
		rivals.Go(func() {
			for attempt := range 3 * labels {
				if _, err := other.run(fmt.Sprintf("INSERT INTO t WITH LABEL l%[1]d VALUES (%[1]d)", attempt/3)); err != nil &&
					!strings.Contains(err.Error(), "has already been used") {
					t.Error(err)
				}
			}
		})
	}
	rivals.Wait()
	db.expectRows("SELECT count(*), count(DISTINCT label) FROM t", fmt.Sprintf("%[1]d|%[1]d", labels))
}

// Each row changes its bucket, and so most change their nodes, while others are being replaced.
func TestRewritesMoveRowsBetweenNodes(t *testing.T) {
	t.Parallel()
	db := openSplitCluster(t, 3, busyTuning())
	for _, copies := range []int{1, 2} {
		db.mustRun(fmt.Sprintf(`CREATE TABLE t (k INT, v INT) UNIQUE KEY (k) PROPERTIES ('replication_num' = '%d');
			INSERT INTO t SELECT number, 0 FROM numbers('number' = '500')`, copies))
		current := db.engine.node.Catalog()
		if common := current.Placement.Common(current.Databases["test"].Tables["t"].AllTablets()); len(common) == copies {
			t.Fatalf("every bucket is on the nodes %v", common)
		}
		holder := db.startSession(1)
		holder.mustRun("BEGIN; DELETE FROM t WHERE k = 499")
		db.mustRun("ALTER TABLE t MODIFY COLUMN k VARCHAR(11) KEY; UPDATE t SET v = 1 WHERE k < 100")
		holder.mustRun("COMMIT")
		holder.session.Detach()
		db.settle()
		db.expectRows("SELECT count(*), max(k), sum(v) FROM t", "499|99|100")
		db.mustRun("INSERT INTO t SELECT number, 0 FROM numbers('number' = '500') ON DUPLICATE KEY UPDATE v = v + 1")
		db.restart()
		db.expectRows("SELECT count(*), sum(v) FROM t", "500|599")
		db.expectRows("SHOW REPLICA CHECKSUMS FROM t WHERE Status != 'OK'", "")
		db.mustRun("DROP TABLE t")
	}
}
