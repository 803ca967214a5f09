package engine

import (
	"context"
	"errors"
	"slices"
	"sync"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/query"
	"tidemark/internal/exec"
	"tidemark/internal/plan"
	"tidemark/internal/txn"
	"tidemark/internal/vector"
)

// maxRereads bounds the times that a statement starts again for the sake of other nodes.
const maxRereads = 5

// execEnv returns what all executions on the node have in common.
func (e *Engine) execEnv() exec.Env {
	return exec.Env{Pool: e.pool, Spill: e.spill, SpillRows: e.spillRows, CachedRows: e.cachedRows}
}

func (e *Engine) serveQueries() {
	if log := e.node.Log(); log.Clustered() {
		e.queries = query.Serve(log, e.node.Store(), e.budget, e.execEnv())
	}
}

// onCluster reports whether a query of a snapshot, which may be nil, may need other nodes.
func (e *Engine) onCluster(snapshot *txn.Snapshot) bool {
	return e.queries != nil && snapshot != nil && snapshot.Catalog.Placement != nil
}

func (s *Session) newJob(planned *plan.Query, env exec.Env, output exec.Output) *query.Job {
	job := &query.Job{
		Query: planned, Planning: s.planEnv(env.Snapshot), Env: env, Output: output,
		LeastSpreadRows: s.settings.leastSpreadRows, Pinned: s.releaseVersions,
	}
	if s.engine.spreadsAll {
		job.LeastSpreadRows = 0
	}
	return job
}

func (s *Session) releaseVersions() {
	if s.heldVersions != nil {
		s.heldVersions()
		s.heldVersions = nil
	}
}

// rereading runs a statement again, from its snapshot on, if the nodes that it reads could not serve it as it was
// planned. It has then given no row and changed nothing.
func (s *Session) rereading(ctx context.Context, statement func() error) error {
	defer s.releaseVersions()
	var holders []catalog.NodeID
	for attempt := 1; ; attempt++ {
		err := statement()
		passed, isPassed := errors.AsType[*query.PassedError](err)
		switch {
		case attempt > maxRereads:
			return err
		case errors.Is(err, query.ErrViewMissing) && !s.settings.tuning.NoViews:
			s.settings.tuning.NoViews = true
			defer func() { s.settings.tuning.NoViews = false }()
		case isPassed:
			holders = slices.Compact(slices.Sorted(slices.Values(append(holders, passed.Nodes...))))
		default:
			return err
		}
		s.releaseVersions()
		if s.heldVersions, err = s.engine.queries.Hold(ctx, holders); err != nil {
			return err
		}
	}
}

// sendFromCluster tells the sink of the columns only once the statement can no longer start again.
func (s *Session) sendFromCluster(ctx context.Context, snapshot *txn.Snapshot, planned *plan.Query, sink Sink) error {
	announce, output := sync.OnceValue(func() error { return sink.Columns(planned.Outputs) }), s.outputTo(sink)
	err := s.runQueryInto(ctx, snapshot, planned, func(inTurn func(func() error) error) func(*vector.Batch) error {
		if err := announce(); err != nil {
			return func(*vector.Batch) error { return err }
		}
		return output(inTurn)
	})
	if err != nil {
		return err
	}
	return announce()
}

// takesQueries reports whether the node is to answer a lookup by itself, if it has the replicas.
func (e *Engine) takesQueries(snapshot *txn.Snapshot) bool {
	backend := snapshot.Catalog.Placement.Backend(e.node.Log().Self())
	return backend != nil && !backend.NoQuery
}
