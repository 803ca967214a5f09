package backup

import (
	"context"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/sql"
	"tidemark/internal/storage"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// A table that is restored as a new one goes on with its saved history. One that exists goes on with its own, in which
// the restored partitions begin with the rows that they bring.

// listHistories adds the histories of the listed tables. That of a table which gets another name is named after it.
func listHistories(database *catalog.Database, listed map[string]sql.BackupObject) {
	for _, table := range database.Tables {
		object, isListed := listed[table.Name]
		history, err := database.HistoryOf(table)
		if !isListed || err != nil {
			continue
		}
		if _, isListed := listed[history.Name]; !isListed {
			added := sql.BackupObject{Name: history.Name}
			if object.As != "" {
				added.As = object.As + "_history"
			}
			listed[history.Name] = added
		}
	}
}

// pairHistories puts each history whose table is new after all tables. It leaves out one whose table exists, unless that
// was asked for under another name.
func (p *restorePlan) pairHistories(in *catalog.Catalog) {
	keepers := map[catalog.ID]*restoredTable{}
	for _, t := range p.tables {
		if t.Saved.KeepsHistory() {
			keepers[t.Saved.History.Table] = t
		}
	}
	var tables, histories []*restoredTable
	for _, t := range p.tables {
		switch keeper := keepers[t.Saved.ID]; {
		case keeper != nil && keeper.into == nil:
			t.keeper, t.into, t.staged = keeper, nil, t.Staging(in, nil)
			histories = append(histories, t)
			if interval, given := keeper.Saved.Properties[catalog.ReconcileProperty]; given {
				keeper.staged.Properties[catalog.ReconcileProperty] = interval
				keeper.staged.Schema.ReconcileInterval = keeper.Saved.Schema.ReconcileInterval
			}
		case keeper == nil || t.renamed:
			tables = append(tables, t)
		}
	}
	p.tables = slices.Concat(tables, histories)
}

// importHistory stages the changes in a tablet of a saved history. They name versions and partitions of the log that they come
// from. So the versions, of which none is past last, become negative, and so do the IDs of the partitions that are not restored.
func (r *Runner) importHistory(
	ctx context.Context, repo *repository, last uint64, t *restoredTable, tablet catalog.ID, rowsets []storage.RowsetImage,
) (storage.Write, error) {
	successors := map[int64]int64{}
	if t.keeper != nil {
		for i, saved := range t.keeper.Partitions {
			successors[int64(saved.ID)] = int64(t.keeper.staged.Partitions[i].ID)
		}
	}
	store, schema := r.Node.Store(), t.Saved.Schema
	committedAt, restoredAt, partitionAt := schema.WithRole(catalog.CommitVersion), schema.Find(catalog.HistoryRestored), schema.Find(catalog.HistoryPartition)
	shape := store.Shape(t.staged)
	stage := store.NewStage(ctx, shape)
	defer stage.Close()
	restate := func(batch *vector.Batch) error {
		live := batch.LiveRows(nil)
		var versions, partitions vector.Builder
		versions.Reset(types.Integral)
		partitions.Reset(types.Integral)
		newVersions, newPartitions := versions.ExtendInts(len(live)), partitions.ExtendInts(len(live))
		for i, row := range live {
			version, partition := batch.Columns[restoredAt], batch.Columns[partitionAt].Int(int(row))
			if version.IsNull(int(row)) {
				version = batch.Columns[committedAt]
			}
			newVersions[i] = version.Int(int(row)) - int64(last) - 1
			if newPartitions[i] = successors[partition]; newPartitions[i] == 0 {
				newPartitions[i] = min(partition, -partition)
			}
		}
		rows := shape.Extract(batch.Columns, live)
		rows[restoredAt], rows[partitionAt] = versions.Pack(), partitions.Pack()
		return stage.Add(rows, []storage.Share{{Tablet: tablet, To: len(live)}})
	}
	for _, rowset := range rowsets {
		for _, file := range rowset.Files {
			if err := store.ReadExported(ctx, schema, file, repo.openSegment, restate); err != nil {
				return nil, err
			}
		}
	}
	return stage.Finish()
}

// recordRestored adds the rows of a staged tablet to the history of the table that they are to join, if that keeps one.
// They count there only once their partition is the table's.
func (r *Runner) recordRestored(ctx context.Context, database *catalog.Database, t *restoredTable, tablet catalog.ID, rows storage.Write) error {
	if t.into == nil || t.into.History == nil || len(rows) == 0 {
		return nil
	}
	tx, err := r.Node.Begin(database, "")
	if err != nil {
		return err
	}
	at := slices.IndexFunc(t.staged.Partitions, func(p *catalog.Partition) bool { return slices.Contains(p.Tablets, tablet) })
	err = tx.RecordExisting(ctx, t.into, func(put func(*catalog.Partition, *vector.Batch) error) error {
		return rows.EachBatch(r.Node.Store().Shape(t.staged), func(batch *vector.Batch) error { return put(t.staged.Partitions[at], batch) })
	})
	if err != nil {
		tx.Fail(err)
		return err
	}
	_, err = tx.Commit(ctx)
	return err
}
