package storage

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/rowset"
)

// tablet is one bucket of one partition.
type tablet struct {
	conflicts conflictCounts

	store *Store
	id    catalog.ID
	// schema is the latest. It can read every rowset that the tablet had when it was loaded.
	schema atomic.Pointer[catalog.Schema]
	// relieving is set while a checkpoint is under way for the sake of the store's memory.
	relieving atomic.Bool
	// leftAt is the version at which it left the catalog, or 0.
	leftAt atomic.Uint64
	// binned is set while it is in the recycle bin, where it takes no writes and gets no upkeep but a last checkpoint.
	binned atomic.Bool
	// written counts the rows applied since the start.
	written atomic.Int64
	// readableFrom is the version of the copy that it began as, or 0.
	readableFrom uint64
	// ctx ends, and work drains, when the tablet is dropped.
	ctx    context.Context
	cancel context.CancelFunc
	work   sync.WaitGroup

	// edit is held while the next state is made, and guards upkeep.
	edit sync.Mutex
	upkeep
	indexUpkeep
	derivedUpkeep

	mu sync.Mutex
	// states ascends by version. The last is the head, and the others are kept for snapshots.
	states []*rowset.State
	// commits lists those that no checkpoint covers, of which the first applied are in the head.
	commits  []*tabletCommit
	applied  int
	applying bool
	inbox
	lag
	// fences has the version of each Fence, and of each erasure that is committed and not yet applied.
	fences []uint64
	// latest is the version of the last commit received.
	latest uint64
	// backlog is the cost of the commits, and resident their memory.
	backlog, resident int64
	// progress, if someone waits, is closed when applied or failure changes.
	progress chan struct{}
	// failure is set for good once the tablet cannot follow the log. A restart tries again.
	failure error
	// stalled is set while the next commit cannot be applied for want of cold rows.
	stalled error
	// checkpointErr is the outcome of the last checkpoint.
	checkpointErr error
}

func (s *Store) newTablet(ctx context.Context, id catalog.ID) *tablet {
	t := &tablet{store: s, id: id, states: []*rowset.State{rowset.NewState(0, nil)}}
	t.ctx, t.cancel = context.WithCancel(ctx)
	t.saved = t.states[0].Hold()
	t.idle.L = &t.edit
	return t
}

// spawn runs job in the background. It is called only while the tablet cannot finish being dropped:
// under the store's lock while the tablet is listed, under mu while it has not failed, or from another job.
func (t *tablet) spawn(job func()) {
	t.work.Add(1)
	t.store.work.Go(func() {
		defer t.work.Done()
		job()
	})
}

func (t *tablet) failLocked(cause error) {
	if t.failure != nil {
		return
	}
	t.failure = fmt.Errorf("tablet %d cannot apply its commits; mend the cause and restart the server: %w", t.id, cause)
	if t.ctx.Err() == nil {
		t.store.Logger.Error("tablet failed", "tablet", t.id, "error", cause)
	}
	t.announceLocked()
	t.store.noteTrouble()
}

func (t *tablet) announceLocked() {
	if t.progress != nil {
		close(t.progress)
		t.progress = nil
	}
}

// leading counts the rowsets at the start that pass the test.
func leading(rowsets []*rowset.Rowset, test func(*rowset.Rowset) bool) int {
	n := 0
	for n < len(rowsets) && test(rowsets[n]) {
		n++
	}
	return n
}

// head returns the latest state, which stays so while the caller holds edit.
func (t *tablet) head() *rowset.State {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.headLocked()
}

func (t *tablet) latestVersion() uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.latest
}

func (t *tablet) headLocked() *rowset.State { return t.states[len(t.states)-1] }

// publish makes next the head. A new version means that the commits up to it have been applied. The
// caller holds edit.
func (t *tablet) publish(next *rowset.State) {
	s := t.store
	s.mu.Lock()
	t.mu.Lock()
	if next.Version > t.headLocked().Version {
		t.markAppliedLocked(next.Version)
	}
	t.states = append(t.states, next)
	unwanted := t.pruneLocked(nil)
	t.mu.Unlock()
	s.mu.Unlock()
	releaseAll(unwanted)
}

// drop frees all that the tablet has, once it is out of the catalog. Scans under way keep their
// files.
func (t *tablet) drop() {
	t.stop()
	if err := t.forget(); err != nil {
		t.store.Logger.Warn("a dropped tablet stays until the next start", "tablet", t.id, "error", err)
		return
	}
	t.free()
}

// stop ends the work of a tablet that is not listed any more, and drops its views.
func (t *tablet) stop() {
	t.mu.Lock()
	if t.cancel(); t.successor == nil {
		t.failure = ErrTabletGone
	}
	t.announceLocked()
	t.mu.Unlock()
	t.work.Wait()

	for _, d := range t.allDerived() {
		d.drop()
	}
}

// free lets go of what a stopped tablet holds, once no record names it.
func (t *tablet) free() {
	t.freeLag()
	t.retire(t.commits)
	t.saved.Release()
	t.mu.Lock()
	states := t.states
	t.states = []*rowset.State{rowset.NewState(0, nil)}
	t.mu.Unlock()
	releaseAll(states)
}

// retire frees commits, the oldest that the tablet lists, once no replay can need them.
func (t *tablet) retire(commits []*tabletCommit) {
	var cost, memory int64
	for _, commit := range commits {
		cost, memory = cost+commit.cost, memory+commit.memory
		commit.pieces.Discard()
	}
	t.mu.Lock()
	t.commits = slices.Clone(t.commits[len(commits):])
	t.applied = max(0, t.applied-len(commits))
	t.backlog, t.resident = t.backlog-cost, t.resident-memory
	t.mu.Unlock()
	t.store.resident.Add(-memory)
	t.store.Budget.Release(memory)
}
