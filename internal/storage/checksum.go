package storage

import (
	"cmp"
	"context"

	"github.com/zeebo/xxh3"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/loose"
	"tidemark/internal/storage/scan"
	"tidemark/internal/vector"
)

// Checksum stands for the rows that a query would read in a tablet, however they are stored.
type Checksum struct {
	Rows int64
	// Sum adds up a hash of each row.
	Sum uint64
}

// Checksum tests the files of this node's replica of a tablet, and reads all its rows.
func (snap *Snapshot) Checksum(ctx context.Context, table *catalog.Table, id catalog.ID) (sum Checksum, _ error) {
	request := scan.Request{Partitions: []*catalog.Partition{{Tablets: []catalog.ID{id}}}}
	for position := range table.Schema.Columns {
		if sameEverywhere(&table.Schema.Columns[position]) {
			request.Columns = append(request.Columns, position)
		}
	}
	all, err := snap.Scan(ctx, table, request)
	if err = cmp.Or(err, snap.store.Verify(ctx, id)); err != nil {
		return sum, err
	}
	blocks, columns := all.NewReader(), make([]*vector.Vector, len(request.Columns))
	var encoded []byte
	var live vector.Mask
	for ctx.Err() == nil {
		block, err := blocks.Next()
		if block == nil || err != nil {
			return sum, err
		}
		for i := range columns {
			if columns[i], err = block.Column(i); err != nil {
				return sum, err
			}
		}
		live = live.CopyOfLive(block.Live, block.Len)
		for row := range live.All() {
			encoded = loose.AppendKey(encoded[:0], columns, row)
			sum.Rows, sum.Sum = sum.Rows+1, sum.Sum+xxh3.Hash(encoded)
		}
	}
	return sum, context.Cause(ctx)
}

// sameEverywhere reports whether a column's bytes are the same in whatever groups its rows were merged.
func sameEverywhere(column *catalog.Column) bool {
	switch column.Merge {
	case catalog.MergeBitmapUnion, catalog.MergeHLLUnion:
		return false
	case catalog.MergeSum:
		return !column.Type.Kind.IsFloat()
	}
	return column.Role == catalog.Declared || column.Role == catalog.HiddenSequence
}
