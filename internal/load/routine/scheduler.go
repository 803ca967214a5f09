// Package routine runs Routine Load jobs: series of loads from Kafka, each of which commits its rows and its
// offsets as one.
//
// The log holds all that must last. A job is run by one goroutine for each of its epochs, which needs no
// warning of a change: the log refuses a batch from an earlier epoch.
package routine

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"tidemark/internal/access"
	"tidemark/internal/catalog"
	"tidemark/internal/cluster/consensus"
	"tidemark/internal/cluster/rpc"
	"tidemark/internal/load"
	"tidemark/internal/memory"
	"tidemark/internal/sqlerr"
	"tidemark/internal/txn"
)

// Load is one table's part of a batch.
type Load struct {
	Job         *catalog.Job
	Txn         *txn.Txn
	Table       *catalog.Table
	Options     *load.Options
	MaxRejected int64
	Source      load.Source
}

// Written says what became of a Load's rows, even if it failed.
type Written struct {
	load.Counts
	// If rows were rejected, FirstReject describes one, and ErrorLog is the id of their log.
	FirstReject, ErrorLog string
}

// Config is what jobs need of the server.
type Config struct {
	Node   *txn.Node
	Budget *memory.Budget
	Logger *slog.Logger
	// Write adds a load's rows to its transaction, as the job's user.
	Write func(context.Context, *Load) (Written, error)
	// Authorize fails if a job's owner may not write what the job does.
	Authorize func(*catalog.Job) error
	// RecordBatch is told of each that has ended, whether or not it was committed.
	RecordBatch func(job *catalog.Job, began time.Time, counts load.Counts, err error)
	// LogRejections returns the id of a new error log, of the first among so many rows.
	LogRejections func(owner access.Principal, first []load.Rejection, rejected int64) string
	// ErrorLogURL, followed by a log's id, is where to read it.
	ErrorLogURL string
}

// Scheduler keeps every active job running. It is safe for concurrent use.
type Scheduler struct {
	Config
	running sync.WaitGroup
	// These take the IDs of jobs to the master, which runs them and so has their statuses.
	survey         consensus.MasterCall[[]uint64, map[uint64]Live]
	forgive, await consensus.MasterCall[uint64, rpc.Nothing]

	mu       sync.Mutex
	statuses map[uint64]*status
}

// New returns a scheduler that can change and describe jobs, and runs none until it is run.
func New(config Config) *Scheduler {
	s, log := &Scheduler{Config: config, statuses: make(map[uint64]*status)}, config.Node.Log()
	s.survey = consensus.OnMaster(log, "jobs.survey", s.surveyOwn)
	s.forgive = consensus.OnMaster(log, "jobs.forgive", func(_ context.Context, id uint64) (rpc.Nothing, error) {
		s.statusOf(id).forgive()
		return rpc.Nothing{}, nil
	})
	s.await = consensus.OnMaster(log, "jobs.await", s.awaitOwn)
	return s
}

func (s *Scheduler) spawn(work func()) {
	s.running.Go(func() {
		defer sqlerr.Recover(new(error)) // which logs the panic
		work()
	})
}

// Run runs the jobs until ctx ends, and then discards the batches that are under way.
func (s *Scheduler) Run(ctx context.Context) {
	defer s.running.Wait()
	type term struct{ job, epoch uint64 }
	running := make(map[term]context.CancelFunc)
	for ctx.Err() == nil {
		outdated, known := running, make(map[uint64]bool)
		running = make(map[term]context.CancelFunc)
		for _, job := range s.Node.Jobs() {
			t := term{job.ID, job.Epoch}
			if known[job.ID] = true; outdated[t] != nil {
				running[t] = outdated[t]
				delete(outdated, t)
			} else if job.Active() {
				running[t] = s.startRunner(ctx, job)
			}
		}
		for _, cancel := range outdated {
			cancel()
		}
		s.mu.Lock()
		maps.DeleteFunc(s.statuses, func(id uint64, _ *status) bool { return !known[id] && s.Node.Job(id) == nil })
		s.mu.Unlock()
		select {
		case <-s.Node.JobsChanged():
		case <-ctx.Done():
		}
	}
}

func (s *Scheduler) startRunner(ctx context.Context, job *catalog.Job) context.CancelFunc {
	ctx, cancel := context.WithCancel(ctx)
	r := &runner{Config: &s.Config, job: job, status: s.statusOf(job.ID)}
	s.spawn(func() { r.run(ctx) })
	return cancel
}

func (s *Scheduler) statusOf(id uint64) *status {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.statuses[id] == nil {
		s.statuses[id] = new(status)
	}
	return s.statuses[id]
}
