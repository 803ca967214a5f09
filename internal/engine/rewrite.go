package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/ddl/upkeep"
	"tidemark/internal/sql"
	"tidemark/internal/system"
)

// rewriteWait is how long ALTER TABLE waits for its job, so that on a small table it is done on return.
const rewriteWait = 2 * time.Second

// RunningRewrites implements system.Session.
func (s *Session) RunningRewrites() (map[catalog.ID]upkeep.Status, error) {
	return s.engine.upkeep.Running(s.running)
}

// beginRewrite logs a change that starts a job, and fails if that does while the statement waits.
func (s *Session) beginRewrite(ctx context.Context, change catalog.Change) error {
	job, err := s.engine.node.BeginRewrite(ctx, change)
	if err != nil {
		return err
	}
	ctx, stop := context.WithTimeout(ctx, rewriteWait)
	defer stop()
	s.engine.upkeep.Await(ctx, job)
	if listed := s.engine.node.Catalog().Alteration(job); listed != nil && listed.Failure != "" {
		return fmt.Errorf("table '%s' stays as it was: %s", change.Table.Name, system.FailureFor(s.rights, change.Database, change.Table.Name, listed))
	}
	return nil
}

func (s *Session) cancelRewrite(ctx context.Context, cancel *sql.CancelAlter) error {
	_, table, err := s.resolveTable(s.engine.node.Catalog(), cancel.Table)
	if err != nil {
		return err
	}
	if err = catalog.ErrRewriteEnded; table.Rewrite != nil {
		err = s.engine.node.Alter(ctx, catalog.Change{Action: catalog.CancelRewrite, TableID: table.ID, Job: table.Rewrite.Job, Failure: catalog.CancelledByUser})
	}
	if errors.Is(err, catalog.ErrRewriteEnded) {
		return fmt.Errorf("table '%s' has no unfinished schema change", table.Name)
	}
	if err == nil {
		s.engine.upkeep.Await(ctx, table.Rewrite.Job)
	}
	return err
}
