package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"tidemark/internal/exec/spill"
	"tidemark/internal/format"
	"tidemark/internal/load"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/txn"
)

const defaultLoadIdleTime = 5 * time.Second

// GroupCommitModes are the values of group_commit, the default first.
var GroupCommitModes = []string{"off_mode", "sync_mode", "async_mode"}

// LoadRequest describes a load.
type LoadRequest struct {
	Database, Table string
	Label           string // "": none
	Options         load.Options
	// TwoPhase only pre-commits the load, for EndLoad. It needs a label.
	TwoPhase bool
	// Fault is what was wrong with the request as it was read. The load fails with it, and is listed like any other.
	Fault error
}

// LoadResult says how far a load got, and where its time went.
type LoadResult struct {
	TxnID int64 // 0 if no transaction began
	load.Counts
	// If rows were rejected, FirstReject gives the place and the reason of one, and ErrorLog is the id of their log.
	FirstReject, ErrorLog string
	BeginTime, CommitTime time.Duration
	// Lost counts the loaded rows that another row of their key has outranked. It is nil if they were not counted.
	Lost *int64
}

// Load writes the rows of a source in one transaction. It takes the label before it reads, and fails
// with a *txn.LabelError if another write has it.
func (s *Session) Load(ctx context.Context, request *LoadRequest, source load.Source) (result LoadResult, err error) {
	defer sqlerr.Recover(&err)
	s.now = time.Now()
	statement := &sql.LoadData{Table: sql.TableName{Database: request.Database, Name: request.Table}}
	if err = cmp.Or(s.catchUp(ctx, statement), s.authorize(statement), request.Fault); err == nil {
		s.setDatabase(request.Database)
		result, err = s.load(ctx, request, source)
	}
	s.engine.metrics.loads.observe(time.Since(s.now), err)
	return result, s.recordLoad(request, &result, err)
}

func (s *Session) load(ctx context.Context, request *LoadRequest, source load.Source) (result LoadResult, err error) {
	e, options := s.engine, &request.Options
	if err := options.Validate(); err != nil {
		return result, err
	}
	database, table, err := s.resolveTarget(sql.TableName{Database: request.Database, Name: request.Table})
	if err != nil {
		return result, err
	}
	partitions, err := bind.Partitions(table, options.Partitions)
	if err != nil {
		return result, err
	}
	late := fmt.Errorf("the load took longer than its timeout of %s", options.Timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, options.Timeout, late)
	defer cancel()
	ctx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)
	tx, err := e.node.BeginLoad(database, request.Label, txn.Load{Table: table.ID, Client: s.host, Timeout: options.Timeout}, interrupt)
	if err != nil {
		return result, err
	}
	defer func() {
		if errors.Is(err, late) {
			tx.Fail(txn.ErrTimedOut)
		}
		tx.Fail(err)
	}()
	writer := tx.Writer(ctx, table, partitions)
	result.TxnID, result.BeginTime = int64(tx.ID), time.Since(s.now)

	stream := load.Stream{Table: table, Options: options, Writer: writer}
	if err := s.runStream(ctx, &stream, source, &result); err != nil {
		return result, err
	}
	start := time.Now()
	if request.TwoPhase {
		err = tx.Precommit(ctx)
	} else {
		var survivors int64
		var counted bool
		if survivors, counted, err = tx.CommitLoad(ctx); counted && err == nil {
			result.Lost = new(result.Loaded - survivors)
		}
	}
	result.CommitTime = time.Since(start)
	return result, err
}

// runStream lends a stream the engine's resources, and keeps a log of what it rejects.
func (s *Session) runStream(ctx context.Context, stream *load.Stream, source load.Source, result *LoadResult) error {
	e, options := s.engine, stream.Options
	stream.Env = s.planEnv(nil)
	stream.Env.Zone, stream.Env.StrictCast = cmp.Or(options.Zone, s.settings.zone), !options.Rules.Lenient
	stream.Env.ZeroIsID = true // a load copies rows that exist elsewhere
	space := spill.Space{Directory: e.spill}
	defer space.Close()
	stream.Account, stream.Workers, stream.IdleTime = e.budget.NewAccount(), e.workers, e.loadIdleTime
	defer stream.Account.Close()
	stream.Scratch = func() (format.ScratchFile, error) { return space.NewPlainFile() }

	counts, rejections, err := stream.Run(ctx, source)
	e.metrics.countRows(counts, err)
	if result.Counts = counts; len(rejections) > 0 {
		result.FirstReject = rejections[0].String()
		result.ErrorLog = e.errorLogs.add(s.principal, rejections, counts.Rejected, time.Now())
	}
	// An interrupted read does not know why. A source that fails may itself cancel the context.
	if cause := context.Cause(ctx); err != nil && cause != nil && !errors.Is(cause, context.Canceled) {
		return cause
	}
	return err
}
