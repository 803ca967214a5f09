package storage

import (
	"iter"
	"slices"
	"sync"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/sqlerr"
)

// ErrTabletGone is the error of whoever comes to a tablet that has left the catalog.
var ErrTabletGone = sqlerr.New(sqlerr.Conflict, "the table or one of its partitions was dropped or replaced while the statement ran; try again")

// tabletSet is read without a lock, and changed under the store's.
type tabletSet struct{ byID sync.Map }

func (set *tabletSet) get(id catalog.ID) *tablet {
	found, _ := set.byID.Load(id)
	t, _ := found.(*tablet)
	return t
}

func (set *tabletSet) all() iter.Seq[*tablet] {
	return func(yield func(*tablet) bool) {
		set.byID.Range(func(_, t any) bool { return yield(t.(*tablet)) })
	}
}

// adoptCatalogLocked takes time for what has changed, and none for the rest. A tablet that has left the
// catalog takes no more writes, but stays for the snapshots that still have it.
func (s *Store) adoptCatalogLocked(next *catalog.Catalog) {
	difference, earlier := next.Since(s.catalog), s.catalog.Placement
	s.catalog = next
	s.shapes.Clear()
	s.views.Clear()
	clear(s.tallies)
	reshaped := len(difference.Dropped) > 0
	for _, id := range catalog.TabletsOf(difference.Dropped) {
		s.unapplied.Delete(id)
	}
	for _, t := range s.localLocked(&difference, earlier) {
		t.leftAt.Store(s.version)
		s.leaving = append(s.leaving, t)
	}
	for id, schema := range difference.Schemas {
		t := s.tablets.get(id)
		isNew := t == nil
		if isNew {
			t = s.newTablet(s.ctx, id)
			t.conflicts.Since = time.Now()
			t.takeConverted()
			if s.clusteredLocked() && s.current.Load() != nil { // at a start it has yet to be loaded
				t.lagUnlessAt(s.LastCommit(id))
			}
		}
		if before := t.schema.Swap(schema); before != schema {
			reshaped = reshaped || before != nil
			t.noticeIndexesLocked(before, schema)
			t.noticeViewsLocked(before, schema)
		}
		s.tablets.byID.Store(id, t)
		if t.latestVersion() > 0 && isNew {
			t.tendSoon()
		}
	}
	for _, id := range catalog.TabletsOf(difference.Binned) {
		if t := s.tablets.get(id); t != nil {
			t.binned.Store(true)
		}
	}
	for _, id := range catalog.TabletsOf(difference.Unbinned) {
		if t := s.tablets.get(id); t != nil && t.leftAt.Load() == 0 {
			t.binned.Store(false)
			t.tendSoon()
		}
	}
	if next.Placement != earlier {
		s.noteTrouble()
	}
	if reshaped {
		clear(s.stats)
	}
}

// dropUnreadLocked drops the tablets that no snapshot has any more.
func (s *Store) dropUnreadLocked() {
	n := 0
	for n < len(s.leaving) && !s.pinsBetweenLocked(0, s.leaving[n].leftAt.Load()) {
		s.tablets.byID.Delete(s.leaving[n].id)
		n++
	}
	if n == 0 || s.ctx.Err() != nil {
		return
	}
	unread := s.leaving[:n]
	s.leaving = slices.Clone(s.leaving[n:])
	ends := make([]func(), n)
	for i, t := range unread {
		ends[i] = s.removals.begin(t.id)
	}
	s.work.Go(func() {
		for i, t := range unread {
			t.drop()
			ends[i]()
		}
	})
}

// tablet returns one that takes writes.
func (s *Store) tablet(id catalog.ID) (*tablet, error) {
	if t := s.tablets.get(id); t != nil && t.leftAt.Load() == 0 && !t.binned.Load() {
		return t, nil
	}
	return nil, ErrTabletGone
}

// tablet returns one that the snapshot has, and that is complete as of it.
func (snap *Snapshot) tablet(id catalog.ID) (*tablet, error) {
	t := snap.store.tablets.get(id)
	if placed := snap.Catalog.Placement.Tablet(id); placed.Rule != 0 &&
		(t == nil || !placed.CompleteOn(snap.store.Self) || snap.version < t.readableFrom) {
		return nil, ErrBehind
	}
	if t != nil {
		if left := t.leftAt.Load(); left == 0 || left > snap.version {
			return t, nil
		}
	}
	return nil, ErrTabletGone
}

// CheckPresent fails if a tablet of w has left the catalog.
func (s *Store) CheckPresent(w Write) error {
	for _, p := range w {
		if _, err := s.tablet(p.tablet); err != nil {
			return err
		}
	}
	return nil
}

// using runs job on a tablet, whose drop then waits for it.
func (s *Store) using(id catalog.ID, job func(*tablet) error) error {
	s.mu.Lock()
	t := s.tablets.get(id)
	if t == nil {
		s.mu.Unlock()
		return ErrTabletGone
	}
	t.work.Add(1)
	s.mu.Unlock()
	defer t.work.Done()
	return job(t)
}

func (s *Store) allTablets() []*tablet { return slices.Collect(s.tablets.all()) }

// Usage is what a tablet holds. Rows that wait to be merged or replaced count.
type Usage struct {
	// Bytes counts the local rowsets, and ColdBytes the others.
	Rows, Bytes, ColdBytes int64
	Rowsets                int
}

// Add adds what another tablet holds.
func (u *Usage) Add(other Usage) {
	u.Rows, u.Bytes, u.Rowsets = u.Rows+other.Rows, u.Bytes+other.Bytes, u.Rowsets+other.Rowsets
	u.ColdBytes += other.ColdBytes
}

// UsageOf returns what some tablets hold by now, without reading or waiting for a load.
func (snap *Snapshot) UsageOf(tablets ...catalog.ID) (usage Usage) {
	for _, id := range tablets {
		usage.Add(snap.UsageOn(snap.store.hostOf(snap.Catalog.Placement, id), id))
	}
	return usage
}

func usageOf(tablets []*tablet) (usage Usage) {
	for _, t := range tablets {
		for _, rs := range t.head().Rowsets {
			one := Usage{Rows: int64(rs.LiveRows()), Bytes: rs.Size(), Rowsets: 1}
			if rs.Cold() {
				one.Bytes, one.ColdBytes = 0, one.Bytes
			}
			usage.Add(one)
		}
	}
	return usage
}
