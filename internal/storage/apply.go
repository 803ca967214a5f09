package storage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"tidemark/internal/catalog"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage/loose"
	"tidemark/internal/storage/merge"
	"tidemark/internal/storage/remote"
	"tidemark/internal/storage/rowset"
)

// inbox is the rows that a tablet has been given and has not applied, guarded by its mu.
//
// Commits of loose rows wait here, where a Finder sees them, until they are many or a scan needs
// them. So they are sorted, looked up and turned into columns thousands at a time.
type inbox struct {
	// loose has the runs of the commits that wait, which are the first decidedRuns, and then those of
	// the bundles that are on their way into the log.
	loose       loose.List
	decidedRuns int
	// filling is the last delivery.
	filling *delivery
	// undecidedSorted counts the deliveries with rowsets that have no commit yet, and lastSorted is
	// the version of the last that has.
	undecidedSorted int
	lastSorted      uint64
	// waitingRows and waitingBytes measure the runs of the commits that wait.
	waitingRows  int
	waitingBytes int64
	// wanted is the version up to which commits do not wait.
	wanted uint64
}

type tabletCommit struct {
	Commit
	// pieces holds a reference to the staged files, which a replay would need.
	pieces Write
	sorted bool
	// cost is the bytes that a replay would read, of which memory are resident.
	cost, memory int64
}

// receiveLocked adds a piece to the last delivery.
func (t *tablet) receiveLocked(d *delivery, p piece) {
	if d.pieces = append(d.pieces, p); !p.sorted() {
		t.loose.Runs = append(t.loose.Runs, loose.Dated{Run: p.run, Version: loose.Undecided})
	} else if !d.sorted {
		d.sorted = true
		t.undecidedSorted++
	}
}

func (s *Store) enqueueLocked(commit Commit) {
	t := s.tablets.get(commit.Tablet)
	if t == nil || t.leftAt.Load() != 0 { // it is on other nodes
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if s.clusteredLocked() && t.divertLocked(commit) || commit.Version <= t.latest {
		return
	}
	if commit.Previous != t.latest {
		t.failLocked(fmt.Errorf("it is at version %d and lacks the commits up to %d", t.latest, commit.Previous))
	}
	next := &tabletCommit{Commit: commit}
	for _, bundle := range commit.Txns {
		key := stagedKey{tablet: t.id, bundle: bundle}
		if d := s.staged[key]; d == nil {
			t.failLocked(fmt.Errorf("it lacks the rows of transaction %d", bundle))
		} else {
			t.decideLocked(d, next)
		}
		delete(s.staged, key)
	}
	t.commits, t.latest = append(t.commits, next), commit.Version
	t.backlog, t.resident = t.backlog+next.cost, t.resident+next.memory
	s.resident.Add(next.memory)
	s.Budget.Charge(next.memory)
	if next.sorted || t.fullLocked(1) {
		t.wantLocked(t.latest)
	}
	s.relieveIfOverfull()
}

// decideLocked makes the oldest delivery that has no commit a part of this one.
func (t *tablet) decideLocked(d *delivery, commit *tabletCommit) {
	if d.tablet != t { // it was read back at a start, or was not given to this tablet
		pieces := d.pieces
		d.pieces, d.sorted = nil, false
		for _, p := range pieces {
			t.receiveLocked(d, p)
		}
	}
	if d == t.filling {
		t.filling = nil
	}
	if d.sorted {
		t.undecidedSorted--
		t.lastSorted, commit.sorted = commit.Version, true
	}
	for i := range d.pieces {
		p := &d.pieces[i]
		if p.erases() {
			t.fences = append(t.fences, p.rowset.Erases.Through)
		}
		bytes, resident := p.size()
		if commit.cost += bytes; resident {
			commit.memory += bytes
		}
		if !p.sorted() {
			t.loose.Runs[t.decidedRuns].Version = int64(commit.Version)
			t.decidedRuns, t.waitingRows, t.waitingBytes = t.decidedRuns+1, t.waitingRows+p.run.Rows, t.waitingBytes+bytes
		}
	}
	if commit.pieces == nil {
		commit.pieces = d.pieces
	} else {
		commit.pieces = append(commit.pieces, d.pieces...)
	}
}

// fullLocked reports whether so many times the rows wait that are worth applying.
func (t *tablet) fullLocked(times int) bool {
	tuning := &t.store.Tuning
	return t.waitingRows >= times*tuning.WaitingRows || t.waitingBytes >= int64(times)*tuning.waitingBytes()
}

// wantLocked has the commits up to a version applied without delay.
func (t *tablet) wantLocked(version uint64) {
	if t.wanted = max(t.wanted, version); !t.applying && t.dueLocked() {
		t.applying = true
		t.spawn(t.applyAll)
	}
}

func (t *tablet) dueLocked() bool {
	return t.failure == nil && t.applied < len(t.commits) && t.commits[t.applied].Version <= t.wanted
}

// applyAll applies commits until none is due.
func (t *tablet) applyAll() {
	for commits := t.takeDue(); commits != nil; commits = t.takeDue() {
		if err := t.apply(commits); errors.Is(err, remote.ErrUnavailable) && t.ctx.Err() == nil {
			t.stall(err)
		} else if err != nil {
			t.mu.Lock()
			t.failLocked(err)
			t.mu.Unlock()
		}
	}
}

// takeDue returns the next commits to apply as one: loose ones between which no snapshot or fence lies, or a
// single other. If none is due, it ends the applying.
func (t *tablet) takeDue() []*tabletCommit {
	s := t.store
	s.mu.Lock()
	defer s.mu.Unlock()
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.dueLocked() {
		t.applying = false
		return nil
	}
	waiting, through := t.commits[t.applied:], t.latest
	for version := range s.pins {
		if version >= waiting[0].Version {
			through = min(through, version)
		}
	}
	for _, version := range t.fencesLocked() {
		if version >= waiting[0].Version {
			through = min(through, version)
		}
	}
	for _, cut := range t.cuts() {
		if cut.Version >= waiting[0].Version {
			through = min(through, cut.Version)
		}
	}
	for _, d := range t.derived {
		if d.restored >= waiting[0].Version {
			through = min(through, d.restored)
		}
	}
	n, room := 1, 2*s.Tuning.waitingBytes()
	for ; n < len(waiting) && !waiting[0].sorted && !waiting[n].sorted && waiting[n].Version <= through && room > 0; n++ {
		room -= waiting[n].cost
	}
	return waiting[:n]
}

func (t *tablet) apply(commits []*tabletCommit) (err error) {
	defer sqlerr.Recover(&err)
	schema, version := t.rowSchema(), commits[len(commits)-1].Version
	t.conflicts.add(rowsIn(commits), merge.Tally{})
	incoming, err := t.rowsetsOf(schema, commits)
	if err == nil {
		incoming, err = t.coalesce(schema, incoming)
	}
	if err != nil {
		return err
	}
	t.edit.Lock()
	defer t.edit.Unlock()
	rowsets, e := slices.Clone(t.head().Rowsets), rowset.NewEditor()
	for _, rs := range incoming {
		if rs.Erases != nil {
			t.noteErasureLocked(rs, version)
			if rowsets, err = t.eraseLocked(schema, e, rowsets, rs); err != nil {
				return err
			}
			continue
		}
		if rowsets = append(rowsets, rs.Stamped(version)); schema.MergeOnWrite {
			met, err := rowset.ResolveKeys(t.ctx, schema, e, rowsets)
			if err != nil {
				return err
			}
			t.conflicts.addApplied(met)
		}
	}
	rowset.CountSurvivors(incoming, rowsets)
	if t.adoptViews(); len(t.derived) > 0 {
		t.chargeTo(commits[len(commits)-1], t.follow(newTransition(version, t.head().Rowsets, rowsets, incoming)))
	}
	t.written.Add(int64(rowsOf(incoming)))
	t.publish(rowset.NewState(version, rowsets))
	t.quiet = false
	t.tend()
	return nil
}

// chargeTo counts memory as a commit's, which the checkpoint that covers it frees.
func (t *tablet) chargeTo(commit *tabletCommit, memory int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	commit.cost, commit.memory = commit.cost+memory, commit.memory+memory
	t.backlog, t.resident = t.backlog+memory, t.resident+memory
	t.store.resident.Add(memory)
	t.store.Budget.Charge(memory)
}

var spareColumns = sync.Pool{New: func() any { return new(loose.Columns) }}

// rowsetsOf returns the rows of commits in arrival order, having sorted each stretch of runs.
func (t *tablet) rowsetsOf(schema *catalog.Schema, commits []*tabletCommit) (rowsets []*rowset.Rowset, err error) {
	columns, rows := spareColumns.Get().(*loose.Columns), 0
	defer spareColumns.Put(columns)
	sortRuns := func() error {
		if rows == 0 {
			return nil
		}
		job := rewrite{store: t.store, schema: schema, resident: true, count: t.conflicts.addApplied}
		rs, err := job.sort(t.ctx, []merge.Piece{{Source: columns, Len: rows}})
		rowsets, rows = append(rowsets, rs), 0
		return err
	}
	for _, commit := range commits {
		for _, p := range commit.pieces {
			if p.sorted() {
				if err := sortRuns(); err != nil {
					return nil, err
				}
				rowsets = append(rowsets, p.rowset)
				continue
			}
			if rows == 0 {
				columns.Reset(schema, storedColumns(schema, true))
			}
			columns.Decode(p.run, int64(commit.Version))
			rows += p.run.Rows
		}
	}
	err = sortRuns()
	return rowsets, err
}

// coalesce merges the neighbouring resident rowsets of one commit, so that writes which shared a
// sync also share their key lookups.
func (t *tablet) coalesce(schema *catalog.Schema, rowsets []*rowset.Rowset) ([]*rowset.Rowset, error) {
	var coalesced []*rowset.Rowset
	for len(rowsets) > 0 {
		rs, n := rowsets[0], max(1, leading(rowsets, func(rs *rowset.Rowset) bool { return rs.Resident() && rs.Erases == nil && rs.Survivors == nil }))
		if n > 1 {
			var err error
			job := rewrite{store: t.store, schema: schema, inputs: rowsets[:n], resident: true, staged: true, count: t.conflicts.addApplied}
			if rs, err = job.run(t.ctx); err != nil {
				return nil, err
			}
		}
		coalesced, rowsets = append(coalesced, rs), rowsets[n:]
	}
	return coalesced, nil
}

// markAppliedLocked takes the commits up to a version out of the inbox. They keep only their files.
func (t *tablet) markAppliedLocked(version uint64) {
	runs := 0
	for ; t.applied < len(t.commits) && t.commits[t.applied].Version <= version; t.applied++ {
		commit := t.commits[t.applied]
		var files Write
		for _, p := range commit.pieces {
			if p.erases() {
				t.liftLocked(p.rowset.Erases.Through)
			}
			if bytes, resident := p.size(); !p.sorted() {
				runs, t.waitingRows, t.waitingBytes = runs+1, t.waitingRows-p.run.Rows, t.waitingBytes-bytes
			} else if !resident {
				files = append(files, p)
			}
		}
		commit.pieces = files
	}
	t.loose.Drop(runs)
	t.decidedRuns, t.stalled = t.decidedRuns-runs, nil
	t.announceLocked()
}

// await returns once the tablet has applied every commit up to the version.
func (t *tablet) await(ctx context.Context, version uint64) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.awaitLocked(ctx, version)
}

func (t *tablet) awaitLocked(ctx context.Context, version uint64) error {
	for t.failure == nil && t.applied < len(t.commits) && t.commits[t.applied].Version <= version {
		if t.stalled != nil {
			return t.stalled
		}
		t.wantLocked(min(version, t.latest))
		if err := t.awaitProgressLocked(ctx); err != nil {
			return err
		}
	}
	return t.failure
}

// awaitProgressLocked gives up mu until more has been applied, or the tablet has failed.
func (t *tablet) awaitProgressLocked(ctx context.Context) error {
	if t.progress == nil {
		t.progress = make(chan struct{})
	}
	progress := t.progress
	t.mu.Unlock()
	defer t.mu.Lock()
	select {
	case <-progress:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// catchUp applies the loose commits that wait, unless that would mean waiting for a load.
func (t *tablet) catchUp(ctx context.Context) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lastSorted <= t.headLocked().Version {
		_ = t.awaitLocked(ctx, t.latest) // whoever reads or writes the tablet meets its failure
	}
}
