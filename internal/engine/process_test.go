package engine

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"tidemark/internal/sqlerr"
	"tidemark/internal/storage"
	"tidemark/internal/vector"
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

func (db *testDB) filesIn(folder string) int {
	names, err := db.config.FS.List(db.config.FS.PathJoin(db.config.Dir, folder))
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
		for len(ended) == 0 && (!c.spills && db.engine.budget.Used() == before || c.spills && db.filesIn(spillFolder) == 0) {
			runtime.Gosched()
		}
		db.mustRun("KILL QUERY 7")
		if err := <-ended; sqlerr.CodeOf(err) != sqlerr.Interrupted {
			t.Errorf("%s: got %v", c.sql, err)
		}
		if held, files := db.engine.budget.Used()-before, db.filesIn(spillFolder); held != 0 || files != 0 {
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
			if _, err := db.run("SET query_timeout = 1; " + statement); sqlerr.CodeOf(err) != sqlerr.Timeout ||
				!strings.Contains(err.Error(), "query_timeout of 1s") {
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
		"SHOW PROCESSLIST WHERE Id = 1": "1|root|127.0.0.1|test|Sleep|(empty)|NULL",
		"SHOW" + long:                   "2|root|127.0.0.1|test|Query|executing|" + ("SHOW" + long)[:100],
		"SHOW FULL" + long:              "2|root|127.0.0.1|test|Query|executing|SHOW FULL" + long,
	} {
		fields := strings.Split(asking.mustRun(text), "|")
		if got := strings.Join(slices.Delete(fields, 5, 6), "|"); got != want {
			t.Errorf("%s: got %q apart from the time", text, got)
		}
	}
	const secret = ` /* CREATE ROUTINE LOAD j FROM KAFKA ("password" = "hunter2") */`
	if got := asking.mustRun("SHOW FULL PROCESSLIST" + secret); strings.Contains(got, "hunter2") || !strings.Contains(got, "******") {
		t.Errorf("got %q", got)
	}
	idle.session.Detach()
	if got := asking.mustRun("SHOW PROCESSLIST WHERE Id = 1"); got != "" {
		t.Errorf("a session that has left is listed: %q", got)
	}
}

// The files of a dropped table last as long as a query that reads them.
func TestKillReleasesTheSnapshot(t *testing.T) {
	db := openTestDB(t, storage.TinyTuning())
	db.mustRun(`CREATE TABLE t (k BIGINT) DUPLICATE KEY(k) DISTRIBUTED BY HASH(k) BUCKETS 1;
		INSERT INTO t SELECT number FROM numbers("number" = "1000")`)
	victim, reading, ended := db.startSession(7), make(chan struct{}), make(chan error)
	statements, err := victim.session.Parse("SELECT k FROM t, " + endless + " n")
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		_, err := victim.session.Execute(t.Context(), statements[0], &signallingSink{signal: sync.OnceFunc(func() { close(reading) })})
		ended <- err
	}()
	<-reading
	db.mustRun("DROP TABLE t FORCE")
	if db.filesIn("segments") == 0 {
		t.Error("the query has lost its files")
	}
	db.mustRun("KILL QUERY 7")
	if err := <-ended; sqlerr.CodeOf(err) != sqlerr.Interrupted {
		t.Errorf("got %v", err)
	}
	for deadline := time.Now().Add(time.Minute); db.filesIn("segments") > 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the table's files remain")
		}
	}
}

type signallingSink struct {
	textSink
	signal func()
}

func (s *signallingSink) Rows(*vector.Batch) error {
	s.signal()
	return nil
}
