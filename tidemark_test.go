package tidemark_test

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"strings"
	"sync"
	"testing"
	"time"

	"tidemark"
)

// endless has far more rows than a test could read or hold.
const endless = `SELECT number FROM numbers("number" = "100000000000000")`

func open(t testing.TB, script string) *tidemark.DB {
	db := must(tidemark.Open(t.TempDir()))
	t.Cleanup(func() { check(db.Close()) })
	must(db.Exec(script))
	return db
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func expect[T comparable](t *testing.T, row *sql.Row, want T) {
	t.Helper()
	var got T
	if err := row.Scan(&got); err != nil || got != want {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want %q in it", err, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestFolderOpensOnceAtATime(t *testing.T) {
	dir, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	check(os.Symlink(dir, link))
	db := must(tidemark.Open(dir))
	must(db.Exec("CREATE TABLE t (id INT); INSERT INTO t VALUES (7)"))
	expectError(t, errorOf(tidemark.Open(dir)), "already open")
	expectError(t, errorOf(sql.Open("tidemark", link)), "already open")
	check(db.Close())

	again := must(sql.Open("tidemark", link))
	expect(t, again.QueryRow("SELECT id FROM main.t"), 7)
	check(again.Close())
	expectError(t, errorOf(tidemark.Open("")), "empty")
	expectError(t, errorOf(tidemark.Options{MemoryLimit: 512}.Open(dir)), "the least is 64 MiB")
}

func TestProcessIsLeftAlone(t *testing.T) {
	settings := func() [3]uint64 {
		samples := []metrics.Sample{{Name: "/gc/gogc:percent"}, {Name: "/gc/gomemlimit:bytes"}, {Name: "/sched/gomaxprocs:threads"}}
		metrics.Read(samples)
		return [3]uint64{samples[0].Value.Uint64(), samples[1].Value.Uint64(), samples[2].Value.Uint64()}
	}
	before, goroutines := settings(), runtime.NumGoroutine()
	db := must(tidemark.Open(t.TempDir()))
	must(db.Exec("CREATE TABLE t (id INT); INSERT INTO t VALUES (7)"))
	expect(t, db.QueryRow("SELECT sum(id) FROM t"), 7)
	check(db.Close())
	if after := settings(); after != before {
		t.Errorf("the runtime's settings went from %v to %v", before, after)
	}
	for deadline := time.Now().Add(10 * time.Second); runtime.NumGoroutine() > goroutines; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			stacks := make([]byte, 1<<20)
			t.Fatalf("goroutines outlive Close:\n%s", stacks[:runtime.Stack(stacks, true)])
		}
	}
	flag.VisitAll(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") {
			t.Errorf("the flag %s is declared", f.Name)
		}
	})
	for _, path := range []string{"/debug/pprof/", "/metrics"} {
		if _, pattern := http.DefaultServeMux.Handler(httptest.NewRequest(http.MethodGet, path, nil)); pattern != "" {
			t.Errorf("%s is served", pattern)
		}
	}
}

func TestTransactions(t *testing.T) {
	db := open(t, "CREATE TABLE t (id INT, n INT) UNIQUE KEY (id); INSERT INTO t VALUES (1, 0)")
	for _, commits := range []bool{false, true} {
		tx := must(db.Begin())
		must(tx.Exec("INSERT INTO t VALUES (?, ?)", 2, 20))
		must(tx.Exec("INSERT INTO t VALUES (?, ?)", 3, 30))
		expect(t, db.QueryRow("SELECT sum(n) FROM t"), 0)
		if commits {
			check(tx.Commit())
		} else {
			check(tx.Rollback())
		}
	}
	expect(t, db.QueryRow("SELECT sum(n) FROM t"), 50)

	tx := must(db.Begin())
	must(tx.Exec("UPDATE t SET n = 1 WHERE id = 1 AND n = 0"))
	must(db.Exec("UPDATE t SET n = 2 WHERE id = 1"))
	if err := tx.Commit(); tidemark.ErrorCode(err) != 1213 {
		t.Errorf("a conflict gave %v", err)
	}

	tx = must(db.BeginTx(t.Context(), &sql.TxOptions{ReadOnly: true}))
	expectError(t, errorOf(tx.Exec("DELETE FROM t WHERE id = 1")), "READ ONLY")
	rows := must(tx.Query("SELECT * FROM t"))
	expectError(t, errorOf(tx.Exec("SELECT 1")), "rows are still open")
	check(errors.Join(rows.Err(), rows.Close(), tx.Rollback()))
	expectError(t, errorOf(db.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelSerializable})), "Serializable")

	// A write must not vanish in a transaction that another caller left in the pool.
	db.SetMaxOpenConns(1)
	must(db.Exec("BEGIN"))
	must(db.Exec("INSERT INTO t VALUES (4, 40)"))
	expect(t, db.QueryRow("SELECT n FROM t WHERE id = 4"), 40)
}

func TestStatements(t *testing.T) {
	db := open(t, "CREATE TABLE t (id BIGINT NOT NULL AUTO_INCREMENT, n INT) UNIQUE KEY (id)")
	db.SetMaxOpenConns(1)
	result := must(db.Exec("INSERT INTO t (n) VALUES (?), (?)", 10, 20))
	if id, count := must(result.LastInsertId()), must(result.RowsAffected()); id != 1 || count != 2 {
		t.Errorf("the id is %d and the count %d", id, count)
	}
	page := must(db.Prepare("SELECT n FROM t ORDER BY n LIMIT 1 OFFSET ?"))
	expect(t, page.QueryRow(0), 10)
	expect(t, page.QueryRow(1), 20)
	expectError(t, errorOf(page.Exec()), "1 parameters, but 0 values")
	expectError(t, errorOf(db.Exec("SELECT ?", sql.Named("a", 1))), "no names")
	expectError(t, errorOf(db.Exec("SELECT ?", make(chan int))), "unsupported type")
	expectError(t, db.QueryRow("SELECT 1; SELECT 2").Err(), "one statement")
	expect(t, db.QueryRow("SELECT ?", "'; DROP TABLE t; --"), "'; DROP TABLE t; --")

	const lookup = "SELECT n FROM t WHERE id = ?"
	expect(t, db.QueryRow(lookup, 1), 10)
	must(db.Exec("CREATE DATABASE other; USE other; CREATE TABLE t (id INT, n INT); INSERT INTO t VALUES (1, 99)"))
	expect(t, db.QueryRow(lookup, 1), 99)
}

func TestRowsStreamAndStop(t *testing.T) {
	db := open(t, "")
	db.SetMaxOpenConns(1)
	// failure reads a query, and does something after its first row.
	failure := func(ctx context.Context, query string, then func()) error {
		rows := must(db.QueryContext(ctx, query))
		defer rows.Close()
		rows.Next()
		for then(); rows.Next(); {
		}
		return rows.Err()
	}
	expect(t, db.QueryRow(endless+" WHERE number = 5 OR number < 0 LIMIT 1"), 5)
	check(db.QueryRow(endless).Scan(new(int)))

	ctx, cancel := context.WithCancel(t.Context())
	if err := failure(ctx, endless, cancel); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled query gave %v", err)
	}
	ctx, cancel = context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := db.ExecContext(ctx, endless); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a late query gave %v", err)
	}
	expectError(t, failure(t.Context(), `SELECT 9223372036854000000 + number FROM numbers("number" = "1000000")`, func() {}), "")

	rows, next := must(db.Query(`SELECT number FROM numbers("number" = "100000") ORDER BY 1 DESC`)), 99_999
	for ; rows.Next(); next-- {
		var got int
		if check(rows.Scan(&got)); got != next {
			t.Fatalf("got %d, want %d", got, next)
		}
	}
	if rows.Err() != nil || next != -1 {
		t.Errorf("the rows ended before %d: %v", next, rows.Err())
	}
	if err := failure(t.Context(), endless, func() { check(db.Close()) }); err == nil {
		t.Error("rows that Close cut off ended without an error")
	}
}

func TestCloseStopsWorkAndKeepsWhatIsAcknowledged(t *testing.T) {
	dir := t.TempDir()
	db := must(tidemark.Open(dir))
	must(db.Exec("CREATE TABLE t (writer INT, n INT) DUPLICATE KEY (writer)"))
	must(must(db.Begin()).Exec("INSERT INTO t VALUES (-1, 0)"))
	var work, started sync.WaitGroup
	work.Go(func() { expectError(t, errorOf(db.Exec(endless)), "closed") })
	acknowledged := make([]int, 4)
	for writer := range acknowledged {
		started.Add(1)
		work.Go(func() {
			for n := 0; errorOf(db.Exec("INSERT INTO t VALUES (?, ?)", writer, n)) == nil; n++ {
				if acknowledged[writer]++; n == 10 {
					started.Done()
				}
			}
		})
	}
	started.Wait()
	check(db.Close())
	work.Wait()

	db = must(tidemark.Open(dir))
	defer db.Close()
	expect(t, db.QueryRow("SELECT count(*) FROM t WHERE writer < 0"), 0)
	for writer, count := range acknowledged {
		expect(t, db.QueryRow("SELECT count(*) FROM t WHERE writer = ?", writer), count)
	}
}
