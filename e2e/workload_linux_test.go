package e2e

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/anishathalye/porcupine"
)

const (
	workBuckets = 3
	registers   = 4
	// A loaded batch is large enough to be written to files.
	insertedRows, loadedRows = 5, 20_000
	// statementTime is how long a client waits for a node before it gives the outcome up as unknown.
	statementTime = 3 * time.Second
)

var workTables = []string{"registers", "counter", "batches"}

// workload is clients that go to any node, whatever its state, and remember what they were told.
type workload struct {
	*cluster
	began   time.Time
	ctx     context.Context
	stop    func()
	serial  atomic.Int64
	clients []*atomic.Int64 // each counts the successes of one

	mu      sync.Mutex
	history []porcupine.Operation
	batches map[int64]batch
	// The counter was surely raised so often, and perhaps so many more times.
	raised, perhapsRaised int
}

type batch struct {
	rows         int
	acknowledged bool
}

// access is a read or a write of a register. No value is written twice.
type access struct {
	key   int
	write bool
	value int64
}

func startWorkload(c *cluster) *workload {
	ctx, cancel := context.WithCancel(context.Background())
	w := &workload{cluster: c, began: time.Now(), ctx: ctx, batches: map[int64]batch{}}
	layout := fmt.Sprintf(" KEY(k) DISTRIBUTED BY HASH(k) BUCKETS %d PROPERTIES ('replication_num' = '3')", workBuckets)
	c.node(0).execute("CREATE DATABASE d",
		"CREATE TABLE d.registers (k INT, v BIGINT) UNIQUE"+layout,
		"CREATE TABLE d.counter (k INT, v BIGINT) UNIQUE"+layout,
		"CREATE TABLE d.batches (k INT, batch BIGINT, text VARCHAR(64)) DUPLICATE"+layout,
		"INSERT INTO d.counter VALUES (0, 0)")
	for key := range registers {
		c.node(key).execute(fmt.Sprintf("INSERT INTO d.registers VALUES (%d, 0)", key))
	}
	var running sync.WaitGroup
	client := func(gap time.Duration, step func() bool) {
		successes := new(atomic.Int64)
		w.clients = append(w.clients, successes)
		running.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(gap) {
				if step() {
					successes.Add(1)
				}
			}
		})
	}
	// Some stay with one node, so that a node which is cut off is still asked, and the others are too.
	for at := range c.hosts {
		client(10*time.Millisecond, func() bool { return w.write(c.node(at)) })
		client(5*time.Millisecond, func() bool { return w.read(c.node(at)) })
		client(20*time.Millisecond, func() bool { return w.raise(c.node(at)) })
		client(20*time.Millisecond, func() bool { return w.insert(c.node(at)) })
	}
	client(300*time.Millisecond, w.load)
	w.stop = func() {
		cancel()
		if !c.t.Failed() { // or else a load may wait for ever
			running.Wait()
		}
	}
	return w
}

// awaitProgress returns once every client has had two more successes.
func (w *workload) awaitProgress() {
	for i, successes := range w.clients {
		from := successes.Load()
		eventually(w.t, fmt.Sprint("client ", i, " to succeed"), func() bool { return successes.Load() > from+1 })
	}
}

// try reports whether a statement may have reached the node, and whether it was acknowledged.
func try(n *node, statement string) (sent, acknowledged bool) {
	ctx, cancel := context.WithTimeout(context.Background(), statementTime)
	defer cancel()
	conn, err := n.db.Conn(ctx)
	if err != nil {
		return false, false
	}
	defer conn.Close()
	_, err = conn.ExecContext(ctx, statement)
	return true, err == nil
}

func (w *workload) now() int64 { return int64(time.Since(w.began)) }

func (w *workload) record(a access, call, answer int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.history = append(w.history, porcupine.Operation{Input: a, Call: call, Return: answer})
}

// never is when a write with an unknown outcome returns.
const never = math.MaxInt64

func (w *workload) write(n *node) bool {
	a, call := access{key: rand.IntN(registers), write: true, value: w.serial.Add(1)}, w.now()
	form := []string{"INSERT INTO d.registers VALUES (%d, %d)", "UPDATE d.registers SET v = %[2]d WHERE k = %[1]d"}[rand.IntN(2)]
	sent, acknowledged := try(n, fmt.Sprintf(form, a.key, a.value))
	if acknowledged {
		w.record(a, call, w.now())
	} else if sent {
		w.record(a, call, never)
	}
	return acknowledged
}

// probe reports whether a node takes both a blind write and one that needs a lock.
func (w *workload) probe(n *node) bool { return w.insert(n) && w.raise(n) }

func (w *workload) read(n *node) bool {
	ctx, cancel := context.WithTimeout(context.Background(), statementTime)
	defer cancel()
	a, call := access{key: rand.IntN(registers)}, w.now()
	form := []string{"SELECT v FROM d.registers WHERE k = %d", "SELECT v FROM d.registers WHERE k + 0 = %d"}[rand.IntN(2)]
	a.value = -1 // a missing row fits no history
	err := n.db.QueryRowContext(ctx, fmt.Sprintf(form, a.key)).Scan(&a.value)
	if err == nil || errors.Is(err, sql.ErrNoRows) {
		w.record(a, call, w.now())
	}
	return err == nil
}

func (w *workload) raise(n *node) bool {
	sent, acknowledged := try(n, "UPDATE d.counter SET v = v + 1 WHERE k = 0")
	w.mu.Lock()
	defer w.mu.Unlock()
	if acknowledged {
		w.raised++
	} else if sent {
		w.perhapsRaised++
	}
	return acknowledged
}

func (w *workload) note(id int64, b batch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.batches[id] = b
}

func (w *workload) insert(n *node) bool {
	id, values := w.serial.Add(1), make([]string, insertedRows)
	for k := range values {
		values[k] = fmt.Sprintf("(%d, %d, '')", k, id)
	}
	_, acknowledged := try(n, "INSERT INTO d.batches VALUES "+strings.Join(values, ", "))
	w.note(id, batch{rows: insertedRows, acknowledged: acknowledged})
	return acknowledged
}

// load sends one labelled batch to any node until one says that it is there, as a connector would.
func (w *workload) load() (acknowledged bool) {
	id := w.serial.Add(1)
	var csv []byte
	for k := range loadedRows {
		csv = fmt.Appendf(csv, "%d,%d,%x%x%x\n", k, id, rand.Uint64(), rand.Uint64(), rand.Uint64())
	}
	for ; !acknowledged && w.ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		reply, err := w.anyNode().load("batches", fmt.Sprint("batch-", id), bytes.NewReader(csv))
		acknowledged = err == nil && (reply.Status == "Success" || reply.ExistingJobStatus == "FINISHED")
	}
	w.note(id, batch{rows: loadedRows, acknowledged: acknowledged})
	return acknowledged
}

// verify is for when the clients have stopped.
func (w *workload) verify() {
	for at := range w.hosts {
		w.verifyBatches(w.node(at))
		var count int
		check(w.t, w.node(at).db.QueryRow("SELECT v FROM d.counter").Scan(&count))
		if count < w.raised || count > w.raised+w.perhapsRaised {
			w.t.Errorf("the counter is %d after %d increments and %d that may have failed", count, w.raised, w.perhapsRaised)
		}
	}
	w.verifyHistory()
	w.t.Logf("checked %d reads and writes, %d batches and %d increments", len(w.history), len(w.batches), w.raised)
}

func (w *workload) verifyBatches(n *node) {
	rows, err := table(n.db, "SELECT batch, count(*), sum(k) FROM d.batches GROUP BY batch")
	check(w.t, err)
	stored := map[int64]bool{}
	for _, row := range rows {
		id, err := strconv.ParseInt(row[0], 10, 64)
		check(w.t, err)
		if size := w.batches[id].rows; row[1] != fmt.Sprint(size) || row[2] != fmt.Sprint(size*(size-1)/2) {
			w.t.Errorf("batch %d of %d rows has %s, whose keys sum to %s", id, size, row[1], row[2])
		}
		stored[id] = true
	}
	for id, b := range w.batches {
		if b.acknowledged && !stored[id] {
			w.t.Errorf("batch %d of %d rows was acknowledged and is lost", id, b.rows)
		}
	}
}

func (w *workload) verifyHistory() {
	// A write of unknown outcome that nobody read fits at the end of any history, and would only slow the search.
	seen, byKey := map[int64]bool{}, make([][]porcupine.Operation, registers)
	for _, op := range w.history {
		a := op.Input.(access)
		seen[a.value], byKey[a.key] = seen[a.value] || !a.write, append(byKey[a.key], op)
	}
	register := porcupine.Model{
		Init: func() any { return int64(0) },
		Step: func(held, input, _ any) (bool, any) {
			a := input.(access)
			return a.write || a.value == held, a.value
		},
	}
	for key, history := range byKey {
		history = slices.DeleteFunc(history, func(op porcupine.Operation) bool { return op.Return == never && !seen[op.Input.(access).value] })
		if verdict := porcupine.CheckOperationsTimeout(register, history, patience); verdict != porcupine.Ok {
			w.t.Errorf("the %d operations on register %d are not shown to be linearizable: %s", len(history), key, verdict)
		}
	}
}
