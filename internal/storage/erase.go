package storage

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"tidemark/internal/catalog"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage/segment"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
	"tidemark/internal/vector/order"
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

// schema returns that of the erasure's rows, in a table of the given one. It has staging sort them
// and keep one of each.
func (e *Erasure) schema(table *catalog.Schema) *catalog.Schema {
	schema := &catalog.Schema{Columns: slices.Clone(table.Columns), Model: catalog.Unique, Compression: table.Compression}
	for position := range schema.Columns {
		schema.Columns[position].Merge = catalog.MergeNone
	}
	for _, id := range e.Columns {
		schema.Key = append(schema.Key, slices.IndexFunc(schema.Columns, func(c catalog.Column) bool { return c.ID == id }))
	}
	return schema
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
	// A restart would have to search again, so that counts toward the next checkpoint.
	t.searchedRows += searched
	if t.searchedRows > replayedSegments*t.store.Tuning.SegmentRows {
		t.unsavedFiles, t.searchedRows = true, 0
	}
	return rowsets, err
}

const replayedSegments = 4

// erase marks the live rows of rowsets that an erasure names, and returns how many it had to look at.
func (s *Store) erase(ctx context.Context, table *catalog.Schema, e editor, rowsets []*rowset, by *rowset) (searched int, err error) {
	type block struct {
		*part
		rowset int
		at     place
	}
	var blocks []block
	if err := by.open(); err != nil {
		return 0, err
	}
	for i, rs := range rowsets {
		if err := rs.open(); err != nil {
			return 0, err
		}
		for j, p := range rs.parts {
			for number := range p.Blocks() {
				blocks = append(blocks, block{part: p, rowset: i, at: place{part: j, block: number}})
			}
		}
	}
	schema := by.erases.schema(table)
	var next atomic.Int64
	var marking sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	for range min(s.Workers, len(blocks)) {
		group.Go(func() (err error) {
			defer sqlerr.Recover(&err)
			m := matcher{finder: newFinder(schema), by: by}
			defer m.close()
			for i := next.Add(1) - 1; i < int64(len(blocks)) && ctx.Err() == nil; i = next.Add(1) - 1 {
				b := blocks[i]
				if may, err := m.mayMatch(b.part, b.at.block); err != nil {
					return err
				} else if !may {
					continue
				}
				if err := m.match(b.part, b.at.block); err != nil {
					return err
				}
				marking.Lock()
				e.kill(rowsets, b.rowset, b.at, m.matched)
				searched += b.BlockRows(b.at.block)
				marking.Unlock()
			}
			return context.Cause(ctx)
		})
	}
	err = group.Wait()
	return searched, err
}

// matcher finds the rows of stored blocks that an erasure names.
type matcher struct {
	*finder
	by *rowset

	sorter                  order.Sorter
	keys                    []order.Key
	distinct                []*vector.Vector
	spans                   []span
	firsts, wanted, matched []uint32
}

// mayMatch asks the zone map of the erasure's first column.
func (m *matcher) mayMatch(p *part, block int) (_ bool, err error) {
	if p.deadIn(block).Count() == p.BlockRows(block) {
		return false, nil
	}
	first := m.schema.Key[0]
	zone, known := p.zone(m.schema, first, block)
	if !known {
		return true, nil
	}
	end := func(value types.Value) segment.Key {
		return segment.Key{Columns: []*vector.Vector{vector.Const(m.schema.Columns[first].Type.Class(), value, 1)}}
	}
	sel := selector{schema: m.schema}
	if !zone.HasNull {
		sel.keys.low = end(zone.Low)
	}
	if zone.HasValue && !zone.High.Null {
		sel.keys.high = end(zone.High)
	}
	m.spans, err = sel.appendSpans(m.spans[:0], m.by)
	return len(m.spans) > 0, err
}

// match lists the rows in matched. It sorts the block, to look each of its values up once and in order.
func (m *matcher) match(p *part, block int) error {
	stored, err := p.pages(nil, m.schema, m.schema.Key, block, segment.Scan)
	if err != nil {
		return err
	}
	m.keys = m.keys[:0]
	for _, column := range stored {
		m.keys = append(m.keys, order.Key{Column: column})
	}
	m.sorter.Sort(m.keys, p.BlockRows(block))
	sorted, starts := m.sorter.Rows, m.sorter.Starts
	m.firsts = vector.Resize(m.firsts, len(starts)-1)
	kernel.Gather(m.firsts, sorted, starts[:len(m.firsts)])
	if m.distinct == nil {
		m.distinct = vector.NewVectors(len(stored))
	}
	for i, column := range stored {
		m.distinct[i].Gather(column, m.firsts)
	}

	m.key, m.matched = m.distinct, m.matched[:0]
	m.wanted = vector.Sequence(m.wanted, 0, len(m.firsts))
	err = m.find(m.by, m.wanted, false, func(_ place, groups, _ []uint32) error {
		for _, g := range groups {
			m.matched = append(m.matched, sorted[starts[g]:starts[g+1]]...)
		}
		return nil
	})
	if dead := p.deadIn(block); dead != nil {
		m.matched = slices.DeleteFunc(m.matched, func(row uint32) bool { return dead.Has(int(row)) })
	}
	return err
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
		if _, err := t.store.erase(t.ctx, t.schema.Load(), e, rowsets, missed.rowsets[0]); err != nil {
			return err
		}
	}
	return nil
}
