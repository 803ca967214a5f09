package txn

import (
	"context"
	"math"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/storage"
	"tidemark/internal/storage/rowset"
)

// tabletsOf returns those that a table has in a catalog, which are none if it has been dropped.
func tabletsOf(in *catalog.Catalog, table catalog.ID) []catalog.ID {
	if _, found := in.TableByID(table); found != nil {
		return found.AllTablets()
	}
	return nil
}

// SnapshotToErase returns a snapshot whose rows of a Duplicate or Aggregate table the transaction may
// erase. The caller must release it.
func (tx *Txn) SnapshotToErase(table *catalog.Table) (*Snapshot, error) {
	if tx.tickets != nil {
		return tx.tickets.fence(table.ID)
	}
	snapshot, fence := tx.node.store.Fence(func(now *catalog.Catalog) []catalog.ID { return tabletsOf(now, table.ID) })
	tx.fences = append(tx.fences, fence)
	return snapshot, nil
}

// Erase makes each row that is written remove those of a SnapshotToErase that equal it at the given
// positions, which must not be none. Call it before any are added.
func (w *Writer) Erase(snapshot *Snapshot, positions []int) {
	erasure := &rowset.Erasure{Through: snapshot.Version()}
	for _, position := range positions {
		erasure.Columns = append(erasure.Columns, w.shape.Table.Schema.Columns[position].ID)
	}
	w.stage.Erase(erasure)
	w.toAllBuckets = len(w.shape.Table.HashBy) == 0
}

// clearing is a writer's order to empty tablets before its own rows arrive.
type clearing struct {
	through     uint64
	onlyWritten bool
}

// EraseAll removes all the rows that the writer's partitions have in a SnapshotToErase.
func (w *Writer) EraseAll(snapshot *Snapshot) { w.clearing = &clearing{through: snapshot.Version()} }

// Overwrite has the rows that are written replace all that the writer's partitions hold at the
// commit or, with onlyWritten, all in the partitions that get one. Commit must end the statement.
func (w *Writer) Overwrite(onlyWritten bool) {
	w.clearing = &clearing{through: math.MaxUint64, onlyWritten: onlyWritten}
}

// clear puts the erasures that the writer's clearing asks for before its rows.
func (w *Writer) clear(ctx context.Context) (err error) {
	table := w.shape.Table
	partitions := table.Among(w.partitions)
	if w.clearing.through == math.MaxUint64 && w.partitions == nil && table.Partitioning != catalog.Unpartitioned {
		if partitions, err = w.tx.allPartitions(ctx, table); err != nil {
			return err
		}
	}
	if w.clearing.onlyWritten {
		written := w.rows.Tablets()
		partitions = slices.DeleteFunc(slices.Clone(partitions), func(p *catalog.Partition) bool { return !p.HasAny(written) })
	}
	for _, partition := range partitions {
		if !table.Mutable(partition) {
			return table.Immutable(partition)
		}
	}
	if w.shape.History != nil && len(partitions) > 0 {
		err = w.recordEmptied(ctx, partitions)
	}
	w.rows = append(storage.EraseAll(catalog.TabletsOf(partitions), w.clearing.through), w.rows...)
	return err
}
