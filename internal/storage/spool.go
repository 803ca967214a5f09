package storage

import (
	"context"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/derive"
	"tidemark/internal/storage/merge"
	"tidemark/internal/storage/rowset"
	"tidemark/internal/vector"
)

// spool sorts and merges the rows that are derived for one tablet, in bounded memory. Unlike a Stage it makes
// no file for many rows that come to few.
type spool struct {
	store  *Store
	ctx    context.Context
	schema *catalog.Schema

	pieces []merge.Piece
	// unsorted is the memory that sorting the pieces takes, and resident that of the last runs, which have no files.
	unsorted, resident int64
	runs               []*rowset.Rowset
	// shrinks is set while sorting is likely to merge most rows away.
	shrinks bool
}

func (s *Store) newSpool(ctx context.Context, view *derive.View) *spool {
	return &spool{store: s, ctx: ctx, schema: view.Schema, shrinks: view.Aggregates}
}

// spoolBytes is how much a spool holds of unsorted rows, and again of sorted ones.
func (s *Store) spoolBytes() int64 {
	if s.Budget.Tight() {
		return s.Tuning.LoadBufferBytes / 8
	}
	return s.Tuning.LoadBufferBytes / 2
}

// add takes frozen columns.
func (s *spool) add(columns []*vector.Vector) error {
	const sortingBytes = 8
	batch := vector.Batch{Columns: columns, Len: columns[0].Len}
	s.pieces = append(s.pieces, merge.Piece{Source: Rows(columns), Len: batch.Len})
	if s.charge(s.unsorted+int64(batch.Size()+sortingBytes*batch.Len*len(columns)), s.resident); s.unsorted <= s.store.spoolBytes() {
		return nil
	}
	if !s.shrinks {
		if err := s.condense(false); err != nil {
			return err
		}
	}
	if err := s.sort(s.shrinks); err != nil || s.resident <= s.store.spoolBytes() {
		return err
	}
	return s.condense(false)
}

func (s *spool) charge(unsorted, resident int64) {
	if growth := unsorted + resident - s.unsorted - s.resident; growth > 0 {
		s.store.Budget.Charge(growth)
	} else {
		s.store.Budget.Release(-growth)
	}
	s.unsorted, s.resident = unsorted, resident
}

func (s *spool) newJob(resident bool) *rewrite {
	return &rewrite{store: s.store, schema: s.schema, staged: true, resident: resident, provisional: !resident && s.schema.MergesOnRead()}
}

// sort makes a run of the pieces.
func (s *spool) sort(resident bool) error {
	if len(s.pieces) == 0 {
		return nil
	}
	run, err := s.newJob(resident).sort(s.ctx, s.pieces)
	if err != nil {
		return err
	}
	s.shrinks, s.pieces = s.schema.MergesOnRead() && 2*run.LiveRows() < merge.Rows(s.pieces), nil
	s.keep(run, s.resident)
	return nil
}

// keep adds a run after others whose resident ones take so much memory.
func (s *spool) keep(run *rowset.Rowset, resident int64) {
	if run.Resident() {
		resident += run.Size()
	}
	if len(run.Parts) > 0 {
		s.runs = append(s.runs, run)
	}
	if len(s.pieces) == 0 {
		s.charge(0, resident)
	} else {
		s.charge(s.unsorted, resident)
	}
}

// condense merges the resident runs into one.
func (s *spool) condense(resident bool) error {
	files := leading(s.runs, func(rs *rowset.Rowset) bool { return !rs.Resident() })
	if inputs := len(s.runs) - files; inputs == 0 || inputs == 1 && resident {
		return nil
	}
	job := s.newJob(resident)
	job.inputs = slices.Clone(s.runs[files:])
	run, err := job.run(s.ctx)
	if err == nil {
		s.runs = s.runs[:files]
		s.keep(run, 0)
	}
	return err
}

// finish hands over the rows in arrival order, with a reference to their files.
func (s *spool) finish() ([]*rowset.Rowset, error) {
	if err := s.sort(true); err != nil {
		return nil, err
	}
	if err := s.condense(true); err != nil {
		return nil, err
	}
	runs := s.runs
	s.runs = nil
	s.discard()
	return runs, nil
}

// discard deletes the rows that finish has not handed over.
func (s *spool) discard() {
	rowset.Unref(s.runs...)
	s.runs, s.pieces = nil, nil
	s.charge(0, 0)
}

// withoutZeroTotals takes out of merged columns, which are at positions of the schema, the rows whose totals are all zero.
func withoutZeroTotals(schema *catalog.Schema, positions []int, columns []vector.Selection) {
	var zero []uint32
	first := true
	for i, position := range positions {
		if totals := columns[i]; schema.Columns[position].Merge == catalog.MergeSum {
			if first {
				zero, first = vector.Sequence(nil, 0, len(totals.Rows)), false
			}
			zero = slices.DeleteFunc(zero, func(at uint32) bool { return !totals.Vector.Wide(int(totals.Rows[at])).IsZero() })
		}
	}
	if len(zero) == 0 {
		return
	}
	kept := vector.NewMask(len(columns[0].Rows))
	kept.SetAll(zero)
	kept.Invert(len(columns[0].Rows))
	for i, column := range columns {
		rows := kept.Rows(nil)
		for j, at := range rows {
			rows[j] = column.Rows[at]
		}
		columns[i] = vector.Selection{Vector: column.Vector, Rows: rows}
	}
}
