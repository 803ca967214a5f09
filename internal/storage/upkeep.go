package storage

import (
	"context"
	"slices"
	"sync"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/rowset"
)

// upkeep is the state of a tablet's background work, guarded by its edit lock. Resident rowsets are
// tended by one job at a time, and those on disk by any number of jobs with separate claims.
type upkeep struct {
	claimed []uint64
	// jobs are the rewrites that have claimed them.
	jobs []*rewrite
	// follower is the conversion that is copying the tablet, or nil.
	follower *source
	// searchedRows counts the rows that erasures have looked at since they last called for a checkpoint.
	searchedRows int
	// quiet is set once the tablet has gone a while without a commit, and until the next.
	quiet bool

	// memoryLane is held by whoever merges or flushes resident rowsets outside edit. It guards saved.
	memoryLane    sync.Mutex
	tendingMemory bool
	// saved is the state that the last checkpoint wrote.
	saved *rowset.State
	// unsavedFiles is set when a compaction has replaced files that only a checkpoint can free.
	unsavedFiles bool

	// stops has a function that cancels each compaction on disk, by the first rowset that it claims.
	stops  map[uint64]context.CancelFunc
	paused bool
	idle   sync.Cond
}

func (t *tablet) unclaimed(rs *rowset.Rowset) bool { return !slices.Contains(t.claimed, rs.ID) }

// tend starts whatever work the head calls for. The caller holds edit.
func (t *tablet) tend() {
	if t.ctx.Err() != nil {
		return
	}
	if t.tendMemory(); t.binned.Load() {
		return
	}
	if schema := t.schema.Load(); !t.paused && !schema.ManualCompaction {
		t.tendDisk(schema)
	}
	t.tendIndexes()
	t.tendDerived()
	t.store.relieveIfOverfull()
}

func (t *tablet) chooseResidentMerge() []*rowset.Rowset {
	return t.chooseMerge(ready, t.head().Rowsets, func(rs *rowset.Rowset) bool { return rs.Resident() && t.unclaimed(rs) })
}

func (t *tablet) tendMemory() {
	inputs := t.chooseResidentMerge()
	// A merge of less than a block is over before a goroutine could start on it.
	for ; inputs != nil && rowsOf(inputs) <= t.store.Tuning.BlockRows/8; inputs = t.chooseResidentMerge() {
		job := t.claimLocked(inputs, ready)
		job.resident = true
		output, err := job.run(t.ctx)
		if err == nil {
			err = t.installLocked(job, output)
		}
		if t.unclaimLocked(job); err != nil {
			break // the background job below meets the error again, and reports it
		}
	}
	if due := t.checkpointDue(); !t.tendingMemory && (due || inputs != nil) {
		t.tendingMemory = true
		t.store.flushing.Add(1)
		t.background(t.ctx, func() error {
			defer t.store.flushing.Add(-1)
			if due {
				return t.checkpoint(t.ctx)
			}
			return t.mergeResident()
		}, func() { t.tendingMemory = false })
	}
}

func rowsOf(rowsets []*rowset.Rowset) int {
	rows := 0
	for _, rs := range rowsets {
		rows += rs.LiveRows()
	}
	return rows
}

func (t *tablet) checkpointDue() bool {
	t.mu.Lock()
	backlog := t.backlog
	t.mu.Unlock()
	// A resident rowset that files have followed keeps them from merging with those before it.
	rowsets := t.head().Rowsets
	resident := slices.IndexFunc(rowsets, (*rowset.Rowset).Resident)
	stranded := resident >= 0 && resident+leading(rowsets[resident:], (*rowset.Rowset).Resident) < len(rowsets)
	return t.unsavedFiles || stranded || t.quiet && backlog > 0 || backlog > t.store.Tuning.CheckpointBytes
}

func (t *tablet) mergeResident() error {
	t.memoryLane.Lock()
	defer t.memoryLane.Unlock()
	t.edit.Lock()
	inputs := t.chooseResidentMerge()
	if inputs == nil {
		t.edit.Unlock()
		return nil
	}
	job := t.claimLocked(inputs, ready)
	t.edit.Unlock()
	defer t.unclaim(job)
	job.resident = true
	return inSlot(t.ctx, t.store.flushSlots, func() error { return t.compact(t.ctx, job) })
}

func (t *tablet) unclaim(job *rewrite) {
	t.edit.Lock()
	defer t.edit.Unlock()
	t.unclaimLocked(job)
}

func (t *tablet) tendDisk(schema *catalog.Schema) {
	eligible := func(rs *rowset.Rowset) bool { return !rs.Resident() && !rs.Cold() && t.unclaimed(rs) }
	for {
		rowsets, appetite := t.head().Rowsets, sparing
		switch {
		case t.quiet && schema.MergesOnRead():
			appetite = tidyOnRead
		case t.quiet:
			appetite = tidy
		case schema.MergesOnRead() || len(rowsets) >= urgentRowsets:
			appetite = eager
		}
		inputs := t.chooseMerge(appetite, rowsets, eligible)
		if inputs == nil {
			if inputs = appetite.choosePurge(rowsets, eligible); inputs == nil {
				return
			}
		}
		job, slots := t.claimLocked(inputs, appetite), t.store.smallSlots
		ctx, stop := context.WithCancel(t.ctx)
		if len(inputs) == 1 || rowsOf(inputs) > t.store.Tuning.SegmentRows || appetite == sparing && !job.provisional {
			job.pace, slots = (&pacer{tablet: t, ctx: ctx}).pace, t.store.largeSlots
		}
		if t.stops == nil {
			t.stops = make(map[uint64]context.CancelFunc)
		}
		t.stops[inputs[0].ID] = stop
		files := rowset.NewState(0, inputs)
		t.background(ctx, func() error {
			defer files.Release()
			return inSlot(ctx, slots, func() error { return t.compact(ctx, job) })
		}, func() {
			stop()
			delete(t.stops, inputs[0].ID)
			t.unclaimLocked(job)
			t.idle.Broadcast()
		})
	}
}

// background runs job, then done under edit, and then looks for more work.
func (t *tablet) background(ctx context.Context, job func() error, done func()) {
	t.spawn(func() {
		if err := job(); err != nil && ctx.Err() == nil {
			t.store.Logger.Error("background work failed and will be tried again", "tablet", t.id, "error", err)
			_ = sleep(ctx, t.store.Tuning.RetryDelay) // cut short only when there is nothing to try again
		}
		t.edit.Lock()
		defer t.edit.Unlock()
		done()
		t.tend()
	})
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// watchForQuiet has each tablet tidy up once it has gone a whole period without a commit.
func (s *Store) watchForQuiet() {
	seen := make(map[catalog.ID]uint64)
	for sleep(s.ctx, s.Tuning.QuietPeriod) == nil {
		before := seen
		seen = make(map[catalog.ID]uint64, len(before))
		for _, t := range s.allTablets() {
			version := t.latestVersion()
			if seen[t.id] = version; version == 0 || version != before[t.id] {
				continue
			}
			s.awaitFewFlushes()
			t.catchUp(s.ctx)
			_ = s.using(t.id, func(t *tablet) error { // a dropped tablet needs no tidying
				t.edit.Lock()
				defer t.edit.Unlock()
				if !t.quiet && t.head().Version == version {
					t.quiet = true
					t.retryInvalid()
					t.tend()
				}
				return nil
			})
		}
	}
}

// awaitFewFlushes keeps thousands of tablets that fall quiet together from each holding a goroutine.
func (s *Store) awaitFewFlushes() {
	const perWorker = 8
	for s.flushing.Load() > int64(perWorker*s.Workers) {
		if sleep(s.ctx, time.Millisecond) != nil {
			return
		}
	}
}

// pauseCompaction stops the compactions on disk, and keeps others from starting until resume.
func (t *tablet) pauseCompaction() (resume func()) {
	t.edit.Lock()
	defer t.edit.Unlock()
	for t.paused {
		t.idle.Wait()
	}
	t.paused = true
	for _, stop := range t.stops {
		stop()
	}
	for len(t.stops) > 0 {
		t.idle.Wait()
	}
	return func() {
		t.edit.Lock()
		defer t.edit.Unlock()
		t.paused = false
		t.idle.Broadcast()
		t.tend()
	}
}
