package storage

import (
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/rowset"
	"tidemark/internal/storage/segment"
)

// ErrBehind is the error of whoever comes to a node that has no complete replica of a tablet. Another may have one.
var ErrBehind = errors.New("the replica of a tablet is missing, behind or being repaired")

// lag is the state of a replica that has stopped following the log, until a copy of another takes its place. The
// tablet's mu guards it.
type lag struct {
	// lacks is the version of the last commit whose rows it does not have, or 0.
	lacks uint64
	// queued has the commits since it stopped or, if it lacks any, since the last of those.
	queued []queuedCommit
	// fetched holds a reference to each file that a copy has brought, so that the next attempt need not.
	fetched []*segment.Segment
	// successor is the tablet that has taken this one's place.
	successor *tablet
}

type queuedCommit struct {
	Commit
	deliveries []*delivery
	memory     int64
}

// divertLocked takes a commit that a replica cannot apply now, and reports whether it was one. The caller
// holds the store's lock too.
func (t *tablet) divertLocked(commit Commit) bool {
	s, received := t.store, t.receivedLocked()
	whole := !slices.ContainsFunc(commit.Txns, func(bundle uint64) bool {
		return s.staged[stagedKey{tablet: t.id, bundle: bundle}] == nil
	})
	if t.failure == nil && whole && commit.Previous == received {
		return false
	}
	next := queuedCommit{Commit: commit}
	for _, bundle := range commit.Txns {
		key := stagedKey{tablet: t.id, bundle: bundle}
		if d := s.staged[key]; d != nil {
			next.deliveries, next.memory = append(next.deliveries, d), next.memory+Write(d.pieces).Memory()
			delete(s.staged, key)
		}
	}
	s.Budget.Charge(next.memory)
	crowded := s.queued.Add(next.memory) > s.Tuning.ResidentBytes && t.lacks > 0
	switch {
	case commit.Version <= received:
		t.discardSoon([]queuedCommit{next})
	case !whole || crowded:
		t.queued = append(t.queued, next)
		t.lackLocked(commit.Version)
	default:
		if commit.Previous != received {
			t.lackLocked(commit.Previous)
		}
		t.queued = append(t.queued, next)
	}
	return true
}

// receivedLocked returns the version of the last commit that the tablet has heard of.
func (t *tablet) receivedLocked() uint64 {
	if n := len(t.queued); n > 0 {
		return t.queued[n-1].Version
	}
	return max(t.latest, t.lacks)
}

// lackLocked stops the tablet, which needs a copy that has all up to a version.
func (t *tablet) lackLocked(version uint64) {
	t.discardSoon(t.queued)
	t.lacks, t.queued = max(t.lacks, version), nil
	t.stopLocked()
}

func (t *tablet) stopLocked() {
	if t.ctx.Err() == nil {
		t.failure = ErrBehind
		t.announceLocked()
	}
	t.store.noteTrouble()
}

// lagUnlessAt stops the tablet unless it has heard of the last commit to it.
func (t *tablet) lagUnlessAt(latest uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.receivedLocked() < latest {
		t.lackLocked(latest)
	}
}

// discardSoon is for those who hold the store's lock, and so must not write.
func (t *tablet) discardSoon(commits []queuedCommit) {
	if len(commits) > 0 && t.store.ctx.Err() == nil {
		t.store.work.Go(func() { t.discard(commits) })
	}
}

func (t *tablet) discard(commits []queuedCommit) {
	for _, commit := range commits {
		t.store.unqueue(commit)
		for _, d := range commit.deliveries {
			if err := t.store.DB.Delete(tabletKey(t.id, stagedKind, d.bundle), pebble.NoSync); err != nil {
				t.store.Logger.Warn("rows that are not needed stay until the next start", "tablet", t.id, "error", err)
			}
			Write(d.pieces).Discard()
		}
	}
}

func (s *Store) unqueue(commit queuedCommit) {
	s.queued.Add(-commit.memory)
	s.Budget.Release(commit.memory)
}

// freeLag is for a tablet that nobody can reach any more.
func (t *tablet) freeLag() {
	t.mu.Lock()
	queued, fetched := t.queued, t.fetched
	t.queued, t.fetched = nil, nil
	t.mu.Unlock()
	t.discard(queued)
	for _, file := range fetched {
		file.Unref()
	}
}

func (s *Store) noteTrouble() {
	select {
	case s.troubles <- struct{}{}:
	default:
	}
}

// Troubles gets a value after a replica has stopped, and after the placement has changed.
func (s *Store) Troubles() <-chan struct{} { return s.troubles }

// Health is how a replica stands, as its own node knows.
type Health struct {
	Tablet catalog.ID
	// Through is the version up to which it has every commit on disk.
	Through uint64
	// Lacking says that it does not have the rows of a later one, and Damaged that it has failed to read or write.
	Lacking, Damaged bool
}

// Ailing lists the replicas that are in trouble, or that the catalog does not take for complete.
func (s *Store) Ailing() (ailing []Health) {
	placement, anyDamage := s.Catalog().Placement, s.segments.Damages() > 0
	for t := range s.tablets.all() {
		damaged := anyDamage && t.hasDamage()
		t.mu.Lock()
		h := Health{Tablet: t.id, Through: t.latest, Lacking: t.lacks > 0, Damaged: damaged || t.failure != nil && t.lacks == 0}
		t.mu.Unlock()
		if t.leftAt.Load() == 0 && (h.Lacking || h.Damaged || !placement.Tablet(t.id).CompleteOn(s.Self)) {
			ailing = append(ailing, h)
		}
	}
	return ailing
}

func (t *tablet) hasDamage() bool {
	for _, rs := range t.head().Rowsets {
		if slices.ContainsFunc(rs.Parts, func(p *rowset.Part) bool { return p.Damaged() }) {
			return true
		}
	}
	return slices.ContainsFunc(t.allDerived(), func(d *derived) bool { return d.hasDamage() })
}
