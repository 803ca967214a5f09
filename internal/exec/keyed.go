package exec

import (
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/plan"
	"tidemark/internal/storage"
	"tidemark/internal/storage/segment"
	"tidemark/internal/storage/shred"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// ListsKeys reports whether a scan finds a few rows by their keys.
func ListsKeys(node *plan.Scan) bool { return listedKeys(node) != nil }

// listedKeys returns the values of each key column if a scan's constraints list a few full keys, and else nil.
func listedKeys(node *plan.Scan) [][]types.Value {
	schema := node.Table.Schema
	if schema.Model != catalog.Unique || len(node.Constraints) < len(schema.Key) ||
		node.Partitions != nil || node.Tombstones || node.AcrossPartitions {
		return nil
	}
	keys, values := 1, make([][]types.Value, len(schema.Key))
	for part, position := range schema.Key {
		points, listed := catalog.PointsOn(node.Constraints, position)
		if keys *= len(points); !listed || keys > storage.MaxListedKeys || schema.Columns[position].Type.Class() == types.Floating {
			return nil
		}
		values[part] = points
	}
	return values
}

// openKeyed returns a source of one morsel for a scan that ListsKeys, or nil.
func (e *execution) openKeyed(node *plan.Scan, next *stage) source {
	values := listedKeys(node)
	if values == nil {
		return nil
	}
	share := e.shareOf(node)
	return func(w *worker) reader {
		return func() (bool, error) {
			rows, s := storage.NewKeyReader(node.Table), e.newScanner(node, w, 1, next)
			defer rows.Close()
			copy(rows.Values, values)
			rows.Confine(share.Tablets)
			block, positions := newFoundBlock(node)
			return false, rows.Read(e.ctx, share.Snapshot, positions, func(batch *vector.Batch) error {
				block.batch = batch
				return s.push(batch.Len, batch.Live, block)
			})
		}
	}
}

// foundBlock is a scanBlock whose columns have all been read.
type foundBlock struct {
	batch *vector.Batch
	// paths is nil, or has an entry for each column of the scan.
	paths []foundPath
}

// foundPath is the column of the batch that a column of the scan comes from, and how if it is a path.
type foundPath struct {
	column    int
	extractor *shred.Extractor
}

// newFoundBlock also returns the columns to find, among which each path has its whole value.
func newFoundBlock(node *plan.Scan) (block foundBlock, positions []int) {
	if node.Paths == nil {
		return block, node.Positions
	}
	block.paths = make([]foundPath, len(node.Positions))
	for i, position := range node.Positions {
		if path := node.PathAt(position); path != nil {
			position, block.paths[i].extractor = path.Column, path.NewExtractor()
		}
		if !slices.Contains(positions, position) {
			positions = append(positions, position)
		}
		block.paths[i].column = slices.Index(positions, position)
	}
	return block, positions
}

func (b foundBlock) Column(column int) (*vector.Vector, error) {
	if b.paths == nil {
		return b.batch.Columns[column], nil
	}
	path := b.paths[column]
	if path.extractor == nil {
		return b.batch.Columns[path.column], nil
	}
	return path.extractor.Extract(&shred.Whole, b.batch.Columns[path.column])
}

func (foundBlock) Zone(int) (zone segment.Zone, known bool) { return zone, false }
func (foundBlock) ZonesAreTight() bool                      { return false }
