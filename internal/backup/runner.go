package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/consensus"
	"tidemark/internal/filestore"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage"
	"tidemark/internal/txn"
)

const (
	poll = 200 * time.Millisecond
	// tabletsAtOnce is how many a job copies at a time.
	tabletsAtOnce = 4
)

// Config is what a Runner stands on.
type Config struct {
	Node   *txn.Node
	Logger *slog.Logger
	// Files is the file root, under which local repositories lie.
	Files filestore.Store
}

// Runner begins jobs on any node, and carries them out while it is run on the master. A job that it has not ended by
// then starts anew with the next run.
type Runner struct {
	Config
	export consensus.NodeCall[*exportRequest, *storage.Image]
	begun  chan struct{}
}

// New starts to serve the master.
func New(config Config) *Runner {
	r := &Runner{Config: config, begun: make(chan struct{}, 1)}
	r.export = consensus.OnNodes(r.Node.Log(), "backup.export", r.exportHere)
	return r
}

func snapshotOf(job *catalog.BackupJob) Snapshot {
	return Snapshot{Name: job.Snapshot, Timestamp: job.Timestamp}
}

// Begin checks what it can of a job, and logs it. A backup gets its timestamp from now.
func (r *Runner) Begin(ctx context.Context, job *catalog.BackupJob, now time.Time) error {
	repo, err := r.open(job.Repository)
	if err = cmp.Or(err, checkSnapshotName(job.Snapshot)); err != nil {
		return err
	}
	if job.Kind != catalog.Restores && repo.ReadOnly {
		return fmt.Errorf("repository '%s' is read only", repo.Name)
	}
	if job.Kind == catalog.BacksUp {
		job.Timestamp, err = now.Format(timestampLayout), r.checkBackup(ctx, repo, job)
	} else {
		var found Snapshot
		found, err = repo.find(ctx, snapshotOf(job))
		job.Timestamp = found.Timestamp
	}
	if err == nil && job.Kind == catalog.Restores {
		_, err = r.planRestore(ctx, repo, job)
	}
	if err == nil {
		err = r.Node.Alter(ctx, catalog.Change{Action: catalog.StepBackup, Backup: &catalog.BackupStep{Begun: job}})
	}
	select {
	case r.begun <- struct{}{}:
	default:
	}
	return err
}

// Drop removes a snapshot, and returns once that is done.
func (r *Runner) Drop(ctx context.Context, repository, name string) error {
	job := &catalog.BackupJob{Kind: catalog.Prunes, Repository: repository, Snapshot: name}
	after := r.Node.Catalog().LastID
	if err := r.Begin(ctx, job, time.Time{}); err != nil {
		return err
	}
	for {
		for _, listed := range r.Node.Catalog().Remote.Jobs {
			if listed.ID <= after || listed.Kind != job.Kind || snapshotOf(listed) != snapshotOf(job) || listed.Running() {
				continue
			}
			if listed.Failure != "" {
				return errors.New(listed.Failure)
			}
			return nil
		}
		select {
		case <-time.After(poll / 20):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Cancel ends a database's running job, which must be of a kind.
func (r *Runner) Cancel(ctx context.Context, database *catalog.Database, kind catalog.BackupKind) error {
	for _, job := range r.Node.Catalog().Remote.Jobs {
		if job.Running() && job.Database == database.ID && job.Kind == kind {
			return r.end(ctx, job, new(catalog.BackupStep), "cancelled by a user")
		}
	}
	return fmt.Errorf("database '%s' has no running %s", database.Name, kind)
}

func (r *Runner) end(ctx context.Context, job *catalog.BackupJob, step *catalog.BackupStep, failure string) error {
	return r.Node.Alter(ctx, catalog.Change{Action: catalog.StepBackup, Backup: step, Job: job.ID, Failure: failure})
}

// worker is the goroutine of a job.
type worker struct {
	stop context.CancelFunc
	done context.Context
}

// Run returns once ctx has ended and all work has stopped.
func (r *Runner) Run(ctx context.Context) {
	var work sync.WaitGroup
	defer work.Wait()
	workers := map[catalog.ID]worker{}
	for ctx.Err() == nil {
		for id, w := range workers {
			if job := r.Node.Catalog().BackupJob(id); w.done.Err() != nil {
				delete(workers, id)
			} else if job == nil || !job.Running() {
				w.stop()
			}
		}
		tidy := r.discardStaged(ctx, func(job catalog.ID) bool { return workers[job].done == nil }) == nil
		for _, job := range r.Node.Catalog().Remote.Jobs {
			if tidy && job.Running() && workers[job.ID].done == nil {
				running, stop := context.WithCancel(ctx)
				done, finish := context.WithCancel(context.Background())
				workers[job.ID] = worker{stop: stop, done: done}
				work.Go(func() {
					defer finish()
					defer stop()
					r.carryOut(running, job)
				})
			}
		}
		select {
		case <-time.After(poll):
		case <-r.begun:
		case <-ctx.Done():
		}
	}
}

func (r *Runner) carryOut(ctx context.Context, job *catalog.BackupJob) {
	failure := r.attempt(ctx, job)
	if failure == nil || ctx.Err() != nil || errors.Is(failure, catalog.ErrBackupEnded) {
		return
	}
	r.Logger.Warn("a "+string(job.Kind)+" has failed", "snapshot", job.Snapshot, "error", failure)
	_ = r.end(ctx, job, new(catalog.BackupStep), failure.Error()) // if this fails the job is run again
}

func (r *Runner) attempt(ctx context.Context, job *catalog.BackupJob) (err error) {
	defer sqlerr.Recover(&err)
	if timeout := job.Options.Timeout; timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, job.Began.Add(timeout), fmt.Errorf("it took longer than its timeout of %v", timeout))
		defer cancel()
	}
	repo, err := r.open(job.Repository)
	switch {
	case err != nil:
	case job.Kind == catalog.BacksUp:
		err = r.backUp(ctx, repo, job)
	case job.Kind == catalog.Restores:
		err = r.restore(ctx, repo, job)
	default:
		if err = repo.prune(ctx, snapshotOf(job)); err == nil {
			err = r.end(ctx, job, new(catalog.BackupStep), "")
		}
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// inParallel runs some work for each number below n, until one fails.
func inParallel(ctx context.Context, n int, work func(ctx context.Context, i int) error) error {
	group, working := errgroup.WithContext(ctx)
	group.SetLimit(tabletsAtOnce)
	for i := 0; i < n && working.Err() == nil; i++ {
		group.Go(func() (err error) {
			defer sqlerr.Recover(&err)
			return work(working, i)
		})
	}
	return cmp.Or(group.Wait(), context.Cause(ctx))
}

func databaseOf(in *catalog.Catalog, job *catalog.BackupJob) (*catalog.Database, error) {
	if database := in.DatabaseByID(job.Database); database != nil {
		return database, nil
	}
	return nil, errors.New("the database was dropped")
}
