package storage

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"tidemark/internal/catalog"
	"tidemark/internal/sqlerr"
)

// tablet is one bucket of one partition.
type tablet struct {
	store *Store
	id    catalog.ID
	// schema is the latest. It can read every rowset that the tablet had when it was loaded.
	schema atomic.Pointer[catalog.Schema]
	// relieving is set while a checkpoint is under way for the sake of the store's memory.
	relieving atomic.Bool
	// written counts the rows applied since the start.
	written atomic.Int64
	// ctx ends, and work drains, when the tablet is dropped.
	ctx    context.Context
	cancel context.CancelFunc
	work   sync.WaitGroup

	// edit is held while the next state is made, and guards upkeep.
	edit sync.Mutex
	upkeep

	mu sync.Mutex
	// states ascends by version. The last is the head, and the others are kept for snapshots.
	states []*state
	// commits lists those that no checkpoint covers, of which the first applied are in the head.
	commits  []*tabletCommit
	applied  int
	applying bool
	// latest is the version of the last commit received.
	latest uint64
	// backlog is the cost of the commits, and resident their memory.
	backlog, resident int64
	// progress, if someone waits, is closed when applied or failure changes.
	progress chan struct{}
	// failure is set for good once the tablet cannot follow the log. A restart tries again.
	failure error
	// checkpointErr is the outcome of the last checkpoint.
	checkpointErr error
}

type tabletCommit struct {
	Commit
	// rowsets holds a reference to the staged files, which a replay would need.
	rowsets []*rowset
	// cost is the bytes that a replay would read, of which memory are resident.
	cost, memory int64
}

func (s *Store) newTablet(id catalog.ID) *tablet {
	t := &tablet{store: s, id: id, states: []*state{newState(0, nil)}}
	t.ctx, t.cancel = context.WithCancel(s.ctx)
	t.saved = t.states[0].hold()
	t.idle.L = &t.edit
	return t
}

// spawn runs job in the background. It is called only while the tablet cannot finish being dropped:
// under the store's lock while the tablet is listed, or from another job.
func (t *tablet) spawn(job func()) {
	t.work.Add(1)
	t.store.work.Go(func() {
		defer t.work.Done()
		job()
	})
}

func (s *Store) enqueueLocked(commit Commit) {
	t := s.tablets[commit.Tablet]
	t.mu.Lock()
	defer t.mu.Unlock()
	if commit.Version <= t.latest {
		return
	}
	if commit.Previous != t.latest {
		t.failLocked(fmt.Errorf("it is at version %d and lacks the commits up to %d", t.latest, commit.Previous))
	}
	next := &tabletCommit{Commit: commit}
	for _, txn := range commit.Txns {
		key := stagedKey{tablet: t.id, txn: txn}
		rowsets, ok := s.staged[key]
		if !ok {
			t.failLocked(fmt.Errorf("it lacks the rows of transaction %d", txn))
		}
		delete(s.staged, key)
		next.rowsets = append(next.rowsets, rowsets...)
	}
	for _, rs := range next.rowsets {
		next.cost += rs.size()
		if rs.resident() {
			next.memory += rs.size()
		}
	}
	t.commits, t.latest = append(t.commits, next), commit.Version
	t.backlog, t.resident = t.backlog+next.cost, t.resident+next.memory
	s.resident.Add(next.memory)
	s.Budget.Charge(next.memory)
	if !t.applying && t.failure == nil {
		t.applying = true
		t.spawn(t.applyAll)
	}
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
}

func (t *tablet) announceLocked() {
	if t.progress != nil {
		close(t.progress)
		t.progress = nil
	}
}

// applyAll applies commits until none is left.
func (t *tablet) applyAll() {
	for {
		t.mu.Lock()
		if t.applied == len(t.commits) || t.failure != nil {
			t.applying = false
			t.mu.Unlock()
			return
		}
		commit := t.commits[t.applied]
		t.mu.Unlock()
		if err := t.apply(commit); err != nil {
			t.mu.Lock()
			t.failLocked(err)
			t.mu.Unlock()
		}
	}
}

func (t *tablet) apply(commit *tabletCommit) (err error) {
	defer sqlerr.Recover(&err)
	schema := t.schema.Load()
	incoming, err := t.coalesce(schema, commit.rowsets)
	if err != nil {
		return err
	}
	t.edit.Lock()
	defer t.edit.Unlock()
	rowsets, e := slices.Clone(t.head().rowsets), newEditor()
	for _, rs := range incoming {
		for _, p := range rs.parts {
			p.version = commit.Version
		}
		if rowsets = append(rowsets, rs); schema.MergeOnWrite {
			if err := resolveKeys(t.ctx, schema, e, rowsets); err != nil {
				return err
			}
		}
	}
	t.written.Add(int64(rowsOf(incoming)))
	commit.rowsets = slices.DeleteFunc(slices.Clone(commit.rowsets), (*rowset).resident)
	t.publish(newState(commit.Version, rowsets))
	t.quiet = false
	t.tend()
	return nil
}

// coalesce merges neighbouring small writes, so that those which shared a sync also share their
// key lookups.
func (t *tablet) coalesce(schema *catalog.Schema, rowsets []*rowset) ([]*rowset, error) {
	var coalesced []*rowset
	for len(rowsets) > 0 {
		rs, n := rowsets[0], max(1, leading(rowsets, (*rowset).resident))
		if n > 1 {
			var err error
			job := rewrite{store: t.store, schema: schema, inputs: rowsets[:n], resident: true, staged: true}
			if rs, err = job.run(t.ctx); err != nil {
				return nil, err
			}
		}
		coalesced, rowsets = append(coalesced, rs), rowsets[n:]
	}
	return coalesced, nil
}

// leading counts the rowsets at the start that pass the test.
func leading(rowsets []*rowset, test func(*rowset) bool) int {
	n := 0
	for n < len(rowsets) && test(rowsets[n]) {
		n++
	}
	return n
}

// head returns the latest state, which stays so while the caller holds edit.
func (t *tablet) head() *state {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.states[len(t.states)-1]
}

// publish makes next the head. A new version means that the next commit has been applied. The
// caller holds edit.
func (t *tablet) publish(next *state) {
	s := t.store
	s.mu.Lock()
	t.mu.Lock()
	if next.version > t.states[len(t.states)-1].version {
		t.applied++
		t.announceLocked()
	}
	t.states = append(t.states, next)
	unwanted := t.pruneLocked(nil)
	t.mu.Unlock()
	s.mu.Unlock()
	releaseAll(unwanted)
}

// await returns once the tablet has applied every commit up to the version.
func (t *tablet) await(ctx context.Context, version uint64) error {
	for {
		t.mu.Lock()
		failure := t.failure
		if failure != nil || t.applied == len(t.commits) || t.commits[t.applied].Version > version {
			t.mu.Unlock()
			return failure
		}
		if t.progress == nil {
			t.progress = make(chan struct{})
		}
		progress := t.progress
		t.mu.Unlock()
		select {
		case <-progress:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// drop frees all that the tablet has, once it is out of the catalog. Scans under way keep their
// files.
func (t *tablet) drop() {
	t.mu.Lock()
	t.cancel()
	t.failure = errDropped
	t.announceLocked()
	t.mu.Unlock()
	t.work.Wait()

	if err := t.store.forgetTablet(t.id); err != nil {
		t.store.Logger.Warn("a dropped tablet stays until the next start", "tablet", t.id, "error", err)
		return
	}
	t.retire(t.commits)
	t.saved.release()
	t.mu.Lock()
	states := t.states
	t.states = []*state{newState(0, nil)}
	t.mu.Unlock()
	releaseAll(states)
}

// retire frees commits, the oldest that the tablet lists, once no replay can need them.
func (t *tablet) retire(commits []*tabletCommit) {
	var cost, memory int64
	for _, commit := range commits {
		cost, memory = cost+commit.cost, memory+commit.memory
		unref(commit.rowsets...)
	}
	t.mu.Lock()
	t.commits = slices.Clone(t.commits[len(commits):])
	t.applied = max(0, t.applied-len(commits))
	t.backlog, t.resident = t.backlog-cost, t.resident-memory
	t.mu.Unlock()
	t.store.resident.Add(-memory)
	t.store.Budget.Release(memory)
}
