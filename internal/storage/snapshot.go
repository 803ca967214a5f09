package storage

import (
	"context"
	"sync"
	"sync/atomic"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/rowset"
	"tidemark/internal/storage/scan"
)

// Snapshot is every table as of one version. It takes no locks, and holds up no writer.
type Snapshot struct {
	Catalog *catalog.Catalog
	store   *Store
	version uint64
	moment  *moment
	// others, if not nil, serves the scans of every table but own.
	others *Snapshot
	own    catalog.ID

	mu   sync.Mutex
	held []*rowset.State
	// usages has what other nodes have told of their replicas.
	usages map[surveyedRange]map[catalog.ID]Usage
	// derived has those of held that are the rows of views.
	derived map[derivedKey]*rowset.State
}

// moment is a version as its snapshots share it, so that taking one needs no lock. The current one
// needs no pin either, since every tablet's head is old enough for it.
type moment struct {
	version uint64
	catalog *catalog.Catalog
	// holders counts the snapshots, and the store while the moment is current. It never rises from zero.
	holders atomic.Int64
}

// showLocked makes the store's version current for new snapshots, and pins the last if it has any.
func (s *Store) showLocked() {
	next := &moment{version: s.version, catalog: s.catalog}
	next.holders.Store(1)
	last := s.current.Swap(next)
	if last != nil && last.holders.Add(-1) > 0 {
		s.pins[last.version]++
	}
	if last == nil || last.catalog != next.catalog {
		s.pinBackupsLocked()
	}
	s.rememberLocked()
}

// Snapshot returns the current version, which the caller must release.
func (s *Store) Snapshot() *Snapshot {
	for {
		m := s.current.Load()
		if holders := m.holders.Load(); holders > 0 && m.holders.CompareAndSwap(holders, holders+1) {
			return s.snapshotOf(m)
		}
	}
}

// Catalog returns that of the current version, so a write knows every partition that a query has seen.
func (s *Store) Catalog() *catalog.Catalog { return s.current.Load().catalog }

// Confine leaves the scans of all tables but one to another snapshot, unless that is nil.
func (snap *Snapshot) Confine(table catalog.ID, others *Snapshot) {
	snap.own, snap.others = table, others
}

// Serving returns the snapshot in which a table is read.
func (snap *Snapshot) Serving(table *catalog.Table) *Snapshot {
	for snap.others != nil && table.ID != snap.own {
		snap = snap.others
	}
	return snap
}

// Release ends the snapshot and its scans.
func (snap *Snapshot) Release() {
	if releaseAll(snap.held); snap.moment.holders.Add(-1) == 0 {
		releaseAll(snap.store.unpin(snap.version))
	}
}

// unpin returns the states that are no longer wanted.
func (s *Store) unpin(version uint64) (unwanted []*rowset.State) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pins[version]--; s.pins[version] == 0 {
		delete(s.pins, version)
		for t := range s.pinned {
			t.mu.Lock()
			unwanted = t.pruneLocked(unwanted)
			t.mu.Unlock()
		}
		s.dropUnreadLocked()
	}
	return unwanted
}

func releaseAll(states []*rowset.State) {
	for _, st := range states {
		st.Release()
	}
}

// pruneLocked moves the old states that no snapshot can ask for to unwanted. The caller holds the
// store's lock too. A snapshot taken later is at least as new as the head.
func (t *tablet) pruneLocked(unwanted []*rowset.State) []*rowset.State {
	s, kept := t.store, t.states[:0]
	for i, st := range t.states {
		if i == len(t.states)-1 || s.pinsBetweenLocked(st.Version, t.states[i+1].Version) {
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
func (snap *Snapshot) stateOf(ctx context.Context, id catalog.ID) (*rowset.State, error) {
	t, err := snap.tablet(id)
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.awaitLocked(ctx, snap.version); err != nil {
		return nil, err
	}
	st := t.stateAtLocked(snap.version).Hold()
	snap.mu.Lock()
	defer snap.mu.Unlock()
	snap.held = append(snap.held, st)
	return st, nil
}

// stateAtLocked returns the last state that is no newer than a pinned version, or than the head.
func (t *tablet) stateAtLocked(version uint64) *rowset.State {
	at := len(t.states) - 1
	for t.states[at].Version > version {
		at--
	}
	return t.states[at]
}

// Version returns that of the last commit which the snapshot sees.
func (snap *Snapshot) Version() uint64 { return snap.version }

// Scan waits for the tablets that the request cannot rule out, and plans the reading of them.
func (snap *Snapshot) Scan(ctx context.Context, table *catalog.Table, request scan.Request) (*scan.Scan, error) {
	snap = snap.Serving(table)
	settings := scan.Settings{
		Workers: snap.store.Workers, Logger: snap.store.Logger,
		ClusterBlocks: snap.store.Tuning.ClusterBlocks, ThoroughIndexes: snap.store.Tuning.ThoroughIndexes,
	}
	return scan.Table(table, request, settings, func(tablet catalog.ID) ([]*rowset.Rowset, error) {
		st, err := snap.rowsIn(ctx, table, tablet)
		if err != nil {
			return nil, err
		}
		return st.Rowsets, nil
	})
}
