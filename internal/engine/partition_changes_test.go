package engine

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
	"tidemark/internal/sql/parse"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage"
	"tidemark/internal/vector"
)

const partitionNames = `SELECT PartitionName FROM partitions("database" = "test", "table" = "t")`

func (db *testDB) expectFailure(statement, want string) {
	db.t.Helper()
	if _, err := db.run(statement); err == nil || !strings.Contains(err.Error(), want) {
		db.t.Errorf("%s:\n got %v\nwant %s", statement, err, want)
	}
}

func TestPruning(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.answer(`CREATE TABLE grid (x INT, y INT, z INT) PARTITION BY RANGE(x, y) (PARTITION a VALUES LESS THAN (1, 10),
			PARTITION b VALUES LESS THAN (1, 20), PARTITION c VALUES LESS THAN (2, 10), PARTITION d VALUES LESS THAN MAXVALUE)
			DISTRIBUTED BY HASH(y, z) BUCKETS 64;
		CREATE TABLE days (at DATETIME) PARTITION BY RANGE(at) (FROM ('2031-01-01') TO ('2033-01-01') INTERVAL 1 MONTH);
		CREATE TABLE lists (s VARCHAR(3)) PARTITION BY LIST(s) (PARTITION ab VALUES IN ('a', 'b'), PARTITION c VALUES IN ('c'), PARTITION rest)`)
	for query, want := range map[string]string{
		"grid WHERE x = 1 AND y = 15":                                       "partitions=1/4 tablets=64/64",
		"grid WHERE x = 1 AND y >= 20":                                      "partitions=1/4",
		"grid WHERE x = 1 AND y IS NULL":                                    "partitions=1/4",
		"grid WHERE y = 15":                                                 "partitions=3/4",
		"grid WHERE x = 1 AND y = 15 OR x = 2 AND y = 25":                   "partitions=2/4",
		"grid WHERE x = 0 AND y = 1 AND z = 2 OR x = 9 AND y = 3 AND z = 4": "partitions=2/4 tablets=2/128",
		"grid WHERE x = 0 AND y = 1 OR z = 4":                               "partitions=4/4 tablets=256/256",
		"days WHERE date_trunc(at, 'quarter') = '2031-04-01'":               "partitions=3/24",
		"days WHERE year(at) = 2032 OR date(at) = '2031-01-31'":             "partitions=13/24",
		"days WHERE at IS NULL":                                             "partitions=0/24",
		"lists WHERE s IN ('b', 'c')":                                       "partitions=2/3",
		"lists WHERE s = 'z'":                                               "partitions=1/3",
		"lists WHERE s > 'b'":                                               "partitions=3/3",
	} {
		if got := db.answer("EXPLAIN SELECT count(*) FROM " + query); !strings.Contains(got, want) {
			t.Errorf("%s: want %s in\n%s", query, want, got)
		}
	}
}

func TestPartitionsFollowTheClock(t *testing.T) {
	var now atomic.Pointer[time.Time]
	setClock := func(text string) {
		at, _ := time.Parse(time.DateTime, text)
		now.Store(&at)
	}
	db := openTestDB(t, storage.Tuning{})
	setClock("2031-01-01 23:30:00") // a Wednesday
	db.config.Clock = func() time.Time { return *now.Load() }
	db.restart()
	const create = `DROP TABLE IF EXISTS t; CREATE TABLE t (at DATETIME NOT NULL) PARTITION BY RANGE(at) () PROPERTIES ("@prefix" = "p", "@end" = "1", `
	rule := func(properties string) string {
		return strings.ReplaceAll(create+properties+")", "@", "dynamic_partition.")
	}
	for properties, want := range map[string]string{
		`"@time_unit" = "hour"`:                               "p2031010123 p2031010200",
		`"@time_unit" = "DAY", "@time_zone" = "+01:00"`:       "p20310102 p20310103",
		`"@time_unit" = "WEEK"`:                               "p2030_53 p2031_02",
		`"@time_unit" = "WEEK", "@start_day_of_week" = "4"`:   "p2030_52 p2031_01",
		`"@time_unit" = "MONTH", "@start_day_of_month" = "2"`: "p203012 p203101",
		`"@time_unit" = "YEAR", "@enable" = "false"`:          "",

		`"@time_unit" = "YEAR", "@create_history_partition" = "true", "@start" = "-9", "@history_partition_num" = "1"`: "p2030 p2031 p2032",
		`"@time_unit" = "YEAR", "@create_history_partition" = "true", "@history_partition_num" = "0"`:                  "p2031 p2032",
	} {
		db.answer(rule(properties))
		db.expectWords(partitionNames, want)
	}
	db.expectFailure(rule(`"@time_unit" = "DAY", "@create_history_partition" = "true", "@start" = "-499"`), "501 partitions, more than the limit of 500")
	db.expectFailure(rule(`"@time_unit" = "DAY", "@colour" = "blue"`), "unknown table property 'dynamic_partition.colour'")

	db.answer(rule(`"@time_unit" = "DAY", "@start" = "-1", "@reserved_history_periods" = "[2031-01-01 12:00:00,2031-01-01 13:00:00]"`))
	db.precommit("late", "2031-01-02 10:00:00\n")
	setClock("2031-01-05 00:00:00")
	db.restart()
	db.expectWords(partitionNames, "p20310101 p20310102 p20310105 p20310106")
	if shown := db.answer("SHOW DYNAMIC PARTITION TABLES"); !regexp.MustCompile(`ERROR\|N/A\|the pre-committed .* 'p20310102'`).MatchString(shown) {
		t.Errorf("got %s", shown)
	}
	db.commitLoads("late")
	setClock("2031-01-06 00:00:00")
	for deadline := time.Now().Add(time.Minute); !strings.Contains(db.answer(partitionNames), "p20310107") && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	db.expectWords(partitionNames, "p20310101 p20310105 p20310106 p20310107")

	db.answer(`DROP TABLE t; CREATE TABLE t (d DATE NOT NULL) PARTITION BY RANGE(date_trunc(d, 'year')) ();
		INSERT INTO t VALUES ('2001-01-01'), ('2020-01-01'), ('2025-01-01'), ('2031-01-01'), ('2040-01-01');
		ALTER TABLE t SET ("partition.retention_count" = "2")`)
	db.expectWords("SELECT year(d) FROM t ORDER BY d", "2020 2025 2031 2040")
}

func TestPrecommittedLoadsKeepTheirPartitions(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.answer(`CREATE TABLE t (k INT, a INT, b INT, total INT AS (a + b)) UNIQUE KEY(k)
			PARTITION BY LIST(k) (PARTITION one VALUES IN (1), PARTITION two VALUES IN (2), PARTITION rest);
		ALTER TABLE t ADD TEMPORARY PARTITION first VALUES IN (1), ADD TEMPORARY PARTITION second VALUES IN (2)`)
	db.precommit("formal", "1,1,1\n")
	db.precommit("temporary", "2,2,2\n", "temporary_partitions: second")
	db.precommit("partial", "3,30\n", "partial_columns: true", "columns: k, a")
	db.restart()
	db.expectFailure("ALTER TABLE t DROP PARTITION one", "has rows for partition 'one'")
	db.expectFailure("ALTER TABLE t REPLACE PARTITION (one) WITH TEMPORARY PARTITION (first)", "has rows for partition 'one'")
	db.expectFailure("ALTER TABLE t ADD PARTITION three VALUES IN (3)", "has rows for partition 'rest'")
	db.answer(`ALTER TABLE t REPLACE PARTITION (two) WITH TEMPORARY PARTITION (second), DROP PARTITION one FORCE;
		INSERT INTO t VALUES (3, 3, 3)`)
	db.restart()
	if err := db.endLoad("formal", true); err == nil || !strings.Contains(err.Error(), "a partition was dropped") {
		t.Errorf("got %v", err)
	}
	db.commitLoads("temporary", "partial")
	db.expectWords("SELECT * FROM t ORDER BY k", "2|2|2|4 3|30|3|33")
}

// Each INSERT has a row for a partition that stays and one for a partition that is replaced again and again.
func TestWritesRaceWithReplacements(t *testing.T) {
	db := openTestDB(t, storage.TinyTuning())
	db.answer(`CREATE TABLE t (side INT, id INT) UNIQUE KEY(side, id) PARTITION BY LIST(side) (PARTITION stays VALUES IN (0), PARTITION goes VALUES IN (1))`)
	var group sync.WaitGroup
	var acknowledged atomic.Int64
	for writer := range 3 {
		own := db.another()
		group.Go(func() {
			for round := range 100 {
				_, err := own.run(fmt.Sprintf("INSERT INTO t VALUES (0, %[1]d), (1, %[1]d)", writer*1000+round))
				if err == nil {
					acknowledged.Add(1)
				} else if sqlerr.CodeOf(err) != sqlerr.Conflict {
					t.Error(err)
				}
				own.expectWords("SELECT id FROM t PARTITION (goes) EXCEPT SELECT id FROM t PARTITION (stays)", "")
			}
		})
	}
	for range 40 {
		db.answer("ALTER TABLE t ADD TEMPORARY PARTITION fresh VALUES IN (1); ALTER TABLE t REPLACE PARTITION (goes) WITH TEMPORARY PARTITION (fresh)")
	}
	group.Wait()
	db.restart()
	db.expectWords("SELECT count(*) FROM t WHERE side = 0", strconv.FormatInt(acknowledged.Load(), 10))
}

func TestAQueryOutlivesItsPartitions(t *testing.T) {
	db := openTestDB(t, storage.TinyTuning())
	db.answer(`CREATE TABLE t (k INT) PARTITION BY RANGE(k) (FROM (0) TO (20) INTERVAL 10);
		INSERT INTO t SELECT number FROM numbers("number" = "20"); ADMIN COMPACT TABLE t`)
	snapshot := db.engine.node.Snapshot()
	defer snapshot.Release()
	statement, _ := parse.Query(sql.Mode{}, "SELECT sum(k) FROM t")
	query, err := bind.Select(db.session.planEnv(snapshot), statement)
	if err != nil {
		t.Fatal(err)
	}
	db.another().answer("ALTER TABLE t DROP PARTITION p_10_20; DROP TABLE t")
	var sum int64
	err = db.session.runQuery(t.Context(), snapshot, query, func(batch *vector.Batch) error {
		sum, _ = batch.Columns[0].Wide(0).Int64()
		return nil
	})
	if err != nil || sum != 190 {
		t.Errorf("got %d, %v", sum, err)
	}
}

// The disk is cloned again and again while the statement runs, as if the power failed at that moment.
func TestCreateTableAsIsAllOrNothing(t *testing.T) {
	db, disk := openTestDB(t, storage.TinyTuning()), vfs.NewCrashableMem()
	db.close()
	db.config.FS = disk
	db.open()
	var group sync.WaitGroup
	var done atomic.Bool
	own := db.another()
	group.Go(func() {
		own.answer(`CREATE TABLE t AUTO PARTITION BY LIST(part) () AS SELECT number % 5 AS part, number FROM numbers("number" = "3000")`)
		done.Store(true)
	})
	var crashes []*vfs.MemFS
	for seen := db.engine.node.Catalog(); !done.Load(); time.Sleep(50 * time.Microsecond) {
		if now := db.engine.node.Catalog(); now != seen {
			seen, crashes = now, append(crashes, disk.CrashClone(vfs.CrashCloneCfg{}))
		}
		if sink, err := db.run("SELECT count(*) FROM t"); err == nil && sink.table(nil) != "3000" {
			t.Errorf("a query saw %s rows", sink.table(nil))
		}
	}
	group.Wait()
	for i, crashed := range append(crashes, disk.CrashClone(vfs.CrashCloneCfg{})) {
		db.close()
		db.config.FS = crashed
		db.open()
		if database := db.engine.node.Catalog().Databases["test"]; len(database.Unpublished) > 0 {
			t.Error("a table without a name is left")
		} else if database.Tables["t"] != nil || i == len(crashes) {
			db.expectWords("SELECT count(*) FROM t", "3000")
		}
	}
}

func TestLoadsComputeGeneratedColumns(t *testing.T) {
	db := openTestDB(t, storage.TinyTuning())
	db.answer(`CREATE TABLE t (k INT, a INT NOT NULL DEFAULT 1, product TINYINT AS (a * b) NOT NULL, b INT) UNIQUE KEY(k)
		PROPERTIES ("enable_unique_key_skip_bitmap_column" = "true")`)
	for i, load := range [][]string{
		{"1,2,3\n2,4,5\n3,100,100\n4,1,1\n5,5,5\n", "max_filter_ratio: 0.5"},
		{`{"k":6,"b":6,"product":99}`, "format: json"},
		{`{"k":1,"a":10}` + "\n" + `{"k":2,"b":10}` + "\n" + `{"k":1,"b":4}` + "\n" + `{"k":9,"__DORIS_DELETE_SIGN__":1}`,
			"format: json", "unique_key_update_mode: UPDATE_FLEXIBLE_COLUMNS"},
		{"4,7\n", "partial_columns: true", "columns: k, a"},
	} {
		db.precommit(strconv.Itoa(i), load[0], load[1:]...)
		db.commitLoads(strconv.Itoa(i))
	}
	db.expectWords("SELECT k, product FROM t ORDER BY k", "1|40 2|40 4|7 5|25 6|6")
	if err := db.tryPrecommit("overflow", "5,100\n", "partial_columns: true", "columns: k, a"); err == nil || !strings.Contains(err.Error(), "product") {
		t.Errorf("got %v", err)
	}
}
