package engine

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"tidemark/internal/sqlerr"
	"tidemark/internal/storage"
)

const endless = `numbers("number" = "1000000000000000")`

// startSession returns another session of the same engine, which KILL knows by id.
func (db *testDB) startSession(id uint32) *testDB {
	other := &testDB{t: db.t, config: db.config, engine: db.engine, session: db.engine.NewSession("root", "127.0.0.1")}
	other.session.Attach(id, func() {})
	other.mustRun("USE test")
	return other
}

func (db *testDB) mustRun(text string) string {
	db.t.Helper()
	sink, err := db.run(text)
	if err != nil {
		db.t.Fatalf("%s: %v", text, err)
	}
	return sink.table(nil)
}

func (db *testDB) spillFiles() int {
	names, err := db.config.FS.List(db.config.FS.PathJoin(db.config.Dir, spillFolder))
	if err != nil {
		db.t.Fatal(err)
	}
	return len(names)
}

func TestKillStopsAStatementAndFreesWhatItHeld(t *testing.T) {
	db := openSpillingDB(t, storage.Tuning{}, 20_000)
	victim := db.startSession(7)
	const many = `numbers("number" = "10000")`
	for _, c := range []struct {
		sql    string
		spills bool
	}{
		{sql: "SELECT max(a.number % (b.number + 1)) FROM " + endless + " a, " + many + " b"},
		{sql: "SELECT count(*) FROM " + endless + " a JOIN " + endless + " b ON a.number = b.number", spills: true},
		{sql: "WITH c AS (SELECT number n FROM " + endless + ") SELECT max(a.n) FROM c a JOIN c b ON a.n = b.n", spills: true},
		{sql: "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT 1 - n FROM c) SELECT max(n) FROM c"},
	} {
		victim.mustRun("SET cte_max_recursion_depth = 4000000000")
		before := db.engine.budget.Used()
		ended := make(chan error, 1)
		go func() {
			_, err := victim.run(c.sql)
			ended <- err
		}()
		for len(ended) == 0 && (!c.spills && db.engine.budget.Used() == before || c.spills && db.spillFiles() == 0) {
			runtime.Gosched()
		}
		db.mustRun("KILL QUERY 7")
		if err := <-ended; sqlerr.CodeOf(err) != sqlerr.Interrupted {
			t.Errorf("%s: got %v", c.sql, err)
		}
		if held, files := db.engine.budget.Used()-before, db.spillFiles(); held != 0 || files != 0 {
			t.Errorf("%s: %d bytes and %d files remain", c.sql, held, files)
		}
	}
}

func TestTimeoutStopsWritesAndChangesNothing(t *testing.T) {
	for name, statement := range map[string]string{
		"insert": "INSERT INTO t SELECT number FROM " + endless + " WHERE number % 100000000 = 2",
		"delete": "DELETE FROM t WHERE k < (SELECT max(number % 7) FROM " + endless + ")",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := openTestDB(t, storage.Tuning{})
			db.mustRun("CREATE TABLE t (k BIGINT) UNIQUE KEY(k) DISTRIBUTED BY HASH(k) BUCKETS 1; INSERT INTO t VALUES (0), (1)")
			if _, err := db.run("SET query_timeout = 1; " + statement); sqlerr.CodeOf(err) != sqlerr.Timeout {
				t.Errorf("got %v", err)
			}
			// This DELETE would wait for ever if the table's lock were still held.
			if got := db.mustRun("SET query_timeout = 0; DELETE FROM t WHERE k = 0; SELECT k FROM t"); got != "1" {
				t.Errorf("the table holds %q", got)
			}
		})
	}
}

func TestProcessList(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	idle, asking := db.startSession(1), db.startSession(2)
	long := fmt.Sprintf(" PROCESSLIST WHERE Id = 2 /* %0200d */", 0)
	for text, want := range map[string]string{
		"SHOW PROCESSLIST WHERE Id = 1": "1|root|127.0.0.1|test|Sleep|NULL",
		"SHOW" + long:                   "2|root|127.0.0.1|test|Query|" + ("SHOW" + long)[:100],
		"SHOW FULL" + long:              "2|root|127.0.0.1|test|Query|SHOW FULL" + long,
	} {
		fields := strings.Split(asking.mustRun(text), "|")
		if got := strings.Join(slices.Delete(fields, 5, 6), "|"); got != want {
			t.Errorf("%s: got %q apart from the time", text, got)
		}
	}
	idle.session.Detach()
	if got := asking.mustRun("SHOW PROCESSLIST WHERE Id = 1"); got != "" {
		t.Errorf("a session that has left is listed: %q", got)
	}
}
