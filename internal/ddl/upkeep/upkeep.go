// Package upkeep carries out what the catalog leaves to the background: it runs the rewrites of tables, and empties the
// recycle bin of what has expired. All that it decides goes through the log.
package upkeep

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/consensus"
	"tidemark/internal/cluster/rpc"
	"tidemark/internal/sqlerr"
	"tidemark/internal/txn"
)

const poll = 500 * time.Millisecond

// Runner does that work while it is run. A rewrite that it has not ended by then starts anew with the next run, on any node.
type Runner struct {
	node   *txn.Node
	logger *slog.Logger
	work   sync.WaitGroup

	statuses consensus.MasterCall[rpc.Nothing, map[catalog.ID]Status]
	await    consensus.MasterCall[catalog.ID, rpc.Nothing]

	mu sync.Mutex
	// ctx is that of the latest run, or nil.
	ctx  context.Context
	jobs map[catalog.ID]*job
}

type job struct {
	rewriter *txn.Rewriter
	stop     context.CancelFunc
	done     chan struct{}
}

// New returns a runner that is idle.
func New(node *txn.Node, logger *slog.Logger) *Runner {
	r := &Runner{node: node, logger: logger}
	r.statuses = consensus.OnMaster(node.Log(), "upkeep.statuses", r.ownStatuses)
	r.await = consensus.OnMaster(node.Log(), "upkeep.await", func(ctx context.Context, id catalog.ID) (rpc.Nothing, error) {
		r.awaitOwn(ctx, id)
		return rpc.Nothing{}, nil
	})
	return r
}

// Run returns once ctx has ended and all work has stopped.
func (r *Runner) Run(ctx context.Context) {
	r.reset(ctx)
	defer r.work.Wait()
	defer r.reset(ctx)
	for ctx.Err() == nil {
		if err := r.tend(ctx); err != nil && ctx.Err() == nil {
			r.logger.Warn("the recycle bin could not be emptied", "error", err)
		}
		select {
		case <-time.After(poll):
		case <-ctx.Done():
		}
	}
}

// reset forgets all jobs. New ones start only while ctx lasts.
func (r *Runner) reset(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ctx, r.jobs = ctx, map[catalog.ID]*job{}
}

func (r *Runner) tend(ctx context.Context) (err error) {
	defer sqlerr.Recover(&err)
	r.Follow()
	current := r.node.Catalog()
	const longest = 1 << 32
	expired := time.Now().Add(-time.Duration(min(current.Setting(catalog.BinExpiry), longest)) * time.Second)
	if entries := current.Binned(); len(entries) == 0 || entries[0].Dropped.After(expired) {
		return nil
	}
	return r.node.Alter(ctx, catalog.Change{Action: catalog.ExpireBin, DroppedBy: expired})
}

// Follow starts the rewrites that the catalog has by now, and stops those that it has no more.
func (r *Runner) Follow() {
	r.mu.Lock()
	defer r.mu.Unlock()
	current := r.node.Catalog()
	for id, running := range r.jobs {
		if listed := current.Alteration(id); listed == nil || !listed.Ended.IsZero() {
			running.stop()
		}
	}
	for _, listed := range current.Alterations {
		if listed.Ended.IsZero() && r.jobs[listed.ID] == nil && r.ctx != nil && r.ctx.Err() == nil {
			_, table := current.TableByID(listed.Table)
			r.start(table)
		}
	}
}

func (r *Runner) start(table *catalog.Table) {
	ctx, stop := context.WithCancel(r.ctx)
	id, started := table.Rewrite.Job, &job{rewriter: r.node.NewRewriter(table), stop: stop, done: make(chan struct{})}
	r.jobs[id] = started
	r.work.Go(func() {
		defer close(started.done)
		defer stop()
		if failure := run(ctx, started.rewriter); failure != nil && ctx.Err() == nil {
			err := r.node.Alter(ctx, catalog.Change{Action: catalog.CancelRewrite, TableID: table.ID, Job: id, Failure: failure.Error()})
			if err != nil && ctx.Err() == nil && !errors.Is(err, catalog.ErrRewriteEnded) {
				r.logger.Error("a schema change failed, and starts anew at the next start", "table", table.Name, "error", errors.Join(failure, err))
				return
			}
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.jobs, id)
	})
}

func run(ctx context.Context, rewriter *txn.Rewriter) (err error) {
	defer sqlerr.Recover(&err)
	return rewriter.Run(ctx)
}

func (r *Runner) find(id catalog.ID) *job {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.jobs[id]
}

// Status tells how far a rewrite has got, and whether it waits for transactions.
type Status struct {
	Progress float64
	Waiting  bool
}

// Running returns the rewrites that the master runs, by their jobs.
func (r *Runner) Running(ctx context.Context) (map[catalog.ID]Status, error) {
	return r.statuses(ctx, rpc.Nothing{})
}

func (r *Runner) ownStatuses(context.Context, rpc.Nothing) (map[catalog.ID]Status, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	statuses := make(map[catalog.ID]Status)
	for id, running := range r.jobs {
		progress, waiting := running.rewriter.Status()
		statuses[id] = Status{Progress: progress, Waiting: waiting}
	}
	return statuses, nil
}

// Await returns once a job has stopped or waits for transactions, or when ctx ends or no master is left.
func (r *Runner) Await(ctx context.Context, id catalog.ID) { _, _ = r.await(ctx, id) }

func (r *Runner) awaitOwn(ctx context.Context, id catalog.ID) {
	r.Follow()
	for found := r.awaitStart(ctx, id); found != nil; {
		select {
		case <-found.done:
			return
		case <-ctx.Done():
			return
		case <-time.After(poll / 20):
		}
		if _, waiting := found.rewriter.Status(); waiting && r.node.Catalog().Alteration(id).Ended.IsZero() {
			return
		}
	}
}

// awaitStart returns a job, or nil if it has ended. One that was accepted before Run began starts only then.
func (r *Runner) awaitStart(ctx context.Context, id catalog.ID) *job {
	for {
		found, listed := r.find(id), r.node.Catalog().Alteration(id)
		if found != nil || listed == nil || !listed.Ended.IsZero() {
			return found
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(poll / 20):
		}
	}
}
