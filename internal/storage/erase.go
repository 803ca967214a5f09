package storage

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"tidemark/internal/catalog"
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

// schema returns that of the erasure's rows, which has staging sort them and keep one of each.
func (e *Erasure) schema(table *catalog.Schema) *catalog.Schema {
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

// narrow returns the erasure's columns among those of a table's rows.
func (e *Erasure) narrow(table *catalog.Schema, rows Rows) Rows {
	var narrowed Rows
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

// eraseLocked applies an erasure to the rowsets of the next state. The caller holds edit.
func (t *tablet) eraseLocked(schema *catalog.Schema, e editor, rowsets []*rowset, by *rowset) ([]*rowset, error) {
	older := leading(rowsets, func(rs *rowset) bool { return rs.version <= by.erases.Through })
	if len(by.erases.Columns) == 0 {
		t.unsavedFiles = t.unsavedFiles || older > 0
		return rowsets[older:], nil
	}
	for _, job := range t.jobs {
		if job.version() <= by.erases.Through {
			job.missed = append(job.missed, newState(0, []*rowset{by}))
		}
	}
	searched, err := t.store.erase(t.ctx, schema, e, rowsets[:older], by)
	// A restart would have to search again, so that counts toward the next checkpoint. It should need no bucket at all.
	t.searchedRows += searched
	if t.searchedRows > replayedSegments*t.store.Tuning.SegmentRows || older > 0 && rowsets[0].cold() {
		t.unsavedFiles, t.searchedRows = true, 0
	}
	return rowsets, err
}

const (
	// A replay searches up to this many segments' worth of rows.
	replayedSegments = 4
	// skipCost is how many rows could be searched in the time that it takes to rule out a block.
	skipCost = 16
)

// erasing is one search of some rowsets for the rows that an erasure names.
type erasing struct {
	store          *Store
	blocks         []storedBlock
	next, searched atomic.Int64

	mu      sync.Mutex // guards the rest
	editor  editor
	rowsets []*rowset
}

// erase marks the live rows of rowsets that an erasure names, and returns the work that took, in rows.
func (s *Store) erase(ctx context.Context, table *catalog.Schema, e editor, rowsets []*rowset, by *rowset) (searched int, err error) {
	job := erasing{store: s, editor: e, rowsets: rowsets}
	if err := by.open(); err != nil {
		return 0, err
	}
	for i, rs := range rowsets {
		if err := rs.open(); err != nil {
			return 0, err
		}
		for j, p := range rs.parts {
			for block := range p.Blocks() {
				if p.deadIn(block).Count() < p.BlockRows(block) {
					job.blocks = append(job.blocks, storedBlock{part: p, rowset: i, at: place{part: j, block: block}})
				}
			}
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	for range min(s.Workers, len(job.blocks)) {
		group.Go(func() (err error) {
			defer sqlerr.Recover(&err)
			m := newMatcher(table, by)
			defer m.close()
			return job.work(ctx, m)
		})
	}
	err = group.Wait()
	return int(job.searched.Load()) + skipCost*len(job.blocks), err
}

// work matches as many stored blocks together as each meets of the erasure, so that a large one is
// read through far less often than once a block.
func (job *erasing) work(ctx context.Context, m *matcher) error {
	room := int(job.store.Tuning.LoadBufferBytes) / job.store.Workers
	job.store.Budget.Charge(int64(room))
	defer job.store.Budget.Release(int64(room))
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
			job.searched.Add(int64(job.blocks[i].BlockRows(job.blocks[i].at.block)))
		}
	}
	return m.match(job.mark)
}

func (job *erasing) mark(b storedBlock, rows []uint32) {
	job.mu.Lock()
	defer job.mu.Unlock()
	job.editor.kill(job.rowsets, b.rowset, b.at, rows)
}

// Erase makes the rows of an empty stage those of an erasure.
func (stage *Stage) Erase(e *Erasure) { stage.erases, stage.schema = e, e.schema(stage.schema) }

// EraseAll returns a write that removes from the tablets all rows up to a version.
func EraseAll(tablets []catalog.ID, through uint64) Write {
	w := make(Write, len(tablets))
	for i, id := range tablets {
		w[i] = piece{tablet: id, rowset: &rowset{erases: &Erasure{Through: through}}}
	}
	return w
}

// Tablets returns those that w has rows for.
func (w Write) Tablets() map[catalog.ID]bool {
	tablets := make(map[catalog.ID]bool)
	for _, p := range w {
		tablets[p.tablet] = true
	}
	return tablets
}

func (p piece) erases() bool { return p.sorted() && p.rowset.erases != nil }

// repeatErasures applies to the output of a job, which is all of rowsets, the erasures that its inputs
// met while it ran.
func (t *tablet) repeatErasures(job *rewrite, e editor, rowsets []*rowset) error {
	for _, missed := range job.missed {
		if _, err := t.store.erase(t.ctx, t.schema.Load().WithRetired(0), e, rowsets, missed.rowsets[0]); err != nil {
			return err
		}
	}
	return nil
}
