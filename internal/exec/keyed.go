package exec

import (
	"tidemark/internal/catalog"
	"tidemark/internal/plan"
	"tidemark/internal/storage"
	"tidemark/internal/storage/segment"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// openKeyed returns a source of one morsel for a scan whose constraints list a few full keys, or nil.
func (e *execution) openKeyed(node *plan.Scan, next *stage) source {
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
	return func(w *worker) reader {
		return func() (bool, error) {
			rows, s := storage.NewKeyReader(node.Table), e.newScanner(node, w, 1, next)
			defer rows.Close()
			copy(rows.Values, values)
			return false, rows.Read(e.ctx, e.Snapshot, node.Positions, func(batch *vector.Batch) error {
				return s.push(batch.Len, batch.Live, foundBlock{batch})
			})
		}
	}
}

// foundBlock is a scanBlock whose columns have all been read.
type foundBlock struct{ batch *vector.Batch }

func (b foundBlock) Column(column int) (*vector.Vector, error) { return b.batch.Columns[column], nil }
func (foundBlock) Zone(int) (zone segment.Zone, known bool)    { return zone, false }
func (foundBlock) ZonesAreTight() bool                         { return false }
