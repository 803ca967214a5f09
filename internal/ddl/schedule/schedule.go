// Package schedule adds and drops partitions as time passes. It decides here, and changes tables only
// through the log, as an ALTER TABLE does.
package schedule

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/consensus"
	"tidemark/internal/cluster/rpc"
	"tidemark/internal/ddl"
	"tidemark/internal/sqlerr"
	"tidemark/internal/txn"
)

// Config is what a Scheduler stands on.
type Config struct {
	Node   *txn.Node
	Logger *slog.Logger
	// Now gives the time in the server's zone.
	Now func() time.Time
	// Interval says how far Now moves between two rounds.
	Interval func() time.Duration
	// Poll is how often the two are asked.
	Poll time.Duration
}

// Report tells how a table's rules last fared.
type Report struct {
	// Checked is when they were last applied, and Changed when that last made a difference.
	Checked, Changed time.Time
	// Adding and Dropping are what kept that part from being done, or empty.
	Adding, Dropping string
}

// Scheduler applies the rules of all tables. It is safe for concurrent use.
type Scheduler struct {
	Config
	// last is when the latest round began.
	last time.Time

	applyOnMaster consensus.MasterCall[catalog.ID, rpc.Nothing]
	askMaster     consensus.MasterCall[rpc.Nothing, map[catalog.ID]Report]

	mu      sync.Mutex
	reports map[catalog.ID]Report
}

// New returns a scheduler that does nothing unasked until it is run.
func New(config Config) *Scheduler {
	s := &Scheduler{Config: config, reports: map[catalog.ID]Report{}}
	s.applyOnMaster = consensus.OnMaster(s.Node.Log(), "partitions.apply", func(ctx context.Context, id catalog.ID) (rpc.Nothing, error) {
		if _, table := s.Node.Catalog().TableByID(id); table != nil {
			s.apply(ctx, table)
		}
		return rpc.Nothing{}, nil
	})
	s.askMaster = consensus.OnMaster(s.Node.Log(), "partitions.reports", func(context.Context, rpc.Nothing) (map[catalog.ID]Report, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		return maps.Clone(s.reports), nil
	})
	return s
}

// Run makes rounds until ctx ends.
func (s *Scheduler) Run(ctx context.Context) {
	poll := time.NewTicker(s.Poll)
	defer poll.Stop()
	if s.Node.Log().Clustered() { // another master may have missed a round
		s.last = time.Time{}
	}
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-poll.C:
			// Half a poll of slack keeps an interval of one poll from taking two.
			if s.last.IsZero() || s.Now().Sub(s.last).Abs()+s.Poll/2 >= s.Interval() {
				s.Round(ctx)
			}
		}
	}
}

// Round applies the rules of all tables. It must not be called while the scheduler runs.
func (s *Scheduler) Round(ctx context.Context) {
	began, ruled := s.Now(), map[catalog.ID]bool{}
	for _, database := range s.Node.Catalog().Databases {
		for _, table := range database.Tables {
			if ddl.FollowsClock(table) {
				ruled[table.ID] = true
				s.apply(ctx, table)
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.reports, func(table catalog.ID, _ Report) bool { return !ruled[table] })
	s.last = began
}

// Apply applies one table's rules now. What goes wrong is logged and reported, and tried again in the next round.
func (s *Scheduler) Apply(ctx context.Context, id catalog.ID) {
	if _, err := s.applyOnMaster(ctx, id); err != nil && ctx.Err() == nil {
		s.Logger.Warn("a table's rules are left to the next round", "table", id, "error", err)
	}
}

func (s *Scheduler) apply(ctx context.Context, table *catalog.Table) {
	now, id := s.Now(), table.ID
	dropped, dropErr := s.edit(ctx, table, func(t *catalog.Table) (catalog.PartitionEdit, error) { return ddl.Expire(t, now), nil })
	if dropped {
		_, table = s.Node.Catalog().TableByID(id)
	}
	added, addErr := s.edit(ctx, table, func(t *catalog.Table) (catalog.PartitionEdit, error) { return ddl.Extend(t, now) })
	if err := cmp.Or(addErr, dropErr); err != nil && ctx.Err() == nil {
		s.Logger.Warn("a table's partitions do not follow its rule", "table", id, "error", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	report := Report{Checked: now, Changed: s.reports[id].Changed, Adding: textOf(addErr), Dropping: textOf(dropErr)}
	if dropped || added {
		report.Changed = now
	}
	s.reports[id] = report
}

// edit commits what plan gives, even if that comes with an obstacle. A nil table has been dropped.
func (s *Scheduler) edit(
	ctx context.Context, table *catalog.Table, plan func(*catalog.Table) (catalog.PartitionEdit, error),
) (changed bool, err error) {
	defer sqlerr.Recover(&err)
	for ; table != nil && ddl.FollowsClock(table); _, table = s.Node.Catalog().TableByID(table.ID) {
		edit, obstacle := plan(table)
		if edit.Empty() {
			return false, obstacle
		}
		change := ddl.EditPartitions(table, edit)
		change.Recycled = edit.Removed // a mistaken rule or clock can be undone
		if err := s.Node.Alter(ctx, change); !errors.Is(err, catalog.ErrOvertaken) {
			return err == nil, cmp.Or(err, obstacle)
		}
	}
	return false, nil
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// Reports has one for each table whose rules the master has applied since its start.
func (s *Scheduler) Reports(ctx context.Context) (map[catalog.ID]Report, error) {
	return s.askMaster(ctx, rpc.Nothing{})
}
