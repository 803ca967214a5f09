package txn

import (
	"context"
	"time"

	"tidemark/internal/catalog"
)

// BuildRollup returns once the tablets of a table have derived one of its rollups from all their rows.
func (n *Node) BuildRollup(ctx context.Context, tableID catalog.ID, id catalog.RollupID) error {
	_, table := n.Catalog().TableByID(tableID)
	if table == nil {
		return catalog.ErrTableGone
	}
	return n.onReplicas(ctx, chore{Kind: deriving, Tablets: table.AllTablets(), Rollup: id})
}

// dropUnbuilt is for a start: the statements that were building rollups of a table before it are gone.
func (n *Node) dropUnbuilt(table *catalog.Table) error {
	for _, rollup := range table.Schema.Rollups {
		if !rollup.Building {
			continue
		}
		_, now := n.Catalog().TableByID(table.ID)
		change, _ := now.EndRollupJob(rollup.ID, "the server stopped", time.Now())
		if err := n.Alter(context.Background(), change); err != nil {
			return err
		}
	}
	return nil
}
