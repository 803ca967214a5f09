package engine

import (
	"context"
	"fmt"

	"tidemark/internal/load"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

// delete writes a tombstone for each matching row. The table's lock keeps those rows current until
// the commit.
func (s *Session) delete(ctx context.Context, statement *sql.Delete) (Result, error) {
	if statement.With != nil || statement.Using != nil {
		return Result{}, sqlerr.New(sqlerr.Unsupported, "this form of DELETE is not supported")
	}
	database, table, err := s.resolveTable(s.engine.node.Catalog(), statement.From.Table)
	if err != nil {
		return Result{}, err
	}
	mapping, read, err := load.ForDelete(s.planEnv(nil), table)
	if err != nil {
		return Result{}, err
	}
	tx, writer, err := s.beginWrite(ctx, database, table, nil, "")
	if err != nil {
		return Result{}, err
	}
	defer tx.Abort()
	unlock, err := tx.LockTable(ctx, table)
	if err != nil {
		return Result{}, err
	}
	defer unlock()

	snapshot := s.engine.node.Snapshot()
	defer snapshot.Release()
	_, current, err := s.resolveTable(snapshot.Catalog, statement.From.Table)
	if err != nil || current.ID != table.ID || current.Revision != table.Revision {
		return Result{}, fmt.Errorf("table '%s' was altered or dropped as the DELETE began; run it again", table.Name)
	}
	query, err := bind.Matching(s.planEnv(snapshot), statement.From, statement.Where, read)
	if err != nil {
		return Result{}, err
	}
	rows, err := s.writeQuery(ctx, snapshot, query, mapping.NewMapper(writer))
	if err != nil {
		return Result{}, err
	}
	_, err = tx.Commit(ctx)
	return Result{AffectedRows: rows}, err
}
