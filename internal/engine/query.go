package engine

import (
	"context"
	"math"

	"tidemark/internal/exec"
	"tidemark/internal/plan"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/txn"
	"tidemark/internal/vector"
)

// limited returns a query under sql_select_limit.
func (s *Session) limited(statement *sql.Select) *sql.Select {
	if statement.Limit == nil && s.settings.selectLimit < math.MaxInt64 {
		limited := *statement
		limited.Limit = &sql.Limit{Count: s.settings.selectLimit}
		statement = &limited
	}
	return statement
}

func (s *Session) query(ctx context.Context, statement *sql.Select, sink Sink) error {
	snapshot := s.engine.node.Snapshot()
	defer snapshot.Release()
	if done, err := s.lookUp(ctx, snapshot, statement, sink); done {
		return err
	}
	query, err := bind.Select(s.planEnv(snapshot), s.limited(statement))
	if err != nil {
		return err
	}
	return s.send(ctx, snapshot, query, sink)
}

// send runs a query into a sink.
func (s *Session) send(ctx context.Context, snapshot *txn.Snapshot, query *plan.Query, sink Sink) error {
	if err := s.checkJoinSize(query); err != nil {
		return err
	}
	if s.engine.onCluster(snapshot) {
		return s.sendFromCluster(ctx, snapshot, query, sink)
	}
	if err := sink.Columns(query.Outputs); err != nil {
		return err
	}
	return s.runQueryInto(ctx, snapshot, query, s.outputTo(sink))
}

func (s *Session) checkJoinSize(query *plan.Query) error {
	if query.KeptProduct <= float64(s.settings.maxJoinSize) {
		return nil
	}
	return sqlerr.New(sqlerr.TooBigSelect, "a join without an equality, a lateral view or a union would have to keep up to %.2g rows, "+
		"and max_join_size is %d; add a condition, or raise that variable", query.KeptProduct, s.settings.maxJoinSize)
}

func (s *Session) outputTo(sink Sink) exec.Output {
	if parallel, ok := sink.(ParallelSink); ok {
		return s.counted(parallel.Worker)
	}
	return s.counted(exec.Serial(sink.Rows))
}

// runQuery passes a query's rows to consume. The snapshot may be nil if it reads no table.
func (s *Session) runQuery(ctx context.Context, snapshot *txn.Snapshot, query *plan.Query, consume func(*vector.Batch) error) error {
	return s.runQueryInto(ctx, snapshot, query, exec.Serial(consume))
}

func (s *Session) runQueryInto(ctx context.Context, snapshot *txn.Snapshot, query *plan.Query, output exec.Output) error {
	if err := s.checkJoinSize(query); err != nil {
		return err
	}
	account := s.engine.budget.NewAccount()
	defer account.Close()
	env := s.engine.execEnv()
	env.Snapshot, env.Account, env.Profile = snapshot, account, s.profile
	if !s.engine.onCluster(snapshot) {
		return exec.Run(ctx, env, query, output)
	}
	spread, err := s.engine.queries.Run(ctx, s.newJob(query, env, output))
	if s.profile != nil {
		s.profiled = spread
	}
	return err
}

// planEnv returns the running statement's surroundings. The snapshot may be nil if it reads no table.
func (s *Session) planEnv(snapshot *txn.Snapshot) *plan.Env { return &s.statementEnv(snapshot).Env }

func (s *Session) statementEnv(snapshot *txn.Snapshot) *statementEnv {
	env := &statementEnv{session: s, snapshot: snapshot}
	env.Env = plan.Env{
		Listers:      env,
		Files:        env,
		Constants:    &s.constants,
		Refreshes:    s.engine.refreshes,
		Database:     s.database,
		Variable:     s.readVariable,
		User:         s.user,
		Host:         s.host,
		Account:      s.principal.Identity,
		Rights:       s.rights,
		ConnectionID: s.connectionID,
		LastInsertID: s.lastInsertID,
		ZeroIsID:     s.settings.zeroIsID,
		Now:          s.now,
		Zone:         s.settings.zone,
		StrictCast:   s.settings.strictCast,
		ShowHidden:   s.settings.showHidden,
		MaxRecursion: s.settings.maxRecursion,
		LooseGroupBy: s.settings.looseGroupBy,
		Tuning:       s.settings.tuning,
	}
	if snapshot != nil {
		env.Catalog, env.RowCount, env.ColumnStats = snapshot.Catalog, snapshot.RowCount, snapshot.ColumnStats
		env.PathStats, env.Rollups = snapshot.PathStats, env
	}
	return env
}
