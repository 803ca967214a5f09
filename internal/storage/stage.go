package storage

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"unsafe"

	"golang.org/x/sync/errgroup"

	"tidemark/internal/catalog"
	"tidemark/internal/memory"
	"tidemark/internal/storage/loose"
	"tidemark/internal/storage/merge"
	"tidemark/internal/storage/rowset"
	"tidemark/internal/storage/segment"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// Stage collects the rows that one statement writes to one table. A few stay loose. More are sorted
// into columns, and more still are written to segments in the background as they arrive.
// One goroutine at a time may use it.
type Stage struct {
	// Tee, if set, is given all the rows as well, unless they stay loose.
	Tee func(Rows, []Share) error
	// Counted has the rows that are merged away count among the table's Conflicts.
	Counted bool

	store *Store
	ctx   context.Context
	shape *Shape
	// schema says how rows are sorted and merged: it is the shape's, or its unmerged one.
	schema *catalog.Schema
	erases *rowset.Erasure // nil if the rows are added

	// mergesAll leaves each tablet one rowset.
	mergesAll bool
	// loose holds all the rows for as long as there is no sorter.
	loose                 Write
	looseRows, looseBytes int
	*sorter
}

// sorter is the state of a stage that has outgrown loose rows.
type sorter struct {
	cancel  context.CancelCauseFunc
	account *memory.Account
	sorting errgroup.Group
	syncer  *segment.Syncer

	tablets  map[catalog.ID]*stagedTablet
	buffered int64
	scratch  *segment.Scratch
}

type stagedTablet struct {
	schema *catalog.Schema
	count  func(merge.Tally)
	// The rows that are in no run yet are those parked and then the pieces, of unsorted bytes in all.
	parked   []segment.Extent
	pieces   []merge.Piece
	unsorted int64
	// sampled spans some keys of the last run.
	sampled rowset.KeyRange
	// runs is in arrival order. Each has its output once sorting has drained.
	runs []*rewrite
	// rowsets replaces runs in the end, and holds the references to their files.
	rowsets []*rowset.Rowset
}

// Rows is frozen columns, by position in the schema.
type Rows []*vector.Vector

// Column implements merge.Source.
func (rows Rows) Column(position int) (*vector.Vector, error) { return rows[position], nil }

// NewStage returns an empty stage, which works until ctx ends. The caller must close it.
func (s *Store) NewStage(ctx context.Context, shape *Shape) Stage {
	return Stage{store: s, ctx: ctx, shape: shape, schema: shape.Table.Schema}
}

// KeepEveryRow has an empty stage keep the rows of one key apart, in arrival order, for Resolve.
func (stage *Stage) KeepEveryRow() { stage.schema = stage.shape.unmerged }

// Share is the rows from..to of a batch, which belong to one tablet.
type Share struct {
	Tablet   catalog.ID
	From, To int
}

// Put is Add for the listed rows of borrowed columns, which it copies. Shares are of the list.
func (stage *Stage) Put(columns []*vector.Vector, rows []uint32, shares []Share) error {
	if stage.putLoose(columns, rows, shares) {
		return nil
	}
	return stage.sort(stage.shape.Extract(columns, rows), shares)
}

// Add gives tablets their shares of a batch, which come after all that they were given before.
func (stage *Stage) Add(rows Rows, shares []Share) error {
	n := rows[0].Len
	if n <= stage.store.Tuning.LooseRows && stage.putLoose(rows, vector.Sequence(nil, 0, n), shares) {
		return nil
	}
	return stage.sort(rows, shares)
}

// putLoose takes the rows, and reports so, if all that the stage has then are few.
func (stage *Stage) putLoose(columns []*vector.Vector, rows []uint32, shares []Share) bool {
	tuning, layout, total := &stage.store.Tuning, stage.shape.layout, stage.looseRows+len(rows)
	// Only sorting shows whether a statement's own rows overflow a sum.
	if stage.sorter != nil || stage.erases != nil || total > tuning.LooseRows || total > 1 && stage.shape.checksSums {
		return false
	}
	bytes := layout.Size(columns, rows)
	if int64(stage.looseBytes+bytes) > tuning.SmallCommitBytes {
		return false
	}
	stage.looseRows, stage.looseBytes = total, stage.looseBytes+bytes
	for _, share := range shares {
		run := loose.Run{Layout: layout, Data: make([]byte, 0, bytes*(share.To-share.From)/len(rows))}
		run.Append(columns, rows[share.From:share.To])
		stage.loose = append(stage.loose, piece{tablet: share.Tablet, run: run})
	}
	return true
}

// startSorting sets up the sorter, if there is none, and moves the loose rows to it.
func (stage *Stage) startSorting() error {
	if stage.sorter != nil {
		return nil
	}
	stage.sorter = &sorter{account: stage.store.Budget.NewAccount(), tablets: make(map[catalog.ID]*stagedTablet)}
	stage.ctx, stage.cancel = context.WithCancelCause(stage.ctx)
	stage.sorting.SetLimit(stage.store.Workers)
	stage.syncer = stage.store.segments.NewSyncer()
	pieces := stage.loose
	stage.loose = nil
	return stage.absorb(pieces)
}

// Condense returns a copy of rows that are in memory, which is in files as far as they are worth any.
func (s *Store) Condense(ctx context.Context, shape *Shape, w Write) (Write, error) {
	stage := s.NewStage(ctx, shape)
	defer stage.Close()
	if err := stage.absorb(w); err != nil {
		return nil, err
	}
	return stage.Finish()
}

func (stage *Stage) absorb(w Write) error {
	columns := spareColumns.Get().(*loose.Columns)
	defer spareColumns.Put(columns)
	for pieces := range w.byTablet() {
		columns.Reset(stage.schema, stage.shape.written)
		for _, p := range pieces {
			if err := p.appendTo(columns, stage.schema); err != nil {
				return err
			}
		}
		rows := make(Rows, len(stage.schema.Columns))
		for _, position := range columns.Positions {
			rows[position] = columns.Builder(position).Pack()
		}
		if err := stage.sort(rows, []Share{{Tablet: pieces[0].tablet, To: rows[0].Len}}); err != nil {
			return err
		}
	}
	return nil
}

func (stage *Stage) sort(rows Rows, shares []Share) error {
	if err := stage.startSorting(); err != nil {
		return err
	}
	if stage.Tee != nil {
		if err := stage.Tee(rows, shares); err != nil {
			return err
		}
	}
	if stage.erases != nil {
		rows = stage.erases.Narrow(stage.shape.Table.Schema, rows)
	}
	batch := vector.Batch{Columns: rows, Len: rows[0].Len}
	size := int64(batch.Size() + batch.Len*len(rows)) // even a constant takes room once sorted
	for _, share := range shares {
		st := stage.tablets[share.Tablet]
		if st == nil {
			if st = (&stagedTablet{schema: stage.schema}); stage.Counted {
				store, tablet := stage.store, share.Tablet
				st.count = func(losers merge.Tally) { store.countUnapplied(tablet, losers) }
			}
			stage.tablets[share.Tablet] = st
		}
		st.pieces = append(st.pieces, merge.Piece{Source: rows, From: share.From, Len: share.To - share.From})
		st.unsorted += size * int64(share.To-share.From) / int64(batch.Len)
	}
	size += int64(len(shares)) * int64(unsafe.Sizeof(merge.Piece{}))
	stage.account.Charge(size)
	stage.buffered += size

	// Under pressure a load writes smaller runs, and never fails.
	limit := stage.store.Tuning.loadBufferBytes(stage.schema)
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

// Shed frees the memory of a stage that will be given no rows for a while, unless that is little.
func (stage *Stage) Shed() error {
	if stage.sorter == nil || stage.buffered <= stage.store.Tuning.SmallCommitBytes {
		return nil
	}
	return stage.spill()
}

// Finish hands over the rows. Their files are durable.
func (stage *Stage) Finish() (Write, error) {
	if stage.sorter == nil {
		return stage.loose, nil
	}
	s, buffer := stage.store, stage.takeBuffer()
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
	stage.index()
	if err := cmp.Or(stage.syncer.Wait(), context.Cause(stage.ctx)); err != nil {
		return nil, err
	}
	var w Write
	for _, id := range slices.Sorted(maps.Keys(stage.tablets)) {
		for _, rs := range stage.tablets[id].rowsets {
			rs.Erases = stage.erases
			w = append(w, piece{tablet: id, rowset: rs})
		}
	}
	clear(stage.tablets)
	return w, nil
}

func (stage *Stage) sortResident(st *stagedTablet) error {
	job := &rewrite{store: stage.store, schema: st.schema, staged: true, resident: true, count: st.count}
	rs, err := job.sort(stage.ctx, st.pieces)
	if err != nil {
		return err
	}
	st.rowsets = []*rowset.Rowset{rs}
	return job.checkSums()
}

// joinRuns turns a tablet's runs into few rowsets. Runs that follow each other in key order join
// for free. The others are merged if they are so many that looking their keys up in each other
// would cost more, or if their totals must be checked.
func (stage *Stage) joinRuns(st *stagedTablet) error {
	runs := st.runs
	st.runs = nil
	for _, run := range runs {
		if n := len(st.rowsets); n > 0 && continues(st.schema, run.output, st.rowsets[n-1]) {
			st.rowsets[n-1].Parts = append(st.rowsets[n-1].Parts, run.output.Parts...)
		} else {
			st.rowsets = append(st.rowsets, run.output)
		}
	}
	most := maxMergeInputs
	switch model := stage.shape.Table.Schema.Model; {
	case model == catalog.Aggregate, stage.erases != nil, stage.mergesAll:
		most = 1
	case model == catalog.Duplicate:
		return nil
	}
	// Wider merges write each row fewer times. Each input takes two blocks, of an eighth of the memory.
	affordable := int(stage.store.Budget.Limit() / 8 / int64(2*stage.store.Tuning.blockBytes(stage.schema)))
	last, width := runs[0], min(max(affordable, maxMergeInputs), 4*maxMergeInputs)
	for len(st.rowsets) > most {
		inputs := cheapest(st.rowsets, min(width, len(st.rowsets)-most+1))
		for _, rs := range inputs { // this keeps the rows of a key in arrival order
			rs.RepeatsKeys = rs.RepeatsKeys || st.schema.Model == catalog.Duplicate
		}
		last = &rewrite{
			store: stage.store, schema: st.schema, inputs: inputs, staged: true, syncer: stage.syncer, hasty: len(inputs) < len(st.rowsets),
			count: st.count,
		}
		output, err := last.run(stage.ctx)
		if err != nil {
			return err
		}
		st.rowsets, _, _ = substitute(st.rowsets, inputs, output)
		rowset.Unref(inputs...)
	}
	return last.checkSums()
}

// continues reports whether rs can be appended to before.
func continues(schema *catalog.Schema, rs, before *rowset.Rowset) bool {
	return !rs.RepeatsKeys && !before.RepeatsKeys &&
		follows(schema, rs.Parts[0].LeastKey(), before.Parts[len(before.Parts)-1].GreatestKey())
}

func sumCanOverflow(column *catalog.Column) bool {
	return column.Merge == catalog.MergeSum && column.Type.Class() == types.Integral
}

// checkSums fails a statement whose own rows, all in the job's output, overflow a SUM column.
func (job *rewrite) checkSums() error {
	if job.overflow != nil {
		return merge.Overflow(job.overflow)
	}
	for position := range job.schema.Columns {
		column := &job.schema.Columns[position]
		if !sumCanOverflow(column) {
			continue
		}
		for _, p := range job.output.Parts {
			for block := range p.Blocks() {
				totals, err := p.Values(job.schema, position, block, segment.Once, nil)
				if err == nil {
					err = merge.CheckTotals(column, totals, nil)
				}
				if err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// Close deletes the rows that Finish has not handed over.
func (stage *Stage) Close() {
	if stage.sorter == nil {
		return
	}
	stage.cancel(nil)
	_ = stage.sorting.Wait() // a failed job has cleaned up after itself
	_ = stage.syncer.Wait()  // the files are about to be deleted
	for _, st := range stage.tablets {
		for _, run := range st.runs {
			if run.output != nil {
				rowset.Unref(run.output)
			}
		}
		rowset.Unref(st.rowsets...)
	}
	stage.account.Close()
	if stage.scratch != nil {
		stage.scratch.Close()
	}
	stage.sorter = nil
}
