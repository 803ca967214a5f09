package engine

import (
	"context"
	"errors"

	"tidemark/internal/catalog"
	"tidemark/internal/ddl"
	"tidemark/internal/sql"
)

// alterTable commits all the clauses as one change. If the table changes first, they are checked anew.
func (s *Session) alterTable(ctx context.Context, alter *sql.AlterTable) error {
	return s.alterTableTo(ctx, alter, 0)
}

// alterTableTo is alterTable, given the history that has been filled for it, or 0.
func (s *Session) alterTableTo(ctx context.Context, alter *sql.AlterTable, filled catalog.ID) error {
	for {
		database, table, err := s.resolveTarget(alter.Table)
		if err != nil {
			return err
		}
		change, err := ddl.Alter(table, alter.Clauses, s.settings.zone)
		if err != nil {
			return err
		}
		change.Database = database.Name
		if name := newHistory(table, change.Table); name != "" && (table.History == nil || table.History.Table != filled) {
			err = s.alterWithHistory(ctx, alter, database, table, name)
		} else if change.Action == catalog.BeginRewrite {
			err = s.beginRewrite(ctx, change)
		} else if err = s.alter(ctx, change); err == nil && change.Table != nil {
			if ddl.FollowsClock(change.Table) {
				s.engine.partitions.Apply(ctx, table.ID)
			}
			err = s.engine.buildRollups(ctx, table, change.Table)
		}
		if !errors.Is(err, catalog.ErrOvertaken) {
			return err
		}
	}
}
