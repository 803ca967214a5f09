package storage

import (
	"context"
	"errors"
	"maps"
	"slices"
	"unsafe"

	"github.com/cockroachdb/pebble/v2"
	"golang.org/x/sync/errgroup"

	"tidemark/internal/catalog"
	"tidemark/internal/memory"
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
	scratch  *segment.Scratch
	recorded bool
}

type stagedTablet struct {
	schema *catalog.Schema
	// The rows that are in no run yet are those parked and then the pieces, of unsorted bytes in all.
	parked   []segment.Extent
	pieces   []merge.Piece
	unsorted int64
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

// Share is the rows from..to of a batch, which belong to one tablet.
type Share struct {
	Tablet   catalog.ID
	From, To int
}

// Add gives tablets their shares of a batch, which come after all that they were given before.
func (stage *Stage) Add(schema *catalog.Schema, rows Rows, shares []Share) error {
	batch := vector.Batch{Columns: rows, Len: rows[0].Len}
	size := int64(batch.Size() + batch.Len*len(rows)) // even a constant takes room once sorted
	for _, share := range shares {
		st := stage.tablets[share.Tablet]
		if st == nil {
			st = &stagedTablet{schema: schema}
			stage.tablets[share.Tablet] = st
		}
		st.pieces = append(st.pieces, merge.Piece{Source: rows, From: share.From, Len: share.To - share.From})
		st.unsorted += size * int64(share.To-share.From) / int64(batch.Len)
	}
	size += int64(len(shares)) * int64(unsafe.Sizeof(merge.Piece{}))
	stage.account.Charge(size)
	stage.buffered += size

	// Under pressure a load writes smaller runs, and never fails.
	limit := stage.store.Tuning.LoadBufferBytes
	if stage.store.Budget.Tight() {
		limit /= 8
	}
	if stage.buffered > limit {
		if err := stage.spill(); err != nil {
			return err
		}
	}
	return context.Cause(stage.ctx)
}

// Finish makes the rows ready to commit and returns their tablets. Their files are durable, and the
// rest becomes so with the next sync of the key-value store.
func (stage *Stage) Finish() ([]catalog.ID, error) {
	s, ids, buffer := stage.store, slices.Sorted(maps.Keys(stage.tablets)), stage.takeBuffer()
	defer buffer.leave()
	for _, st := range stage.tablets {
		if len(st.parked) > 0 || len(st.pieces) > 0 && (len(st.runs) > 0 || st.unsorted > s.Tuning.SmallCommitBytes) {
			stage.startRun(st, buffer, len(st.runs) == 0)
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
	rs, err := job.sort(stage.ctx, st.pieces)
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
	if stage.scratch != nil {
		stage.scratch.Close()
	}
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
	stage.Close()
}
