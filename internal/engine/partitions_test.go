package engine

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/catalog"
	"tidemark/internal/load"
	"tidemark/internal/storage"
)

// another returns a second connection to the database.
func (db *testDB) another() *testDB {
	other := &testDB{t: db.t, engine: db.engine, session: db.engine.NewSession("root", "127.0.0.1")}
	other.answer("USE test")
	return other
}

// answer runs statements that must succeed, and returns the rows of the last.
func (db *testDB) answer(text string) string {
	db.t.Helper()
	sink, err := db.run(text)
	if err != nil {
		db.t.Errorf("%s: %v", text, err)
	}
	return sink.table(nil)
}

func (db *testDB) expectPartitions(shown, reserved int) {
	db.t.Helper()
	table := db.engine.node.Catalog().Databases["test"].Tables["t"]
	if len(table.Partitions) != shown || len(table.Reserved) != reserved {
		db.t.Errorf("the table has %d partitions and %d reserved, want %d and %d", len(table.Partitions), len(table.Reserved), shown, reserved)
	}
}

func TestWritersRaceForNewPartitions(t *testing.T) {
	const writers, rounds = 6, 25
	db := openTestDB(t, storage.Tuning{})
	db.answer("CREATE TABLE t (id Int32, part Int32, n Int32) ENGINE = ReplacingMergeTree PARTITION BY part ORDER BY id")
	var group sync.WaitGroup
	for writer := range writers {
		own := db.another()
		group.Go(func() {
			for round := range rounds {
				insert := fmt.Sprintf("INSERT INTO t VALUES (0, %d, 1) ON DUPLICATE KEY UPDATE n = n + 1", round)
				if writer%2 == 0 {
					insert = fmt.Sprintf("BEGIN; %s; INSERT INTO t VALUES (0, %d, 1); ROLLBACK", insert, -1-round)
				}
				own.answer(insert + "; SELECT count(*) FROM t FINAL")
			}
		})
	}
	group.Wait()
	if got, want := db.answer("SELECT count(*), min(n), max(n) FROM t"), fmt.Sprintf("%d|%[2]d|%[2]d", rounds, writers/2); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	db.expectPartitions(rounds, 0)
}

// Each INSERT writes to an old partition and to a new one, and a TRUNCATE must take both rows or neither.
func TestTruncateTakesNewPartitionsToo(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.answer("CREATE TABLE t (batch Int32, part Int32) ENGINE = MergeTree PARTITION BY part ORDER BY batch")
	var group sync.WaitGroup
	for writer := range 3 {
		own := db.another()
		group.Go(func() {
			for round := range 40 {
				own.answer(fmt.Sprintf("INSERT INTO t VALUES (%[1]d, -1), (%[1]d, %[1]d)", writer*100+round))
				if writer == 0 {
					own.answer("TRUNCATE TABLE t")
				}
				if torn := own.answer("SELECT batch FROM t GROUP BY batch HAVING count(*) != 2"); torn != "" {
					t.Errorf("only half is left of batch %s", torn)
					return
				}
			}
		})
	}
	group.Wait()
}

func TestReservedPartitionsDoNotOutliveAPowerLoss(t *testing.T) {
	db, disk := openTestDB(t, storage.Tuning{}), vfs.NewCrashableMem()
	db.close()
	db.config.FS = disk
	db.open()
	db.answer(`CREATE TABLE t (part Int32) ENGINE = MergeTree PARTITION BY part ORDER BY part;
		INSERT INTO t VALUES (1); BEGIN; INSERT INTO t VALUES (2), (3)`)
	db.another().answer("INSERT INTO t VALUES (3), (4)")
	db.expectPartitions(3, 1)

	crashed := disk.CrashClone(vfs.CrashCloneCfg{})
	db.answer("ROLLBACK")
	db.close()
	db.config.FS = crashed
	db.open()
	db.expectPartitions(3, 0)
	if got := db.answer("INSERT INTO t VALUES (2); SELECT sum(part), count(*) FROM t"); got != "10|4" {
		t.Errorf("got %s", got)
	}
}

func TestLoadsMakePartitionsUpToTheLimit(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.answer("CREATE TABLE t (at DateTime, n UInt16) ENGINE = SummingMergeTree PARTITION BY toYear(at) ORDER BY tuple()")
	send := func(table, body string) error {
		request := &LoadRequest{Database: "test", Table: table, Options: load.NewOptions()}
		_, err := db.session.Renewed().Load(t.Context(), request, load.Source{Stream: strings.NewReader(body)})
		return err
	}
	loadYears := func(first, count int, last string) error {
		var body strings.Builder
		for year := range count {
			fmt.Fprintf(&body, "%04d-06-01 12:00:00\t1\n", first+year)
		}
		return send("t", body.String()+last)
	}
	loadDays := func(count int) error {
		db.answer("CREATE TABLE days (day Int32) ENGINE = MergeTree PARTITION BY day ORDER BY day; INSERT INTO days VALUES (-1), (-2), (-3)")
		var body strings.Builder
		for day := range count {
			fmt.Fprintln(&body, day)
		}
		return send("days", body.String())
	}
	if err := loadYears(2001, 3, ""); err != nil {
		t.Fatal(err)
	}
	for want, err := range map[string]error{
		"line 6: column 'n': 65536 is out of range": loadYears(2003, 5, "2031-01-01\t65536\n"),
		"total in SUM column 'n' is out of range":   loadYears(2003, 5, "2007-01-01\t65535\n"),
		"limit of 16384 partitions":                 loadDays(catalog.MaxPartitions - 2),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	db.expectPartitions(3, 0)
	if got := db.answer("SELECT * FROM t FINAL"); got != "2001-06-01 12:00:00|3" {
		t.Errorf("got %s", got)
	}
}
