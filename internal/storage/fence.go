package storage

import (
	"iter"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/rowset"
)

// Fence keeps the rows that a table had at a version from being merged with later ones, so that an
// Erasure can still tell them apart. Compaction goes on at either side.
type Fence struct {
	version uint64
	tablets []*tablet
}

// Fence returns a snapshot, and a fence at its version on the tablets that choose picks from its
// catalog. The caller must release both: the fence once its erasures are committed or discarded.
func (s *Store) Fence(choose func(*catalog.Catalog) []catalog.ID) (*Snapshot, *Fence) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fence := &Fence{version: s.version}
	for _, id := range choose(s.catalog) {
		t := s.tablets.get(id)
		t.mu.Lock()
		t.fences = append(t.fences, s.version)
		t.mu.Unlock()
		fence.tablets = append(fence.tablets, t)
	}
	return s.Snapshot(), fence
}

// Release lifts the fence.
func (f *Fence) Release() {
	for _, t := range f.tablets {
		for t.mu.Lock(); t.successor != nil; t.mu.Lock() {
			t.mu.Unlock()
			t = t.successor
		}
		t.liftLocked(f.version)
		t.mu.Unlock()
	}
}

// SharedFence is a fence that the log of a cluster keeps up on every replica of some tablets, which ascend.
type SharedFence struct {
	Version uint64
	Tablets []catalog.ID
}

// ShareFences replaces those that are up. One must be given before any later commit is.
func (s *Store) ShareFences(fences []SharedFence) { s.sharedFences.Store(&fences) }

// fencesLocked returns the versions of all the tablet's fences, in a list of the caller's own.
func (t *tablet) fencesLocked() []uint64 {
	versions := slices.Clone(t.fences)
	for _, fence := range *t.store.sharedFences.Load() {
		if _, covers := slices.BinarySearch(fence.Tablets, t.id); covers && t.signature == 0 {
			versions = append(versions, fence.Version)
		}
	}
	return versions
}

func (t *tablet) liftLocked(version uint64) {
	at := slices.Index(t.fences, version)
	t.fences = slices.Delete(t.fences, at, at+1)
}

// stretches cuts the rowsets of the head at the fences and the cuts. A fence that is set up later lies after them all.
func (t *tablet) stretches(rowsets []*rowset.Rowset) iter.Seq[[]*rowset.Rowset] {
	t.mu.Lock()
	fences := t.fencesLocked()
	t.mu.Unlock()
	for _, cut := range t.cuts() {
		fences = append(fences, cut.Version)
	}
	slices.Sort(fences)
	return func(yield func([]*rowset.Rowset) bool) {
		rest := rowsets
		for _, fence := range fences {
			n := leading(rest, func(rs *rowset.Rowset) bool { return rs.Version <= fence })
			if n > 0 && !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
		if len(rest) > 0 {
			yield(rest)
		}
	}
}

// chooseMerge is appetite.chooseMerge within the first stretch that offers one.
func (t *tablet) chooseMerge(a appetite, rowsets []*rowset.Rowset, eligible func(*rowset.Rowset) bool) []*rowset.Rowset {
	for stretch := range t.stretches(rowsets) {
		if inputs := a.chooseMerge(stretch, eligible); inputs != nil {
			return inputs
		}
	}
	return nil
}
