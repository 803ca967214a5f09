package engine

import (
	"context"

	"tidemark/internal/catalog"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
)

func (s *Session) repairTable(ctx context.Context, statement *sql.RepairTable) error {
	_, table, err := s.resolveTable(s.engine.node.Catalog(), statement.Table)
	if err != nil {
		return err
	}
	partitions, err := bind.Partitions(table, statement.Partitions)
	if err != nil {
		return err
	}
	return s.engine.repairs.Urge(ctx, catalog.TabletsOf(table.Among(partitions)), statement.Cancel)
}
