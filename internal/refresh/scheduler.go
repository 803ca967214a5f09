// Package refresh keeps asynchronous materialized views. A refresh is requested through the log, by a statement or by
// the scheduler here, and stays pending in the catalog until the entry that puts its last rows in place.
package refresh

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/consensus"
	"tidemark/internal/cluster/rpc"
	"tidemark/internal/plan"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/txn"
)

// maxRunning is how many views are refreshed at a time.
const maxRunning = 4

// Config is what a Scheduler stands on.
type Config struct {
	Node   *txn.Node
	Logger *slog.Logger
	Clock  func() time.Time
	// Poll is how often the clock and the log are looked at. No commit does anything for a view.
	Poll time.Duration
	// SessionOf returns a new session of a view's owner.
	SessionOf func(*catalog.Materialized) Session
}

// Session is what a refresh needs of the engine.
type Session interface {
	Env(*txn.Snapshot) *plan.Env
	// Fill commits the rows of a query to a table.
	Fill(context.Context, *txn.Snapshot, *plan.Query, *catalog.Database, *catalog.Table) error
}

// Scheduler requests the refreshes that are due, and runs all that are pending. It is safe for concurrent use.
type Scheduler struct {
	Config
	index atomic.Pointer[index]
	wake  chan struct{}
	work  sync.WaitGroup
	// watched has a version at which each view's tables were unchanged. Only the scheduler's own goroutine uses it.
	watched   map[catalog.ID]uint64
	askMaster consensus.MasterCall[rpc.Nothing, Running]

	mu      sync.Mutex
	running map[catalog.ID]*run
	// rested is when each view may next be refreshed for a commit.
	rested map[catalog.ID]time.Time
}

// New returns a scheduler that answers for views, and does nothing until it is run.
func New(config Config) *Scheduler {
	s := &Scheduler{
		Config: config, wake: make(chan struct{}, 1),
		watched: map[catalog.ID]uint64{}, running: map[catalog.ID]*run{}, rested: map[catalog.ID]time.Time{},
	}
	s.askMaster = consensus.OnMaster(s.Node.Log(), "refresh.running", s.ownRunning)
	return s
}

// Run also takes up the refreshes that were interrupted. When ctx ends it interrupts its own, which stay pending.
func (s *Scheduler) Run(ctx context.Context) {
	defer s.work.Wait()
	poll := time.NewTicker(s.Poll)
	defer poll.Stop()
	for ctx.Err() == nil {
		if err := s.round(ctx); err != nil && ctx.Err() == nil {
			s.Logger.Warn("a materialized view's refresh was not started", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-poll.C:
		case <-s.wake:
		}
	}
}

// Wake has the scheduler look at the catalog now.
func (s *Scheduler) Wake() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Now implements plan.Refreshes.
func (s *Scheduler) Now() time.Time { return s.Clock() }

// LastWrite implements plan.Refreshes.
func (s *Scheduler) LastWrite(partition *catalog.Partition) (version, writes uint64) {
	last := s.Node.WritesTo(partition)
	return last.Version, last.Count
}

// Request makes a refresh pending, durably.
func (s *Scheduler) Request(ctx context.Context, view *catalog.Table, task catalog.RefreshTask) error {
	defer s.Wake()
	task.Created = s.Now()
	return s.step(ctx, view.ID, catalog.RefreshStep{Request: &task})
}

func (s *Scheduler) step(ctx context.Context, view catalog.ID, step catalog.RefreshStep) error {
	return s.Node.Alter(ctx, catalog.Change{Action: catalog.StepRefresh, TableID: view, Refresh: &step})
}

func (s *Scheduler) round(ctx context.Context) (err error) {
	defer sqlerr.Recover(&err)
	views := s.indexOf(s.Node.Catalog()).views
	s.forgetAllBut(views)
	for _, v := range views {
		if view := v.table.Materialized; len(view.Pending) == 0 && !view.Paused && s.isDue(v) {
			err = cmp.Or(err, s.Request(ctx, v.table, catalog.RefreshTask{Method: view.Refresh.Method, Triggered: true}))
		}
	}
	s.startPending(ctx)
	return err
}

// forgetAllBut also stops the refreshes of views that are gone.
func (s *Scheduler) forgetAllBut(views map[catalog.ID]located) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, running := range s.running {
		if views[id].table == nil {
			running.cancel()
		}
	}
	maps.DeleteFunc(s.rested, func(id catalog.ID, _ time.Time) bool { return views[id].table == nil })
	maps.DeleteFunc(s.watched, func(id catalog.ID, _ uint64) bool { return views[id].table == nil })
}

func (s *Scheduler) isDue(v located) bool {
	switch view, now := v.table.Materialized, s.Now(); view.Refresh.Trigger {
	case sql.OnSchedule: // times that were missed make one refresh
		return !now.Before(view.First) && now.Add(-(now.Sub(view.First) % view.Every)).After(view.Triggered)
	case sql.OnCommit:
		return s.isRested(v.table.ID) && s.tablesChanged(v)
	}
	return false
}

func (s *Scheduler) isRested(view catalog.ID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.running[view] == nil && !time.Now().Before(s.rested[view])
}

// tablesChanged reports whether they have since the last refresh began, whether or not that succeeded.
func (s *Scheduler) tablesChanged(v located) bool {
	snapshot := s.Node.Snapshot()
	defer snapshot.Release()
	view, now := v.table.Materialized, snapshot.Version()
	if s.watched[v.table.ID] == now {
		return false
	}
	d, err := bind.Define(s.SessionOf(view).Env(snapshot), v.name, view, nil)
	if err == nil && len(d.Unsynced(view, view.Seen, nil)) > 0 {
		return true
	}
	s.watched[v.table.ID] = now
	return false
}

// startPending starts the refreshes that have waited longest.
func (s *Scheduler) startPending(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A refresh ends in the catalog before it leaves running, so that with the lock held none is started twice.
	var waiting []*catalog.Table
	for id, v := range s.indexOf(s.Node.Catalog()).views {
		if len(v.table.Materialized.Pending) > 0 && s.running[id] == nil {
			waiting = append(waiting, v.table)
		}
	}
	slices.SortFunc(waiting, func(a, b *catalog.Table) int {
		return cmp.Compare(a.Materialized.Pending[0].ID, b.Materialized.Pending[0].ID)
	})
	for _, view := range waiting[:min(len(waiting), maxRunning-len(s.running))] {
		ctx, cancel := context.WithCancel(ctx)
		r := &run{Scheduler: s, view: view.ID, cancel: cancel, task: *view.Materialized.Pending[0]}
		r.task.Started, s.running[view.ID] = s.Now(), r
		s.work.Go(func() { s.finish(ctx, r) })
	}
}

// finish runs a refresh. The view then rests as long as that took, so that commits never keep it running.
func (s *Scheduler) finish(ctx context.Context, r *run) {
	began := time.Now()
	if err := r.complete(ctx); err == nil {
		defer s.Wake()
	} else if ctx.Err() == nil {
		s.Logger.Warn("the end of a materialized view's refresh was not recorded", "view", r.view, "error", err)
	}
	r.cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.running, r.view)
	s.rested[r.view] = time.Now().Add(max(time.Since(began), s.Poll))
}

// Running has the refreshes that are under way, by their views.
type Running map[catalog.ID]catalog.RefreshTask

// Running asks the master, which runs them.
func (s *Scheduler) Running(ctx context.Context) (Running, error) {
	return s.askMaster(ctx, rpc.Nothing{})
}

func (s *Scheduler) ownRunning(context.Context, rpc.Nothing) (Running, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	running := make(Running)
	for view, r := range s.running {
		running[view] = r.task
	}
	return running, nil
}

// Tasks returns the refreshes of a view that are remembered or pending, the earliest first.
func (running Running) Tasks(view *catalog.Table) []*catalog.RefreshTask {
	tasks, first := slices.Concat(view.Materialized.History, view.Materialized.Pending), len(view.Materialized.History)
	if task, runs := running[view.ID]; runs && first < len(tasks) && tasks[first].ID == task.ID {
		tasks[first] = &task
	}
	return tasks
}
