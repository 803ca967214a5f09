package rowset

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"tidemark/internal/catalog"
	"tidemark/internal/memory"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// Erasure marks a staged rowset that removes rows instead of adding them. It names them by value and
// not by place, so it means the same however the tablet has been compacted.
type Erasure struct {
	// Through is the last version whose rows are removed. A Fence keeps them apart from later ones.
	Through uint64
	// Columns is the key of the rowset. A stored row goes if it equals one of its rows in these. With
	// none, all stored rows go. Only then may the table be Unique.
	Columns []catalog.ColumnID
}

// positions returns those of the erasure's columns in a table's schema.
func (e *Erasure) positions(table *catalog.Schema) []int {
	positions := make([]int, len(e.Columns))
	for i, id := range e.Columns {
		positions[i] = table.Position(id)
	}
	return positions
}

// Schema returns that of the erasure's rows, which has staging sort them and keep one of each.
func (e *Erasure) Schema(table *catalog.Schema) *catalog.Schema {
	schema := &catalog.Schema{Model: catalog.Unique}
	for i, position := range e.positions(table) {
		column := table.Columns[position]
		if column.Type.Class() == types.Floating {
			column.Type = types.Of(types.BigInt)
		}
		schema.Columns, schema.Key = append(schema.Columns, column), append(schema.Key, i)
	}
	return schema
}

// Narrow returns the erasure's columns among those of a table's rows.
func (e *Erasure) Narrow(table *catalog.Schema, rows []*vector.Vector) (narrowed []*vector.Vector) {
	for _, position := range e.positions(table) {
		narrowed = append(narrowed, exact(rows[position], new(vector.Vector)))
	}
	return narrowed
}

// exact returns a column as an erasure compares it. Floats become their bits, in scratch, since a
// condition can tell 0 from -0.
func exact(column, scratch *vector.Vector) *vector.Vector {
	if column.Layout != vector.Floats {
		return column
	}
	copy(vector.Raw(scratch.ResetInt64s(column.Len)), vector.Raw(vector.As[float64](column)))
	scratch.Nulls = column.Nulls
	return scratch
}

// skipCost is how many rows could be searched in the time that it takes to rule out a block.
const skipCost = 16

// Eraser applies erasures.
type Eraser struct {
	Workers int
	// Budget is charged for the Room, in bytes, that the workers share.
	Budget *memory.Budget
	Room   int64
}

// erasing is one search of some rowsets for the rows that an erasure names.
type erasing struct {
	Eraser
	blocks         []storedBlock
	next, searched atomic.Int64

	mu      sync.Mutex // guards the rest
	editor  Editor
	rowsets []*Rowset
}

// Erase marks the live rows of rowsets that an erasure names, and returns the work that took, in rows.
func (x Eraser) Erase(ctx context.Context, table *catalog.Schema, e Editor, rowsets []*Rowset, by *Rowset) (searched int, err error) {
	job := erasing{Eraser: x, editor: e, rowsets: rowsets}
	if err := by.Open(); err != nil {
		return 0, err
	}
	for i, rs := range rowsets {
		if err := rs.Open(); err != nil {
			return 0, err
		}
		for j, p := range rs.Parts {
			for block := range p.Blocks() {
				if p.DeadIn(block).Count() < p.BlockRows(block) {
					job.blocks = append(job.blocks, storedBlock{Part: p, rowset: i, at: Place{Part: j, Block: block}})
				}
			}
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	for range min(x.Workers, len(job.blocks)) {
		group.Go(func() (err error) {
			defer sqlerr.Recover(&err)
			m := newMatcher(table, by)
			defer m.Close()
			return job.work(ctx, m)
		})
	}
	err = group.Wait()
	return int(job.searched.Load()) + skipCost*len(job.blocks), err
}

// work matches as many stored blocks together as each meets of the erasure, so that a large one is
// read through far less often than once a block.
func (job *erasing) work(ctx context.Context, m *matcher) error {
	room := int(job.Room) / job.Workers
	job.Budget.Charge(int64(room))
	defer job.Budget.Release(int64(room))
	for i := job.next.Add(1) - 1; i < int64(len(job.blocks)); i = job.next.Add(1) - 1 {
		reach, err := m.reach(job.blocks[i])
		if err == nil && reach > 0 {
			err = m.gather(job.blocks[i])
		}
		if err == nil && (len(m.blocks) >= reach || m.size() > room) {
			err = m.match(job.mark)
		}
		if err != nil || ctx.Err() != nil {
			return cmp.Or(err, context.Cause(ctx))
		}
		if reach > 0 {
			job.searched.Add(int64(job.blocks[i].BlockRows(job.blocks[i].at.Block)))
		}
	}
	return m.match(job.mark)
}

func (job *erasing) mark(b storedBlock, rows []uint32) {
	job.mu.Lock()
	defer job.mu.Unlock()
	job.editor.Kill(job.rowsets, b.rowset, b.at, rows)
}
