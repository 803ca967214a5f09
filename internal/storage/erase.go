package storage

import (
	"tidemark/internal/catalog"
	"tidemark/internal/storage/rowset"
)

// eraseLocked applies an erasure to the rowsets of the next state. The caller holds edit.
func (t *tablet) eraseLocked(schema *catalog.Schema, e rowset.Editor, rowsets []*rowset.Rowset, by *rowset.Rowset) ([]*rowset.Rowset, error) {
	older := leading(rowsets, func(rs *rowset.Rowset) bool { return rs.Version <= by.Erases.Through })
	if len(by.Erases.Columns) == 0 {
		t.unsavedFiles = t.unsavedFiles || older > 0
		for _, gone := range rowsets[:older] {
			if stop := t.stops[gone.ID]; stop != nil { // its compaction would only keep the files
				stop()
			}
		}
		return rowsets[older:], nil
	}
	for _, job := range t.jobs {
		if job.version() <= by.Erases.Through {
			job.missed = append(job.missed, rowset.NewState(0, []*rowset.Rowset{by}))
		}
	}
	searched, err := t.store.eraser().Erase(t.ctx, schema, e, rowsets[:older], by)
	// A restart would have to search again, so that counts toward the next checkpoint. It should need no bucket at all.
	t.searchedRows += searched
	if t.searchedRows > replayedSegments*t.store.Tuning.SegmentRows || older > 0 && rowsets[0].Cold() {
		t.unsavedFiles, t.searchedRows = true, 0
	}
	return rowsets, err
}

// A replay searches up to this many segments' worth of rows.
const replayedSegments = 4

func (s *Store) eraser() rowset.Eraser {
	return rowset.Eraser{Workers: s.Workers, Budget: s.Budget, Room: s.Tuning.LoadBufferBytes}
}

// Erase makes the rows of an empty stage those of an erasure.
func (stage *Stage) Erase(e *rowset.Erasure) { stage.erases, stage.schema = e, e.Schema(stage.schema) }

// EraseAll returns a write that removes from the tablets all rows up to a version.
func EraseAll(tablets []catalog.ID, through uint64) Write {
	w := make(Write, len(tablets))
	for i, id := range tablets {
		w[i] = piece{tablet: id, rowset: &rowset.Rowset{Erases: &rowset.Erasure{Through: through}}}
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

func (p piece) erases() bool { return p.sorted() && p.rowset.Erases != nil }

// repeatErasures applies to the output of a job, which is all of rowsets, the erasures that its inputs
// met while it ran.
func (t *tablet) repeatErasures(job *rewrite, e rowset.Editor, rowsets []*rowset.Rowset) error {
	for _, missed := range job.missed {
		if _, err := t.store.eraser().Erase(t.ctx, t.schema.Load().WithRetired(0), e, rowsets, missed.Rowsets[0]); err != nil {
			return err
		}
	}
	return nil
}
