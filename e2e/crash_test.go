package e2e

import (
	"bytes"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// writer commits batches 0, 1, 2... to a table of its own, one at a time. So after a crash the
// table must hold every acknowledged batch, and at most the one that was in flight.
type writer struct {
	table  string
	rows   int  // in each batch
	loads  bool // by labelled Stream Load, and not by INSERT
	unique bool // each batch replaces the rows of the one before

	acknowledged atomic.Int64
}

const padding = "some text that makes a load several megabytes"

func (w *writer) create(n *node) {
	model := "DUPLICATE"
	if w.unique {
		model = "UNIQUE"
	}
	n.execute(fmt.Sprintf("CREATE TABLE d.%s (k INT, batch INT, text VARCHAR(64)) %s KEY(k) DISTRIBUTED BY HASH(k) BUCKETS 3",
		w.table, model))
}

func (w *writer) load(n *node, batch int64) (loadReply, error) {
	var csv []byte
	for k := range w.rows {
		csv = fmt.Appendf(csv, "%d,%d,%s\n", k, batch, padding)
	}
	return n.load(w.table, fmt.Sprintf("%s-%d", w.table, batch), bytes.NewReader(csv))
}

func (w *writer) commit(n *node, batch int64) error {
	if w.loads {
		reply, err := w.load(n, batch)
		if err == nil && reply.Status != "Success" {
			n.t.Errorf("%s, batch %d: %+v", w.table, batch, reply)
			return fmt.Errorf("load refused: %s", reply.Message)
		}
		return err
	}
	values := make([]string, w.rows)
	for k := range values {
		values[k] = fmt.Sprintf("(%d, %d, '%s')", k, batch, padding)
	}
	_, err := n.db.Exec("INSERT INTO d." + w.table + " VALUES " + strings.Join(values, ", "))
	return err
}

// run commits until the server is gone.
func (w *writer) run(n *node, killed *atomic.Bool) {
	for {
		if err := w.commit(n, w.acknowledged.Load()); err != nil {
			if !killed.Load() {
				n.t.Errorf("%s: %v", w.table, err)
			}
			return
		}
		w.acknowledged.Add(1)
	}
}

// stored returns how many batches the table reflects, and requires each to be whole and there once.
func (w *writer) stored(n *node) int64 {
	rows, err := n.db.Query("SELECT batch, count(*), sum(k), min(text), max(text) FROM d." + w.table + " GROUP BY batch ORDER BY batch")
	check(n.t, err)
	defer rows.Close()
	var next int64
	for rows.Next() {
		var batch int64
		var count, sum int
		var least, greatest sql.NullString
		check(n.t, rows.Scan(&batch, &count, &sum, &least, &greatest))
		if count != w.rows || sum != w.rows*(w.rows-1)/2 || least.String != padding || greatest.String != padding {
			n.t.Fatalf("%s: batch %d has %d rows of %d, with keys that sum to %d and texts from %q to %q",
				w.table, batch, count, w.rows, sum, least.String, greatest.String)
		}
		if w.unique && next > 0 || !w.unique && batch != next {
			n.t.Fatalf("%s: batch %d follows batch %d", w.table, batch, next-1)
		}
		next = batch + 1
	}
	check(n.t, rows.Err())
	return next
}

// reconcile checks the table after a crash, and retries the load in doubt as a client would.
func (w *writer) reconcile(n *node) {
	acknowledged, stored := w.acknowledged.Load(), w.stored(n)
	if stored != acknowledged && stored != acknowledged+1 {
		n.t.Fatalf("%s: %d batches were acknowledged, but %d are stored", w.table, acknowledged, stored)
	}
	w.acknowledged.Store(stored)
	if !w.loads {
		return
	}
	for _, batch := range []int64{0, acknowledged - 1, acknowledged} {
		reply, err := w.load(n, batch)
		check(n.t, err)
		want := loadReply{TxnID: reply.TxnID, Status: "Success", Message: reply.Message}
		if batch < stored {
			want.Status, want.ExistingJobStatus = "Label Already Exists", "FINISHED"
		}
		if reply != want {
			n.t.Fatalf("%s: with %d batches stored, repeating batch %d gives %+v", w.table, stored, batch, reply)
		}
	}
	if stored := w.stored(n); stored != acknowledged+1 {
		n.t.Fatalf("%s: %d batches are stored after retrying batch %d", w.table, stored, acknowledged)
	}
	w.acknowledged.Store(acknowledged + 1)
}

func TestKillLosesNothingAcknowledged(t *testing.T) {
	writers := []*writer{
		{table: "one_row_inserts", rows: 1},
		{table: "inserts", rows: 7},
		{table: "upserts", rows: 7, unique: true},
		{table: "small_loads", rows: 50, loads: true},
		{table: "small_upsert_loads", rows: 50, loads: true, unique: true},
		{table: "large_loads", rows: 150_000, loads: true},
		{table: "large_upsert_loads", rows: 150_000, loads: true, unique: true},
	}
	dir := t.TempDir()
	n := start(t, dir)
	n.execute("CREATE DATABASE d")
	for _, w := range writers {
		w.create(n)
	}
	random := rand.New(rand.NewPCG(9, 9))
	for range 4 {
		crashUnderLoad(n, writers, time.Duration(random.IntN(150))*time.Millisecond)
		// A second crash may fall within recovery.
		recovering := launch(t, dir)
		time.Sleep(time.Duration(random.IntN(80)) * time.Millisecond)
		recovering.signal(os.Kill)

		n = start(t, dir)
		for _, w := range writers {
			w.reconcile(n)
		}
	}
}

// crashUnderLoad kills the server some time after every writer has committed a batch.
func crashUnderLoad(n *node, writers []*writer, delay time.Duration) {
	var killed atomic.Bool
	var running sync.WaitGroup
	defer func() {
		killed.Store(true)
		n.signal(os.Kill)
		running.Wait()
	}()
	before := make([]int64, len(writers))
	for i, w := range writers {
		before[i] = w.acknowledged.Load()
		running.Go(func() { w.run(n, &killed) })
	}
	for i, w := range writers {
		eventually(n.t, "a commit to "+w.table, func() bool { return w.acknowledged.Load() > before[i] || n.t.Failed() })
	}
	if n.t.Failed() {
		n.t.FailNow()
	}
	time.Sleep(delay)
}
