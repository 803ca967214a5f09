package engine

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"tidemark/internal/storage"
)

// concurrently runs work in so many sessions at once, and meanwhile each of the others in a loop.
func (db *testDB) concurrently(sessions int, work func(session int, run func(string) *textSink), others ...string) {
	runner := func(id int) func(string) *textSink {
		session := db.startSession(uint32(id + 1))
		return func(text string) *textSink {
			sink, err := session.run(text)
			if err != nil {
				db.t.Errorf("%s: %v", text, err)
			}
			return sink
		}
	}
	var workers, background sync.WaitGroup
	var done atomic.Bool
	for i, text := range others {
		run := runner(sessions + i)
		background.Go(func() {
			for !done.Load() {
				run(text)
				time.Sleep(2 * time.Millisecond)
			}
		})
	}
	for session := range sessions {
		run := runner(session)
		workers.Go(func() { work(session, run) })
	}
	workers.Wait()
	done.Store(true)
	background.Wait()
}

func busyTuning() storage.Tuning {
	tuning := storage.TinyTuning()
	tuning.BlockRows, tuning.SegmentRows, tuning.WaitingRows, tuning.CheckpointBytes = 32, 128, 32, 64<<10
	return tuning
}

func TestConcurrentIncrementsLoseNothing(t *testing.T) {
	const sessions, rounds, keys = 32, 24, 3
	increments := []string{
		"UPDATE t SET n = n + 1 WHERE k = %d",
		"INSERT INTO t VALUES (%d, 0, 0) ON DUPLICATE KEY UPDATE n = n + 1",
		"UPDATE t SET n = n + 1 WHERE k + 0 = %d",
		"BEGIN; UPDATE t SET n = n + 1 WHERE k = %d; INSERT INTO audit VALUES (1); COMMIT",
		"BEGIN; INSERT INTO audit VALUES (0); INSERT INTO t VALUES (%d, 0, 0) ON DUPLICATE KEY UPDATE n = n + 1; COMMIT",
		"INSERT INTO t VALUES (%[1]d, 2, 0), (%[1]d, -1, 0) ON DUPLICATE KEY UPDATE n = n + VALUES(n)",
	}
	for _, onWrite := range []bool{true, false} {
		db := openTestDB(t, busyTuning())
		db.mustRun(fmt.Sprintf(`CREATE TABLE audit (x INT); CREATE TABLE t (k INT, n INT, loads INT) UNIQUE KEY(k)
			PROPERTIES ('enable_unique_key_merge_on_write' = '%t');
			INSERT INTO t SELECT number, 0, 0 FROM numbers('number' = '200')`, onWrite))
		db.concurrently(sessions, func(session int, run func(string) *textSink) {
			for round := range rounds {
				run(fmt.Sprintf(increments[(session+round/keys)%len(increments)], round%keys))
			}
		},
			"ADMIN COMPACT TABLE t",
			"INSERT INTO t SELECT number + 200, 0, 0 FROM numbers('number' = '200')",
			"INSERT INTO t SELECT number, 0, 0 FROM numbers('number' = '200') ON DUPLICATE KEY UPDATE loads = loads + 1")
		want := fmt.Sprintf("%[1]d|%[1]d|1", sessions*rounds/keys)
		for range 2 {
			db.expectRows(fmt.Sprintf("SELECT min(IF(k < %d, n, NULL)), max(n), count(DISTINCT loads) FROM t WHERE k < 200", keys), want)
			db.close()
			db.open()
		}
	}
}

func TestConcurrentPartialUpdatesLoseNothing(t *testing.T) {
	const sessions, keys = 32, 20
	var columns, terms []string
	for session := range sessions {
		columns, terms = append(columns, fmt.Sprintf("c%d INT", session)), append(terms, fmt.Sprintf("c%d = k + %d", session, session))
	}
	db := openTestDB(t, busyTuning())
	db.mustRun("CREATE TABLE t (k INT PRIMARY KEY, bulk INT, " + strings.Join(columns, ", ") + ")")
	db.concurrently(sessions, func(session int, run func(string) *textSink) {
		run("SET enable_unique_key_partial_update = true")
		for k := range keys {
			run(fmt.Sprintf("INSERT INTO t (k, c%d) VALUES (%d, %d)", session, k, k+session))
		}
	},
		"ADMIN COMPACT TABLE t",
		"SET enable_unique_key_partial_update = true; INSERT INTO t (k, bulk) SELECT number, 1 FROM numbers('number' = '60')")
	db.expectRows("SELECT count(*) FROM t WHERE "+strings.Join(terms, " AND "), fmt.Sprint(keys))
}

// pair is the values of the keys 0 and 1, where 0 stands for no row.
type pair [2]int

// pairOperation is a statement and what it does. That returns the next state, and the rows or the count.
type pairOperation struct {
	sql string
	do  func(pair) (pair, string)
}

func randomPairOperation(random *rand.Rand) pairOperation {
	k, v := random.IntN(2), 1+random.IntN(1000)
	write := func(sql string, ifAbsent, ifLive func(old int) (value, count int)) pairOperation {
		return pairOperation{sql, func(p pair) (pair, string) {
			var count int
			if p[k] == 0 {
				p[k], count = ifAbsent(0)
			} else {
				p[k], count = ifLive(p[k])
			}
			return p, fmt.Sprint(count)
		}}
	}
	sets := func(count int) func(int) (int, int) { return func(int) (int, int) { return v, count } }
	adds := func(count int) func(int) (int, int) { return func(old int) (int, int) { return old + v, count } }
	keeps := func(old int) (int, int) { return old, 0 }
	row := fmt.Sprintf(" INTO t VALUES (%d, %d)", k, v)
	operations := []pairOperation{
		write("INSERT"+row, sets(1), sets(1)),
		write("INSERT IGNORE"+row, sets(1), keeps),
		write("REPLACE"+row, sets(1), sets(2)),
		write("INSERT"+row+" ON DUPLICATE KEY UPDATE v = v + VALUES(v)", sets(1), adds(2)),
		write(fmt.Sprintf("UPDATE t SET v = v + %d WHERE k = %d", v, k), keeps, adds(1)),
		write(fmt.Sprintf("UPDATE t SET v = v + %d WHERE k + 0 = %d", v, k), keeps, adds(1)),
		write(fmt.Sprint("DELETE FROM t WHERE k = ", k), keeps, func(int) (int, int) { return 0, 1 }),
		{fmt.Sprintf("BEGIN; INSERT INTO t VALUES (0, %[1]d); REPLACE INTO t VALUES (1, %[1]d); COMMIT", v),
			func(pair) (pair, string) { return pair{v, v}, "0" }},
		{fmt.Sprint("SELECT v FROM t WHERE k = ", k), func(p pair) (pair, string) { return p, strings.TrimPrefix(fmt.Sprint(p[k]), "0") }},
		{"SELECT sum(IF(k = 0, v, 0)), sum(IF(k = 1, v, 0)) FROM t", func(p pair) (pair, string) { return p, fmt.Sprintf("%d|%d", p[0], p[1]) }},
	}
	return operations[random.IntN(len(operations))]
}

func TestHistoriesAreLinearizable(t *testing.T) {
	const sessions, rounds = 6, 150
	model := porcupine.Model{
		Init: func() any { return pair{} },
		Step: func(state, input, output any) (bool, any) {
			next, want := input.(pairOperation).do(state.(pair))
			return want == output, next
		},
	}
	for seed, onWrite := range []bool{true, false} {
		db := openTestDB(t, busyTuning())
		db.mustRun(fmt.Sprintf(`CREATE TABLE t (k INT, v INT) UNIQUE KEY(k) DISTRIBUTED BY HASH(k) BUCKETS 3
			PROPERTIES ('enable_unique_key_merge_on_write' = '%t'); INSERT INTO t VALUES (9, 9)`, onWrite))
		history := make([]porcupine.Operation, sessions*rounds)
		var clock atomic.Int64
		db.concurrently(sessions, func(session int, run func(string) *textSink) {
			random := rand.New(rand.NewPCG(uint64(seed), uint64(session)))
			for round := range rounds {
				operation := randomPairOperation(random)
				call, sink := clock.Add(1), run(operation.sql)
				output := fmt.Sprint(sink.result.AffectedRows)
				if strings.HasPrefix(operation.sql, "SELECT") {
					output = sink.table(nil)
				}
				history[session*rounds+round] = porcupine.Operation{ClientId: session, Input: operation, Call: call, Output: output, Return: clock.Add(1)}
			}
		}, "ADMIN COMPACT TABLE t")
		if !porcupine.CheckOperations(model, history) {
			t.Errorf("with merge-on-write %t, no order of the statements explains their results", onWrite)
		}
	}
}
