package engine

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/storage"
)

// modelViews are over the tables of viewModel. Each has its clauses, and its query, whose columns tell rows apart.
var modelViews = []struct{ name, clauses, query string }{
	{"by_day", `PARTITION BY (day) PROPERTIES ("refresh_partition_num" = "1")`,
		"SELECT day, zone, sum(n) AS n, count(*) AS visits FROM visits JOIN gates ON gate = gates.id GROUP BY day, zone"},
	{"by_month", "PARTITION BY (month)", "SELECT date_trunc(day, 'month') AS month, count(DISTINCT gate) AS gates FROM visits GROUP BY 1"},
	{"large", "REFRESH ON COMMIT PARTITION BY (date_trunc(day, 'quarter'))", "SELECT day, id, n FROM visits WHERE n > 4"},
	{"by_zone", "REFRESH COMPLETE", "SELECT zone, max(n) AS most FROM visits LEFT JOIN gates ON gate = gates.id GROUP BY zone"},
	{"days", "PARTITION BY (day)", "SELECT day, sum(n) AS n FROM by_day GROUP BY day"},
}

var modelQueries = []string{
	"SELECT zone, sum(n), count(*) FROM gates g, visits v WHERE g.id = v.gate GROUP BY zone",
	"SELECT sum(n) FROM visits JOIN gates ON gates.id = gate WHERE day < '2031-02-01'",
	"SELECT count(*), sum(id) FROM visits WHERE n >= 6",
	"SELECT id, n FROM visits PARTITION (p0) WHERE n > 4",
	"SELECT max(n) FROM gates RIGHT JOIN visits ON gate = gates.id",
	"SELECT sum(n) FROM by_day",
}

// viewModel changes a table of half months, and one that it is joined with, in every way.
type viewModel struct {
	*testDB
	random *rand.Rand
	disk   *vfs.MemFS
	served int
}

const modelPartitions = 6

func halfMonth(i int) string { return fmt.Sprintf("2031-%02d-%02d", 1+i/2, 1+15*(i%2)) }

func halfMonthRange(i int) string {
	return fmt.Sprintf("VALUES [('%s'), ('%s'))", halfMonth(i), halfMonth(i+1))
}

const createGates = "CREATE TABLE gates (id INT, zone INT) UNIQUE KEY(id); INSERT INTO gates VALUES (0, 1), (1, 1), (2, %d)"

func (m *viewModel) change() string {
	n := m.random.IntN
	p, view := 1+n(modelPartitions-1), modelViews[n(len(modelViews))].name
	row := func(p int) string { return fmt.Sprintf("('%s', %d, %d, %d)", halfMonth(p), n(4), n(4), n(10)) }
	changes := []string{
		"INSERT INTO visits VALUES " + row(p-1),
		"INSERT INTO visits VALUES " + row(p) + ", " + row(p),
		fmt.Sprintf("UPDATE visits SET n = n + 1 WHERE day = '%s'", halfMonth(p)),
		fmt.Sprintf("DELETE FROM visits WHERE id = %d AND n > 6", n(4)),
		fmt.Sprintf("INSERT OVERWRITE TABLE visits PARTITION (p%d) VALUES %s", p, row(p)),
		fmt.Sprintf("TRUNCATE TABLE visits PARTITION (p%d)", p),
		fmt.Sprintf("ALTER TABLE visits DROP PARTITION p%d", p),
		fmt.Sprintf("ALTER TABLE visits ADD PARTITION p%d %s", p, halfMonthRange(p)),
		fmt.Sprintf("ALTER TABLE visits ADD PARTITION p%d %s; INSERT INTO visits VALUES %s", p, halfMonthRange(p), row(p)),
		fmt.Sprintf(`ALTER TABLE visits DROP TEMPORARY PARTITION IF EXISTS next, ADD TEMPORARY PARTITION next %s;
			INSERT INTO visits TEMPORARY PARTITION (next) VALUES %s;
			ALTER TABLE visits REPLACE PARTITION (p%d) WITH TEMPORARY PARTITION (next)`, halfMonthRange(p), row(p), p),
		fmt.Sprintf("INSERT INTO gates VALUES (%d, %d)", n(4), n(3)),
		"DROP TABLE gates;" + fmt.Sprintf(createGates, n(3)),
		"DROP TABLE gates; RECOVER TABLE gates",
		fmt.Sprintf("RECOVER PARTITION p%d FROM visits", p),
		"ALTER TABLE gates MODIFY COLUMN zone " + []string{"BIGINT", "VARCHAR(30)"}[n(2)],
		fmt.Sprintf(`ALTER TABLE visits DROP COLUMN gate; ALTER TABLE visits ADD COLUMN gate INT DEFAULT "%d" AFTER id`, n(4)),
		strings.ReplaceAll(fmt.Sprintf(createGates, n(3)), "gates", "next") + `; ALTER TABLE gates REPLACE WITH TABLE next; DROP TABLE next`,
		"ADMIN COMPACT TABLE visits",
		"REFRESH MATERIALIZED VIEW " + view + " COMPLETE",
		fmt.Sprintf("REFRESH MATERIALIZED VIEW by_day PARTITIONS (p_%s_%s)",
			strings.ReplaceAll(halfMonth(p), "-", ""), strings.ReplaceAll(halfMonth(p+1), "-", "")),
	}
	if n(3) == 0 {
		return "REFRESH MATERIALIZED VIEW " + view + " AUTO"
	}
	return changes[n(len(changes))]
}

func (db *testDB) sortedAnswer(query string) string {
	db.t.Helper()
	sink, err := db.run(query)
	if err != nil {
		db.t.Fatalf("%s: %v", query, err)
	}
	return sink.table([]string{"sorted"})
}

// check compares each query with itself unrewritten. Only by_day, which some of them name, can change meanwhile.
func (m *viewModel) check(after string) {
	m.t.Helper()
	plain, queries := m.withoutViews(), modelQueries
	for _, view := range modelViews {
		queries = append(queries[:len(queries):len(queries)], view.query)
	}
	for _, query := range queries {
		before := m.engine.node.Catalog().Databases["test"].Tables["by_day"]
		got, want := m.sortedAnswer(query), plain.sortedAnswer(query)
		if got != want && (!strings.Contains(query, "by_day") || before == m.engine.node.Catalog().Databases["test"].Tables["by_day"]) {
			m.t.Fatalf("after %s\n%s\n%s", after, query, mismatch(got, want))
		}
		read, _ := m.scanned(query)
		if named, _ := plain.scanned(query); read != named {
			m.served++
		}
	}
}

// checkRefreshed has every view hold just what its query gives.
func (m *viewModel) checkRefreshed() {
	m.t.Helper()
	plain := m.withoutViews()
	for _, view := range modelViews {
		m.mustRun("REFRESH MATERIALIZED VIEW " + view.name + " AUTO")
		m.settle()
		if got, want := plain.sortedAnswer("SELECT * FROM "+view.name), plain.sortedAnswer(view.query); got != want {
			m.t.Fatalf("%s: %s", view.name, mismatch(got, want))
		}
	}
	m.expectWords(`SELECT count(*) FROM mv_infos("database" = "test") WHERE SyncWithBaseTables AND RefreshState = 'SUCCESS'`, fmt.Sprint(len(modelViews)))
}

func (m *viewModel) losePower() {
	m.disk = m.disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50, RNG: m.random})
	m.close()
	m.config.FS = m.disk
	m.open()
}

func TestViewsUnderChangeAndPowerLoss(t *testing.T) {
	const steps = 120
	for seed := range *randomDatabases {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			m := &viewModel{testDB: openTestDB(t, storage.TinyTuning()), random: rand.New(rand.NewPCG(seed, 9)), disk: vfs.NewCrashableMem()}
			m.config.RefreshPoll = 5 * time.Millisecond
			m.losePower()
			m.mustRun(fmt.Sprintf(createGates, 2) + `; CREATE TABLE visits (day DATE, id INT, gate INT, n INT) UNIQUE KEY(day, id)
				PARTITION BY RANGE(day) () DISTRIBUTED BY HASH(id) BUCKETS 1`)
			for p := range modelPartitions {
				m.mustRun(fmt.Sprintf("ALTER TABLE visits ADD PARTITION p%d %s; INSERT INTO visits VALUES ('%s', 1, 1, 5)", p, halfMonthRange(p), halfMonth(p)))
			}
			for _, view := range modelViews {
				m.mustRun(fmt.Sprintf("CREATE MATERIALIZED VIEW %s %s AS %s", view.name, view.clauses, view.query))
			}
			for step := range steps {
				change := m.change()
				if _, err := m.run(change); err != nil && !strings.Contains(strings.ToLower(err.Error()), "partition") {
					t.Fatalf("%s: %v", change, err)
				}
				if strings.HasPrefix(change, "REFRESH") && m.random.IntN(4) == 0 {
					time.Sleep(time.Duration(m.random.IntN(2000)) * time.Microsecond)
					m.losePower()
				}
				if m.check(change); step%20 == 19 {
					m.checkRefreshed()
				}
			}
			if m.served < 2*steps {
				t.Errorf("only %d queries read a view", m.served)
			}
		})
	}
}

func TestRefreshSurvivesPowerLossAtEveryEntry(t *testing.T) {
	db, disk := openTestDB(t, storage.Tuning{}), vfs.NewCrashableMem()
	db.close()
	db.config.FS = disk
	db.open()
	db.mustRun(`CREATE TABLE t (part INT, n INT) AUTO PARTITION BY LIST(part) (); INSERT INTO t SELECT number % 4, 1 FROM numbers("number" = "40");
		CREATE MATERIALIZED VIEW v PARTITION BY (part) PROPERTIES ("refresh_partition_num" = "1") AS SELECT part, n FROM t`)
	db.settle()
	db.mustRun("INSERT OVERWRITE TABLE t SELECT part, 2 FROM t; REFRESH MATERIALIZED VIEW v AUTO")
	var crashes []*vfs.MemFS
	for last, pending := uint64(0), true; pending; {
		snapshot := db.engine.node.Snapshot()
		if pending = len(snapshot.Catalog.Databases["test"].Tables["v"].Materialized.Pending) > 0; snapshot.Version() != last {
			last, crashes = snapshot.Version(), append(crashes, disk.CrashClone(vfs.CrashCloneCfg{}))
		}
		snapshot.Release()
	}
	for _, crashed := range crashes {
		db.close()
		db.config.FS = crashed
		db.open()
		db.expectWords("SELECT count(*) FROM (SELECT part FROM v GROUP BY part HAVING count(*) = 10 AND min(n) = max(n)) whole", "4")
		db.expectWords("SELECT sum(n) FROM t", "80")
		db.settle()
		db.expectWords("SELECT sum(n) FROM v", "80")
		if left := db.engine.node.Catalog().Databases["test"].Unpublished; len(left) > 0 {
			t.Errorf("%d tables without a name are left", len(left))
		}
	}
}

// TestRewriteSeesItsOwnSnapshot compares, within single statements, a total that a view may give with one that it cannot.
func TestRewriteSeesItsOwnSnapshot(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.config.RefreshPoll = time.Millisecond
	db.close()
	db.open()
	db.mustRun(`CREATE TABLE t (part INT, n INT) AUTO PARTITION BY LIST(part) (); INSERT INTO t VALUES (0, 0), (9, 0);
		CREATE MATERIALIZED VIEW v REFRESH ON COMMIT PARTITION BY (part) AS SELECT part, sum(n) AS total FROM t GROUP BY part`)
	db.settle()
	const commits = 300
	var writing sync.WaitGroup
	var done atomic.Bool
	writer := db.withoutViews()
	writing.Go(func() {
		defer done.Store(true)
		for i := range commits {
			if _, err := writer.run(fmt.Sprintf("INSERT INTO t VALUES (%d, 1)", i%3)); err != nil {
				t.Error(err)
			}
			time.Sleep(time.Duration(i%50/49) * 10 * time.Millisecond)
		}
	})
	for !done.Load() {
		db.expectWords("SELECT (SELECT sum(n) FROM t) - (SELECT sum(n) FROM t WHERE n >= 0)", "0")
	}
	writing.Wait()
	db.eventually("SELECT sum(total) FROM v", fmt.Sprint(commits))
	if refreshes := len(db.engine.node.Catalog().Databases["test"].Tables["v"].Materialized.History); refreshes > commits/4 {
		t.Errorf("%d commits made %d refreshes", commits, refreshes)
	}
}

func (db *testDB) eventually(query, want string) {
	db.t.Helper()
	for deadline := time.Now().Add(time.Minute); db.answer(query) != want && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	db.expectWords(query, want)
}

func TestRefreshesFollowTheClock(t *testing.T) {
	var minutes atomic.Int64
	db := openTestDB(t, storage.Tuning{})
	db.config.RefreshPoll, db.config.Clock = time.Millisecond, func() time.Time {
		return time.Date(2031, 5, 17, 8, int(minutes.Load()), 0, 0, time.UTC)
	}
	db.close()
	db.open()
	// at sets the clock, gives the scheduler time to start too much, and expects the refreshes so far.
	at := func(minute int64, want string) {
		t.Helper()
		minutes.Store(minute)
		time.Sleep(10 * db.config.RefreshPoll)
		db.eventually(`SELECT group_concat(concat(MvName, ':', RefreshMode) ORDER BY TaskId) FROM tasks("type" = "mv")`, want)
	}
	db.mustRun(`CREATE TABLE t (n INT); INSERT INTO t VALUES (1);
		CREATE MATERIALIZED VIEW a BUILD DEFERRED REFRESH AUTO ON SCHEDULE EVERY 1 HOUR STARTS '2031-05-17 08:30:00' AS SELECT sum(n) AS total FROM t;
		CREATE MATERIALIZED VIEW c BUILD DEFERRED REFRESH AUTO ON COMMIT AS SELECT max(n) AS most FROM t;
		PAUSE MATERIALIZED VIEW JOB ON c`)
	at(29, "NULL")
	at(30, "a:COMPLETE")
	db.close()
	db.open()
	at(89, "a:COMPLETE")
	at(400, "a:COMPLETE,a:NOT_REFRESH")
	db.mustRun(`INSERT INTO t VALUES (2); PAUSE MATERIALIZED VIEW JOB ON a`)
	at(500, "a:COMPLETE,a:NOT_REFRESH")
	db.mustRun("RESUME MATERIALIZED VIEW JOB ON a")
	at(500, "a:COMPLETE,a:NOT_REFRESH,a:COMPLETE")

	db.mustRun(`ALTER MATERIALIZED VIEW a REFRESH ON MANUAL; ALTER MATERIALIZED VIEW a SET ("grace_period" = "600"); INSERT INTO t VALUES (4)`)
	at(509, "a:COMPLETE,a:NOT_REFRESH,a:COMPLETE")
	db.expectWords("SELECT sum(n) FROM t", "3")
	at(510, "a:COMPLETE,a:NOT_REFRESH,a:COMPLETE")
	db.expectWords("SELECT sum(n) FROM t", "7")
	db.mustRun("DROP MATERIALIZED VIEW a; RESUME MATERIALIZED VIEW JOB ON c")
	at(900, "c:COMPLETE")

	db.mustRun(`DROP MATERIALIZED VIEW c; CREATE TABLE days (day DATE NOT NULL) AUTO PARTITION BY RANGE (date_trunc(day, 'month')) ();
		INSERT INTO days VALUES ('2031-03-31'), ('2031-04-01'), ('2031-05-02');
		CREATE MATERIALIZED VIEW recent PARTITION BY (day) PROPERTIES ("partition_sync_limit" = "2", "partition_sync_time_unit" = "MONTH") AS SELECT day FROM days`)
	at(900, "recent:COMPLETE")
	db.expectWords("SELECT count(*), (SELECT count(day) FROM days) FROM recent", "2|3")
	minutes.Store(20 * 24 * 60)
	db.mustRun("REFRESH MATERIALIZED VIEW recent AUTO")
	db.eventually("SELECT count(*) FROM recent", "1")
}
