package storage

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"golang.org/x/sync/errgroup"

	"tidemark/internal/catalog"
	"tidemark/internal/memory"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage/merge"
	"tidemark/internal/storage/segment"
	"tidemark/internal/storage/wire"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

type stagedKey struct {
	tablet catalog.ID
	txn    uint64
}

// sortOverhead is the memory that sorting needs for each buffered byte: narrow values are widened.
const sortOverhead = 3

// Stage collects the rows of one transaction, invisible until a commit names it. A little stays in
// memory and is logged. More is sorted and written to segments in the background as it arrives.
// One goroutine at a time may use it.
type Stage struct {
	store   *Store
	txn     uint64
	ctx     context.Context
	cancel  context.CancelCauseFunc
	account *memory.Account
	sorting errgroup.Group

	tablets  map[catalog.ID]*stagedTablet
	buffered int64
	recorded bool
}

type stagedTablet struct {
	schema   *catalog.Schema
	pieces   []merge.Piece
	buffered int64
	// runs is in arrival order. Each has its output once sorting has drained.
	runs []*rewrite
	// rowsets replaces runs in the end, and holds the references to their files.
	rowsets []*rowset
}

// Rows is frozen columns, by position in the schema.
type Rows []*vector.Vector

// Column implements merge.Source.
func (rows Rows) Column(position int) (*vector.Vector, error) { return rows[position], nil }

// NewStage returns an empty stage, which works until ctx ends. The caller must close it.
func (s *Store) NewStage(ctx context.Context, txn uint64) *Stage {
	stage := &Stage{store: s, txn: txn, account: s.Budget.NewAccount(), tablets: make(map[catalog.ID]*stagedTablet)}
	stage.ctx, stage.cancel = context.WithCancelCause(ctx)
	stage.sorting.SetLimit(s.Workers)
	return stage
}

// Add gives a tablet rows that come after all those it was given before.
func (stage *Stage) Add(tablet catalog.ID, schema *catalog.Schema, rows Rows) error {
	batch := vector.Batch{Columns: rows, Len: rows[0].Len}
	size := int64(batch.Size()) + int64(batch.Len)*int64(len(rows)) // even a constant takes room once sorted
	if stage.account.Grow(size) != nil {
		// Under pressure the load writes smaller runs. It fails only if it can hold nothing at all.
		for _, st := range stage.tablets {
			stage.spill(st, false)
		}
		if err := errors.Join(stage.sorting.Wait(), stage.account.Grow(size)); err != nil {
			return err
		}
	}
	st := stage.tablets[tablet]
	if st == nil {
		st = &stagedTablet{schema: schema}
		stage.tablets[tablet] = st
	}
	st.pieces = append(st.pieces, merge.Piece{Source: rows, Len: batch.Len})
	st.buffered += size
	if stage.buffered += size; stage.buffered > stage.store.Tuning.LoadBufferBytes {
		for _, other := range stage.tablets {
			if other.buffered > st.buffered {
				st = other
			}
		}
		stage.spill(st, false)
	}
	return context.Cause(stage.ctx)
}

// inBackground runs job once a worker is free. Its failure fails the stage.
func (stage *Stage) inBackground(job func() error) {
	stage.sorting.Go(func() (err error) {
		defer func() {
			if err != nil {
				stage.cancel(err)
			}
		}()
		defer sqlerr.Recover(&err)
		return job()
	})
}

// spill starts writing a tablet's buffered rows as one sorted run, which may be its only one.
func (stage *Stage) spill(st *stagedTablet, only bool) {
	if len(st.pieces) == 0 {
		return
	}
	s, pieces, size := stage.store, st.pieces, st.buffered
	job := &rewrite{store: s, schema: st.schema, staged: true, provisional: only && s.isProvisional(merge.Rows(pieces), size)}
	st.runs, st.pieces, st.buffered = append(st.runs, job), nil, 0
	stage.buffered -= size
	stage.inBackground(func() error {
		defer stage.account.Shrink(size)
		return inSlot(stage.ctx, s.flushSlots, func() error {
			s.Budget.Charge(sortOverhead * size)
			defer s.Budget.Release(sortOverhead * size)
			_, err := job.sort(pieces)
			return err
		})
	})
}

// Finish makes the rows ready to commit and returns their tablets. Their files are durable, and the
// rest becomes so with the next sync of the key-value store.
func (stage *Stage) Finish() ([]catalog.ID, error) {
	s, ids := stage.store, slices.Sorted(maps.Keys(stage.tablets))
	for _, st := range stage.tablets {
		if len(st.runs) > 0 || st.buffered > s.Tuning.SmallCommitBytes {
			stage.spill(st, len(st.runs) == 0)
		}
	}
	if err := stage.sorting.Wait(); err != nil {
		return nil, err
	}
	for _, st := range stage.tablets {
		if len(st.runs) > 0 {
			stage.inBackground(func() error { return stage.joinRuns(st) })
		} else if err := stage.sortResident(st); err != nil {
			return nil, err
		}
	}
	if err := stage.sorting.Wait(); err != nil {
		return nil, err
	}
	for _, id := range ids {
		t, err := s.tablet(id)
		if err == nil {
			err = t.admit(stage.ctx)
		}
		if err != nil {
			return nil, err
		}
	}
	return ids, stage.record()
}

func (stage *Stage) sortResident(st *stagedTablet) error {
	job := &rewrite{store: stage.store, schema: st.schema, staged: true, resident: true}
	rs, err := job.sort(st.pieces)
	if err != nil {
		return err
	}
	st.rowsets = []*rowset{rs}
	return job.checkSums()
}

// joinRuns turns a tablet's runs into few rowsets. Runs that follow each other in key order join
// for free. The others are merged if they are so many that looking their keys up in each other
// would cost more, or if their totals must be checked.
func (stage *Stage) joinRuns(st *stagedTablet) error {
	runs := st.runs
	st.runs = nil
	for _, run := range runs {
		if n := len(st.rowsets); n > 0 && run.output.continues(st.schema, st.rowsets[n-1]) {
			st.rowsets[n-1].parts = append(st.rowsets[n-1].parts, run.output.parts...)
		} else {
			st.rowsets = append(st.rowsets, run.output)
		}
	}
	most := maxMergeInputs
	switch st.schema.Model {
	case catalog.Duplicate:
		return nil
	case catalog.Aggregate:
		most = 1
	}
	last := runs[0]
	for len(st.rowsets) > most {
		inputs := cheapest(st.rowsets, min(maxMergeInputs, len(st.rowsets)-most+1))
		last = &rewrite{store: stage.store, schema: st.schema, inputs: inputs, staged: true}
		output, err := last.run(stage.ctx)
		if err != nil {
			return err
		}
		st.rowsets, _, _ = substitute(st.rowsets, inputs, output)
		unref(inputs...)
	}
	return last.checkSums()
}

// continues reports whether rs can be appended to before.
func (rs *rowset) continues(schema *catalog.Schema, before *rowset) bool {
	return !rs.repeatsKeys && !before.repeatsKeys &&
		follows(schema, rs.parts[0].firstKey(), before.parts[len(before.parts)-1].lastKey())
}

// checkSums fails a statement whose own rows, all in the job's output, overflow a SUM column.
func (job *rewrite) checkSums() error {
	if job.overflow != nil {
		return merge.Overflow(job.overflow)
	}
	for position := range job.schema.Columns {
		column := &job.schema.Columns[position]
		if column.Merge != catalog.MergeSum || column.Type.Class() != types.Integral {
			continue
		}
		for _, p := range job.output.parts {
			for block := range p.Blocks() {
				totals, err := p.page(job.schema, position, block, segment.Once, nil)
				if err == nil {
					err = checkTotals(column, totals)
				}
				if err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (stage *Stage) record() (err error) {
	s := stage.store
	batch := s.DB.NewBatch()
	defer func() { err = errors.Join(err, batch.Close()) }()
	var w wire.Writer
	for id, st := range stage.tablets {
		w = w[:0]
		appendRowsets(&w, st.rowsets)
		if err := batch.Set(tabletKey(id, stagedKind, stage.txn), w, nil); err != nil {
			return err
		}
	}
	stage.recorded = true
	s.mu.Lock()
	for id, st := range stage.tablets {
		s.staged[stagedKey{tablet: id, txn: stage.txn}] = st.rowsets
	}
	s.mu.Unlock()
	return batch.Commit(pebble.NoSync)
}

// Close ends a stage whose rows a commit has taken, or may yet take when the log is replayed.
func (stage *Stage) Close() {
	stage.cancel(nil)
	stage.account.Close()
}

// Discard ends a stage that no commit will name, and deletes its rows.
func (stage *Stage) Discard() {
	s := stage.store
	stage.cancel(nil)
	_ = stage.sorting.Wait() // a failed job has cleaned up after itself
	for id, st := range stage.tablets {
		for _, run := range st.runs {
			if run.output != nil {
				unref(run.output)
			}
		}
		unref(st.rowsets...)
		if stage.recorded {
			s.mu.Lock()
			delete(s.staged, stagedKey{tablet: id, txn: stage.txn})
			s.mu.Unlock()
			_ = s.DB.Delete(tabletKey(id, stagedKind, stage.txn), pebble.NoSync) // else the next start does
		}
	}
	stage.account.Close()
}
