package routine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/load/kafka"
	"tidemark/internal/sqlerr"
	"tidemark/internal/txn"
)

const (
	// The wait before another try doubles from firstWait to longestWait.
	firstWait   = 100 * time.Millisecond
	longestWait = time.Minute
	// patientTries fail in a row before the job shows as paused.
	patientTries = 5
	// A connection that has served for steadyTime has ended a row of failures, and so has one that loaded messages.
	steadyTime = 30 * time.Second
)

// runner runs one epoch of a job.
type runner struct {
	*Config
	// job is as of the runner's last commit.
	job      *catalog.Job
	status   *status
	settings *settings
	// failedBatches counts those that the log does not know of yet.
	failedBatches int64
}

func (r *runner) run(ctx context.Context) {
	for kafka.Sleep(ctx, waitAfter(r.status.view().failures)) {
		err := r.try(ctx)
		if ctx.Err() != nil || errors.Is(err, txn.ErrStaleJob) {
			return
		}
		if errors.Is(err, kafka.ErrChanged) {
			continue
		}
		passing := mayPass(err)
		if failures := r.status.fail(err); passing && (failures < patientTries || r.job.Reason == err.Error()) {
			continue
		}
		r.Logger.Warn("pausing a routine load job", "database", r.job.Database, "job", r.job.Name, "retrying", passing, "reason", err)
		if err = r.pause(err, passing); err == nil || errors.Is(err, txn.ErrStaleJob) {
			return
		}
	}
}

func waitAfter(failures int) time.Duration {
	if failures == 0 {
		return 0
	}
	return min(firstWait<<min(failures-1, 20), longestWait)
}

// mayPass reports whether an error has a cause other than the job's definition or its data.
func mayPass(err error) bool {
	_, ofBrokers := errors.AsType[kafka.BrokerError](err)
	return ofBrokers || sqlerr.CodeOf(err) == sqlerr.OutOfMemory || sqlerr.CodeOf(err) == sqlerr.Conflict
}

func (r *runner) pause(cause error, retrying bool) error {
	return r.Node.ChangeJob(r.job.ID, func(job *catalog.Job) error {
		if job.Epoch != r.job.Epoch {
			return txn.ErrStaleJob
		}
		job.SetState(catalog.JobPaused, cause.Error(), time.Now())
		job.Retrying = retrying
		job.Progress.FailedBatches += r.failedBatches
		return nil
	})
}

// try connects, and loads batches from the committed offsets until something goes wrong.
func (r *runner) try(ctx context.Context) (err error) {
	defer sqlerr.Recover(&err)
	if r.settings, err = parseSettings(r.job); err != nil {
		return err
	}
	if err := r.Authorize(r.job); err != nil {
		return err
	}
	client, err := connect(ctx, r.job)
	if err != nil {
		return err
	}
	defer client.Close()
	if err := r.position(ctx, client); err != nil {
		return err
	}
	defer time.AfterFunc(steadyTime, r.status.forgive).Stop()
	feed := r.startFeed(ctx, client)
	defer feed.close()
	for err == nil {
		if err = feed.await(); err == nil {
			err = r.loadBatch(ctx, feed)
		}
	}
	return err
}

func connect(ctx context.Context, job *catalog.Job) (*kafka.Client, error) {
	config, err := kafka.NewConfig(job.Source)
	if err != nil {
		return nil, err
	}
	return config.Connect(ctx)
}

// position commits the offset at which each partition is read, before any is.
func (r *runner) position(ctx context.Context, client *kafka.Client) (err error) {
	job, progress, starts := r.job, r.job.Progress, make(map[int32]kafka.Start)
	for partition, text := range job.Starts {
		if starts[partition], err = kafka.ParseStart(text, r.settings.options.Zone); err != nil {
			return err
		}
	}
	reusesOffset := false
	progress.Offsets, err = client.Locate(ctx, func(partition int32) kafka.Start {
		if start, given := starts[partition]; given {
			return start
		}
		if offset, known := job.Progress.Offsets[partition]; known {
			reusesOffset = true
			return kafka.At(offset)
		}
		if len(job.Progress.Offsets) > 0 {
			return r.settings.defaultStart.ForNewPartition()
		}
		return r.settings.defaultStart
	})
	if err != nil {
		return err
	}
	progress.TopicID = client.TopicID()
	if before := job.Progress.TopicID; reusesOffset && before != "" && before != progress.TopicID {
		return fmt.Errorf("the topic '%s' is not the one that the job's offsets are of, but another of the same name; "+
			"say where to go on in every partition with ALTER ROUTINE LOAD, %s and %s",
			job.Source[kafka.TopicProperty], kafka.PartitionsProperty, kafka.OffsetsProperty)
	}
	// Metadata that is behind may lack a partition, whose offset must last.
	for partition, offset := range job.Progress.Offsets {
		if _, listed := progress.Offsets[partition]; !listed && reusesOffset {
			progress.Offsets[partition] = offset
		}
	}
	tx, _, err := r.begin()
	if err != nil {
		return err
	}
	return r.commit(ctx, tx, progress)
}

func (r *runner) begin() (*txn.Txn, target, error) {
	database, table, err := r.job.Target(r.Node.Catalog())
	if err != nil {
		return nil, target{}, err
	}
	tx, err := r.Node.Begin(database, "")
	return tx, target{database, table}, err
}

// target is where a batch goes. Without a table, its messages name theirs.
type target struct {
	database *catalog.Database
	table    *catalog.Table
}

func (r *runner) commit(ctx context.Context, tx *txn.Txn, progress catalog.Progress) error {
	if err := r.Authorize(r.job); err != nil {
		tx.Abort()
		return err
	}
	progress.FailedBatches += r.failedBatches
	tx.Advance(r.job, progress)
	if _, err := tx.Commit(ctx); err != nil {
		return err
	}
	job := r.Node.Job(r.job.ID)
	if job == nil || job.Epoch != r.job.Epoch {
		return txn.ErrStaleJob
	}
	r.job, r.failedBatches = job, 0
	return nil
}
