package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
)

const (
	checkpoints       = 2
	rowsPerCheckpoint = 1500
)

var (
	errCrash   = errors.New("the job has crashed")
	labelClash = regexp.MustCompile(`Label \[.*\] has already been used, relate to txn \[(\d+)\]`)
	commitDone = regexp.MustCompile(`transaction \[\d+\] is already visible, not pre-committed`)
	abortDone  = regexp.MustCompile(`transaction \[\d+\] (is already|not found)`)
)

// sinkJob makes the calls of Flink's exactly-once sink.
type sinkJob struct {
	*node
	table string
	// stepsLeft counts down to the crash.
	stepsLeft int
	// saved is the last completed checkpoint, which outlasts a crash, and savedTxn its transaction.
	saved    int
	savedTxn string
}

func (j *sinkJob) step() error {
	if j.stepsLeft--; j.stepsLeft == 0 {
		return errCrash
	}
	return nil
}

func (j *sinkJob) label(checkpoint int) string { return fmt.Sprint("job_", j.table, "_", checkpoint) }

func (j *sinkJob) precommit(on *node, checkpoint int, body io.Reader) (loadReply, error) {
	return on.call(http.MethodPut, j.table+"/_stream_load", body, map[string]string{"label": j.label(checkpoint), "two_phase_commit": "true"})
}

func (j *sinkJob) decide(operation, txn string, done *regexp.Regexp) error {
	reply, err := j.call(http.MethodPut, "_stream_load_2pc", nil, map[string]string{"txn_operation": operation, "txn_id": txn})
	if check(j.t, err); reply.Status != "Success" && !done.MatchString(reply.Msg) {
		j.t.Fatalf("%s: %s of %s: %+v", j.table, operation, txn, reply)
	}
	return j.step()
}

// restore aborts what lingers after the saved checkpoint, and commits that one again.
func (j *sinkJob) restore() error {
	for checkpoint, lingers := j.saved+1, true; lingers; checkpoint++ {
		reply, err := j.precommit(j.node, checkpoint, nil)
		if check(j.t, err); reply.ExistingJobStatus == "FINISHED" {
			j.t.Fatalf("%s: an unsaved checkpoint was committed: %+v", j.table, reply)
		}
		txn, clash := reply.TxnID.String(), labelClash.FindStringSubmatch(reply.Message)
		if lingers = clash != nil; lingers {
			txn = clash[1]
		}
		if err := j.step(); err != nil {
			return err
		}
		if err := j.decide("abort", txn, abortDone); err != nil {
			return err
		}
	}
	if j.saved == 0 {
		return nil
	}
	return j.decide("commit", j.savedTxn, commitDone)
}

// stream sends a checkpoint's rows. A crash in the middle leaves the request open, as a lost machine would.
func (j *sinkJob) stream(checkpoint int) (txn string, err error) {
	var rows strings.Builder
	for i := range rowsPerCheckpoint {
		fmt.Fprintln(&rows, (checkpoint-1)*rowsPerCheckpoint+i)
	}
	body, sender := io.Pipe()
	j.t.Cleanup(func() { sender.Close() })
	replies, on := make(chan loadReply, 1), j.node
	go func() {
		reply, _ := j.precommit(on, checkpoint, body) // a lost reply has no status
		replies <- reply
	}()
	_, err = io.WriteString(sender, rows.String())
	check(j.t, err)
	eventually(j.t, "the load to begin", func() bool {
		reply, err := j.call(http.MethodGet, "get_load_state?label="+j.label(checkpoint), nil, nil)
		return err == nil && reply.Data == "PREPARE"
	})
	if err := j.step(); err != nil {
		return "", err
	}
	check(j.t, sender.Close())
	reply := <-replies
	if reply.Status != "Success" {
		j.t.Fatalf("%s: checkpoint %d: %+v", j.table, checkpoint, reply)
	}
	return reply.TxnID.String(), j.step()
}

func (j *sinkJob) run() error {
	err := j.restore()
	for err == nil && j.saved < checkpoints {
		var txn string
		if txn, err = j.stream(j.saved + 1); err != nil {
			break
		}
		j.saved, j.savedTxn = j.saved+1, txn
		if err = j.step(); err == nil {
			err = j.decide("commit", txn, commitDone)
		}
	}
	return err
}

// TestCheckpointsLoadOnceWhereverTheyCrash crashes a job at each of its steps, alone and with the
// server, and then again so many steps into its recovery.
func TestCheckpointsLoadOnceWhereverTheyCrash(t *testing.T) {
	const steps, rows = 2 + 4*checkpoints, checkpoints * rowsPerCheckpoint
	dir := t.TempDir()
	n := start(t, dir)
	n.execute("CREATE DATABASE d")
	for round := range 2 * steps {
		job := &sinkJob{node: n, table: fmt.Sprint("t", round)}
		n.execute("CREATE TABLE d." + job.table + " (id INT) DUPLICATE KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 2")
		for _, job.stepsLeft = range []int{1 + round/2, 1 + round%3} {
			if err := job.run(); !errors.Is(err, errCrash) {
				t.Fatalf("%s did not crash", job.table)
			}
			if round%2 == 1 {
				n.signal(os.Kill)
				n = start(t, dir)
				job.node = n
			}
		}
		check(t, job.run())
		var all, distinct int
		check(t, n.db.QueryRow("SELECT count(*), count(DISTINCT id) FROM d."+job.table).Scan(&all, &distinct))
		if all != rows || distinct != rows {
			t.Errorf("%s has %d rows, %d of them distinct, want %d", job.table, all, distinct, rows)
		}
	}
}
