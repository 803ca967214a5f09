package storage

import (
	"context"
	"sync"

	"tidemark/internal/catalog"
)

// Snapshot is every table as of one version. It takes no locks, and holds up no writer.
type Snapshot struct {
	Catalog *catalog.Catalog
	store   *Store
	version uint64
	// others, if not nil, serves the scans of every table but own.
	others *Snapshot
	own    catalog.ID

	mu   sync.Mutex
	held []*state
}

// Snapshot returns the current version, which the caller must release.
func (s *Store) Snapshot() *Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.snapshotLocked()
}

func (s *Store) snapshotLocked() *Snapshot {
	s.pins[s.version]++
	return &Snapshot{Catalog: s.catalog, store: s, version: s.version}
}

// Confine leaves the scans of all tables but one to another snapshot, unless that is nil.
func (snap *Snapshot) Confine(table catalog.ID, others *Snapshot) {
	snap.own, snap.others = table, others
}

// Release ends the snapshot and its scans.
func (snap *Snapshot) Release() {
	s, unwanted := snap.store, snap.held
	s.mu.Lock()
	if s.pins[snap.version]--; s.pins[snap.version] == 0 {
		delete(s.pins, snap.version)
		for t := range s.pinned {
			t.mu.Lock()
			unwanted = t.pruneLocked(unwanted)
			t.mu.Unlock()
		}
	}
	s.mu.Unlock()
	releaseAll(unwanted)
}

func releaseAll(states []*state) {
	for _, st := range states {
		st.release()
	}
}

// pruneLocked moves the old states that no snapshot can ask for to unwanted. The caller holds the
// store's lock too. A snapshot taken later is at least as new as the head.
func (t *tablet) pruneLocked(unwanted []*state) []*state {
	s, kept := t.store, t.states[:0]
	for i, st := range t.states {
		if i == len(t.states)-1 || s.pinsBetweenLocked(st.version, t.states[i+1].version) {
			kept = append(kept, st)
		} else {
			unwanted = append(unwanted, st)
		}
	}
	clear(t.states[len(kept):])
	if t.states = kept; len(kept) > 1 {
		s.pinned[t] = struct{}{}
	} else {
		delete(s.pinned, t)
	}
	return unwanted
}

func (s *Store) pinsBetweenLocked(from, before uint64) bool {
	for version := range s.pins {
		if from <= version && version < before {
			return true
		}
	}
	return false
}

// stateOf waits for a tablet to reach the snapshot's version, and returns its state then.
func (snap *Snapshot) stateOf(ctx context.Context, id catalog.ID) (*state, error) {
	t, err := snap.store.tablet(id)
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.awaitLocked(ctx, snap.version); err != nil {
		return nil, err
	}
	st := t.stateAtLocked(snap.version).hold()
	snap.mu.Lock()
	defer snap.mu.Unlock()
	snap.held = append(snap.held, st)
	return st, nil
}

// stateAtLocked returns the last state that is no newer than a pinned version, or than the head.
func (t *tablet) stateAtLocked(version uint64) *state {
	at := len(t.states) - 1
	for t.states[at].version > version {
		at--
	}
	return t.states[at]
}

// Version returns that of the last commit which the snapshot sees.
func (snap *Snapshot) Version() uint64 { return snap.version }
