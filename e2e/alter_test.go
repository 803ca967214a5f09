package e2e

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"
)

// TestKillDuringARewrite kills the server while it converts a table that takes writes. The job must finish after the
// start with every acknowledged row, and the remembered delete must still count.
func TestKillDuringARewrite(t *testing.T) {
	const rows = 400_000
	dir := t.TempDir()
	n := start(t, dir)
	n.execute("CREATE DATABASE d",
		`CREATE TABLE d.t (k INT, s INT, v INT) UNIQUE KEY(k) DISTRIBUTED BY HASH(k) BUCKETS 4 PROPERTIES ("function_column.sequence_col" = "s")`,
		fmt.Sprintf(`INSERT INTO d.t SELECT number, 5, 1 FROM numbers("number" = "%d")`, rows+1), "DELETE FROM d.t WHERE k = 0")
	var acknowledged atomic.Int64
	for round, change := range []struct{ to, shown string }{{"VARCHAR(11)", "varchar"}, {"BIGINT", "bigint"}, {"DOUBLE", "double"}} {
		// An open update keeps the job from ending. In the later rounds it ends, and the kill races with the switch.
		holder, err := n.db.Begin()
		check(t, err)
		_, err = holder.Exec("UPDATE d.t SET s = 6 WHERE k = 1")
		check(t, err)
		var running sync.WaitGroup
		var killed atomic.Bool
		running.Go(func() {
			for {
				if _, err := n.db.Exec(fmt.Sprintf("INSERT INTO d.t VALUES (%d, 5, 1)", -1-acknowledged.Load())); err != nil {
					if !killed.Load() {
						t.Error(err)
					}
					return
				}
				acknowledged.Add(1)
			}
		})
		n.execute("ALTER TABLE d.t MODIFY COLUMN v " + change.to)
		if round > 0 {
			check(t, holder.Rollback())
		}
		before := acknowledged.Load()
		eventually(t, "some commits", func() bool { return acknowledged.Load() > before+int64(round*round) || t.Failed() })
		killed.Store(true)
		n.signal(os.Kill)
		running.Wait()

		n = start(t, dir)
		eventually(t, "the job to finish", func() bool {
			var shown string
			check(t, n.db.QueryRow("SELECT data_type FROM information_schema.columns WHERE table_schema = 'd' AND column_name = 'v'").Scan(&shown))
			return shown == change.shown
		})
		n.execute("INSERT INTO d.t VALUES (0, 4, 1)")
		var count, sum int64
		check(t, n.db.QueryRow("SELECT count(*), sum(CAST(v AS INT)) FROM d.t WHERE k >= ?", -acknowledged.Load()).Scan(&count, &sum))
		if want := rows + acknowledged.Load(); count != want || sum != want {
			t.Fatalf("as %s the table has %d rows that add up to %d, want %d", change.to, count, sum, want)
		}
	}
}
