package storage

import (
	"tidemark/internal/catalog"
	"tidemark/internal/storage/derive"
	"tidemark/internal/storage/rowset"
	"tidemark/internal/storage/segment"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// lightViewRows is how many stored rows of a view are worth reading whatever the size of its table.
const lightViewRows = 1 << 19

// Outweighs reports whether some calls of a view need so many of its stored rows that the table answers sooner.
// It judges by the latest rows that this node has of the partitions.
func (snap *Snapshot) Outweighs(table *catalog.Table, view *derive.View, partitions []*catalog.Partition, used []bool) bool {
	weights := view.Weights(used)
	if len(weights) == 0 {
		return false
	}
	tablets, stored, cost := catalog.TabletsOf(partitions), 0, 0
	for _, t := range snap.store.sourcesOf(view.Table(table), tablets) {
		for family, weight := range weights {
			rows := t.rowsOfFamily(view, family)
			stored, cost = stored+rows, cost+rows*weight
		}
	}
	if stored <= lightViewRows {
		return false
	}
	for _, t := range snap.store.caughtUp(tablets) {
		cost -= rowsOf(t.head().Rowsets)
	}
	return cost > 0
}

// rowsOfFamily leaves out a rowset that it cannot read. The scan that follows reports the error.
func (t *tablet) rowsOfFamily(view *derive.View, family int) (rows int) {
	if !view.HasFamilies() {
		return rowsOf(t.head().Rowsets)
	}
	t.mu.Lock()
	head := t.headLocked().Hold()
	t.mu.Unlock()
	defer head.Release()
	key := segment.Key{Columns: []*vector.Vector{vector.Const(types.Integral, types.IntValue(int64(family)), 1)}}
	sel := rowset.Selector{Schema: view.Schema, Keys: rowset.KeyRange{Low: key, High: key}}
	for _, rs := range head.Rowsets {
		spans, _ := sel.AppendSpans(nil, rs)
		for _, sp := range spans {
			rows += sp.To - sp.From
		}
	}
	return rows
}
