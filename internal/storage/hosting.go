package storage

import (
	"slices"
	"sync"

	"tidemark/internal/catalog"
)

// In a cluster a store has only the tablets that the catalog places on its node.

func (s *Store) clusteredLocked() bool { return s.catalog.Placement != nil }

// localLocked narrows a difference between catalogs to this node, and adds to it the replicas that have come
// here. It returns those that have gone, with their tablets or alone.
func (s *Store) localLocked(difference *catalog.Difference, earlier *catalog.Placement) (gone []*tablet) {
	leaves := func(id catalog.ID) {
		if t := s.tablets.get(id); t != nil && t.leftAt.Load() == 0 {
			gone = append(gone, t)
		}
	}
	for _, id := range catalog.TabletsOf(difference.Dropped) {
		leaves(id)
	}
	placement := s.catalog.Placement
	if placement == nil {
		return gone
	}
	for id := range difference.Schemas {
		if !placement.Hosts(s.Self, id) {
			delete(difference.Schemas, id)
		}
	}
	come := map[catalog.ID]bool{}
	for id := range placement.ChangedSince(earlier) {
		if t := s.tablets.get(id); !placement.Hosts(s.Self, id) {
			leaves(id)
		} else if t != nil && t.leftAt.Load() != 0 {
			s.leaving = slices.DeleteFunc(s.leaving, func(other *tablet) bool { return other == t })
			t.leftAt.Store(0)
			t.binned.Store(false)
			t.lagUnlessAt(s.LastCommit(id))
			come[id] = true
		} else if t == nil && difference.Schemas[id] == nil {
			come[id] = true
		}
	}
	if len(come) > 0 {
		describe(s.catalog, come, difference)
	}
	return gone
}

// describe adds to a difference what a store must know of some tablets that are new to it.
func describe(c *catalog.Catalog, tablets map[catalog.ID]bool, difference *catalog.Difference) {
	ids := make([]catalog.ID, 0, len(tablets))
	for id := range tablets {
		ids = append(ids, id)
	}
	slices.Sort(ids)
	among := func(table *catalog.Table) (found []*catalog.Partition) {
		for _, list := range table.Lists() {
			for _, partition := range list {
				// The tablets of a partition have consecutive IDs.
				at, _ := slices.BinarySearch(ids, partition.Tablets[0])
				for ; at < len(ids) && ids[at] <= partition.Tablets[len(partition.Tablets)-1]; at++ {
					difference.Schemas[ids[at]], found = table.Schema, append(found, partition)
				}
			}
		}
		return slices.Compact(found)
	}
	for _, database := range c.Databases {
		for table := range database.AllTables() {
			among(table)
		}
	}
	for _, entry := range c.Binned() {
		for table := range entry.Tables() {
			difference.Binned = append(difference.Binned, among(table)...)
		}
	}
}

// Jump is Advance past entries of the log that this node will never see. Latest has each tablet's last commit,
// and commits those whose rows are here, of which the store may have had some.
func (s *Store) Jump(version uint64, next *catalog.Catalog, latest map[catalog.ID]uint64, commits []Commit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version, s.past.catalogs = version, nil
	s.adoptCatalogLocked(next)
	for _, commit := range commits {
		s.enqueueLocked(commit)
	}
	s.findLaggardsLocked(latest)
	s.showLocked()
	s.dropUnreadLocked()
}

func (s *Store) findLaggardsLocked(latest map[catalog.ID]uint64) {
	for t := range s.tablets.all() {
		if t.leftAt.Load() == 0 {
			t.lagUnlessAt(latest[t.id])
		}
	}
}

// removals keeps a replica that returns to a node from being saved while its earlier records are being deleted.
type removals struct{ running sync.Map }

func (r *removals) begin(id catalog.ID) (end func()) {
	done := make(chan struct{})
	r.running.Store(id, done)
	return func() {
		r.running.CompareAndDelete(id, done)
		close(done)
	}
}

func (r *removals) await(id catalog.ID) {
	if done, running := r.running.Load(id); running {
		<-done.(chan struct{})
	}
}
