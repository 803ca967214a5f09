package storage

import (
	"errors"
	"slices"

	"tidemark/internal/catalog"
)

// A query over several nodes reads the version of its front end's snapshot on all of them, and they may be past that by
// the time they hear of it. A node can still give it if the tablets have had no commit since, or if it was told to hold.

// ErrPassed says that a node no longer has a version.
var ErrPassed = errors.New("a node has moved past the version that the statement reads")

// keptCatalogs is how many of the latest catalogs a node of a cluster remembers.
const keptCatalogs = 32

// past is what a store remembers of earlier versions. The store's mu guards it.
type past struct {
	// catalogs ascends, and each holds until the next.
	catalogs []datedCatalog
	holds    []*hold
}

type datedCatalog struct {
	from    uint64
	catalog *catalog.Catalog
}

// hold has a snapshot of each version since it began.
type hold struct{ snapshots []*Snapshot }

// rememberLocked follows each change of the current moment.
func (s *Store) rememberLocked() {
	if !s.clusteredLocked() {
		return
	}
	p := &s.past
	if n := len(p.catalogs); n == 0 || p.catalogs[n-1].catalog != s.catalog {
		p.catalogs = append(slices.Delete(p.catalogs, 0, max(n+1-keptCatalogs, 0)), datedCatalog{s.version, s.catalog})
	}
	for _, h := range p.holds {
		h.snapshots = append(h.snapshots, s.Snapshot())
	}
}

// Hold has SnapshotAt succeed for the version that it returns and all later ones, until the release. Small commits
// cost more meanwhile, so a hold should be brief.
func (s *Store) Hold() (from uint64, release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := &hold{snapshots: []*Snapshot{s.Snapshot()}}
	s.past.holds = append(s.past.holds, h)
	return s.version, func() {
		s.mu.Lock()
		s.past.holds = slices.DeleteFunc(s.past.holds, func(other *hold) bool { return other == h })
		s.mu.Unlock()
		for _, snapshot := range h.snapshots {
			snapshot.Release()
		}
	}
}

// SnapshotAt returns a snapshot of a version that the node has reached, or ErrPassed. It may be used only to read the
// given tablets, and must be released.
func (s *Store) SnapshotAt(version uint64, tablets []catalog.ID) (*Snapshot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if version >= s.version { // the entries between changed nothing here
		return s.Snapshot(), nil
	}
	for _, h := range s.past.holds {
		if at := lastFrom(h.snapshots, version, (*Snapshot).Version); at >= 0 && h.snapshots[at].version == version {
			m := h.snapshots[at].moment
			m.holders.Add(1)
			return s.snapshotOf(m), nil
		}
	}
	at := lastFrom(s.past.catalogs, version, func(c datedCatalog) uint64 { return c.from })
	if at < 0 || slices.ContainsFunc(tablets, func(id catalog.ID) bool { return s.changedSinceLocked(id, version) }) {
		return nil, ErrPassed
	}
	m := &moment{version: version, catalog: s.past.catalogs[at].catalog}
	m.holders.Store(1)
	s.pins[version]++
	return s.snapshotOf(m), nil
}

// lastFrom returns the position of the last of some ascending items that is no later than a version, or -1.
func lastFrom[T any](items []T, version uint64, versionOf func(T) uint64) int {
	at := len(items) - 1
	for at >= 0 && versionOf(items[at]) > version {
		at--
	}
	return at
}

func (s *Store) snapshotOf(m *moment) *Snapshot {
	return &Snapshot{Catalog: m.catalog, store: s, version: m.version, moment: m}
}

func (s *Store) changedSinceLocked(id catalog.ID, version uint64) bool {
	t := s.tablets.get(id)
	if t == nil {
		return true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.latest > version || t.headLocked().Version > version
}

// CanRead reports whether this node has a replica of a tablet that is complete as of the snapshot, and has not failed.
func (snap *Snapshot) CanRead(id catalog.ID) bool {
	t, err := snap.tablet(id)
	if err != nil {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.failure == nil
}
