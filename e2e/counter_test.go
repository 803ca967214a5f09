package e2e

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"
)

// TestKillKeepsCountsThatBuildOnEachOther has 32 connections add one to a shared row and to their own,
// both in one statement, so that the shared count is always the sum of the others.
func TestKillKeepsCountsThatBuildOnEachOther(t *testing.T) {
	const connections, commitsEach = 32, 40
	dir := t.TempDir()
	n := start(t, dir)
	n.execute("CREATE DATABASE d", "CREATE TABLE d.counts (k INT PRIMARY KEY, n INT)")
	var acknowledged [connections + 1]atomic.Int64
	for round := range int64(3) {
		n.db.SetMaxIdleConns(connections)
		var killed atomic.Bool
		var running sync.WaitGroup
		for k := 1; k <= connections; k++ {
			running.Go(func() {
				for {
					_, err := n.db.Exec(fmt.Sprintf("INSERT INTO d.counts VALUES (0, 1), (%d, 1) ON DUPLICATE KEY UPDATE n = n + 1", k))
					if err != nil {
						if !killed.Load() {
							t.Error(err)
						}
						return
					}
					acknowledged[k].Add(1)
				}
			})
		}
		eventually(t, "some commits", func() bool { return acknowledged[1].Load() > (round+1)*commitsEach || t.Failed() })
		killed.Store(true)
		n.signal(os.Kill)
		running.Wait()

		n = start(t, dir)
		var sum, stored int64
		for k := connections; k >= 0; k-- {
			check(t, n.db.QueryRow("SELECT coalesce(max(n), 0) FROM d.counts WHERE k = ?", k).Scan(&stored))
			if want := acknowledged[k].Swap(stored); k > 0 && stored != want && stored != want+1 {
				t.Fatalf("connection %d has %d commits of %d acknowledged", k, stored, want)
			}
			sum += stored
		}
		if sum != 2*stored {
			t.Fatalf("the shared count is %d, and the others add up to %d", stored, sum-stored)
		}
	}
}
