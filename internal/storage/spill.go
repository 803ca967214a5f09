package storage

import (
	"sync/atomic"

	"tidemark/internal/sqlerr"
	"tidemark/internal/storage/merge"
	"tidemark/internal/storage/rowset"
	"tidemark/internal/storage/segment"
	"tidemark/internal/storage/wire"
)

// sortOverhead is the memory that sorting needs for each buffered byte: narrow values are widened.
const sortOverhead = 3

// sharedBuffer is the batches that a stage held at one spill. They serve many tablets, and so are
// freed when the last has done with them.
type sharedBuffer struct {
	stage *Stage
	bytes int64
	users atomic.Int32
}

func (b *sharedBuffer) leave() {
	if b.users.Add(-1) == 0 {
		b.stage.account.Shrink(b.bytes)
	}
}

// takeBuffer returns all that the stage holds, with the caller as its one user.
func (stage *Stage) takeBuffer() *sharedBuffer {
	buffer := &sharedBuffer{stage: stage, bytes: stage.buffered}
	buffer.users.Store(1)
	stage.buffered = 0
	return buffer
}

// spill empties the buffer. A tablet's rows become a sorted run if they are worth a file. If the load
// spreads too thinly for that, they are parked in one scratch file until they are.
func (stage *Stage) spill() error {
	buffer, limit := stage.takeBuffer(), stage.store.Tuning.loadBufferBytes(stage.schema)
	defer buffer.leave()
	for _, st := range stage.tablets {
		switch {
		case len(st.pieces) == 0:
		case st.unsorted >= limit/2, st.unsorted >= limit/32 && len(st.parked) == 0:
			stage.startRun(st, buffer, false)
		default:
			if err := stage.park(st); err != nil {
				return err
			}
		}
	}
	return nil
}

func (stage *Stage) park(st *stagedTablet) (err error) {
	if stage.scratch == nil {
		if stage.scratch, err = stage.store.segments.NewScratch(); err != nil {
			return err
		}
	}
	job := &rewrite{store: stage.store, schema: st.schema, staged: true, resident: true, count: st.count}
	rs, err := job.sort(stage.ctx, st.pieces)
	if err != nil {
		return err
	}
	var record wire.Writer
	appendRowsets(&record, []*rowset.Rowset{rs})
	at, err := stage.scratch.Append(record)
	st.parked, st.pieces = append(st.parked, at), nil
	return err
}

func (stage *Stage) unpark(st *stagedTablet, parked []segment.Extent) (pieces []merge.Piece, err error) {
	for _, at := range parked {
		record, err := stage.scratch.Read(at)
		if err != nil {
			return nil, err
		}
		for _, p := range stage.store.readRowsets(wire.NewReader(record))[0].Parts {
			for block := range p.Blocks() {
				source := &rowset.BlockSource{Schema: st.schema, Part: p, Block: block}
				pieces = append(pieces, merge.Piece{Source: source, Len: p.BlockRows(block)})
			}
		}
	}
	return pieces, nil
}

// startRun starts writing a tablet's parked and buffered rows as one sorted run, perhaps its only one.
func (stage *Stage) startRun(st *stagedTablet, buffer *sharedBuffer, only bool) {
	s, parked, buffered, size := stage.store, st.parked, st.pieces, st.unsorted
	job := &rewrite{store: s, schema: st.schema, staged: true, hasty: st.overlaps(), count: st.count}
	if !only {
		job.syncer = stage.syncer
	}
	st.runs, st.parked, st.pieces, st.unsorted = append(st.runs, job), nil, nil, 0
	buffer.users.Add(1)
	stage.inBackground(func() error {
		defer buffer.leave()
		return inSlot(stage.ctx, s.flushSlots, func() error {
			s.Budget.Charge(sortOverhead * size)
			defer s.Budget.Release(sortOverhead * size)
			pieces, err := stage.unpark(st, parked)
			if err != nil {
				return err
			}
			pieces = append(pieces, buffered...)
			job.provisional = only && s.isProvisional(merge.Rows(pieces), size)
			_, err = job.sort(stage.ctx, pieces)
			return err
		})
	})
}

// overlaps reports whether the buffered rows surely interleave with those of the run before, going by
// the first key of each piece.
func (st *stagedTablet) overlaps() bool {
	before := st.sampled
	st.sampled = rowset.KeyRange{}
	for i, piece := range st.pieces {
		key := segment.Key{Row: piece.From}
		for _, position := range st.schema.Key {
			key.Columns = append(key.Columns, piece.Source.(Rows)[position])
		}
		if i == 0 || key.Compare(st.sampled.Low) < 0 {
			st.sampled.Low = key
		}
		if i == 0 || key.Compare(st.sampled.High) > 0 {
			st.sampled.High = key
		}
	}
	return before.Low.Columns != nil && st.sampled.Low.Compare(before.High) < 0 && st.sampled.High.Compare(before.Low) > 0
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
