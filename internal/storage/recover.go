package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/loose"
	"tidemark/internal/storage/remote"
	"tidemark/internal/storage/rowset"
	"tidemark/internal/storage/segment"
	"tidemark/internal/storage/wire"
)

// cacheFolder lies beside that of the segments, and holds what was read of cold ones.
const cacheFolder = "cache"

// History is what the commit log knows once it has been replayed.
type History struct {
	Version uint64
	Catalog *catalog.Catalog
	// Latest has the version of each tablet's last commit.
	Latest map[catalog.ID]uint64
	// Commits lists those that the log still holds.
	Commits []Commit
	// Parked lists the transactions whose rows still wait for a commit.
	Parked map[uint64]bool
	Fences []SharedFence
}

// Open loads each tablet's last checkpoint and starts replaying the commits after it. Whatever was
// staged and neither committed nor parked is deleted, except in a cluster: there a commit may yet come, until DropShipments.
func Open(config Config, history History) (*Store, error) {
	s, err := newStore(config, history)
	if err != nil {
		return nil, err
	}
	buckets, err := remote.Open(s.ctx, s.FS, s.FS.PathJoin(s.FS.PathDir(s.Dir), cacheFolder), s.Catalog, s.Aside)
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.segments.ReadThrough(buckets)
	s.adoptHistory(history)
	if err := s.recover(history); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.work.Go(s.watchForQuiet)
	return s, nil
}

func newStore(config Config, history History) (*Store, error) {
	if config.Tuning == (Tuning{}) {
		config.Tuning = defaultTuning(config.Budget.Limit())
	}
	segments, err := segment.OpenDirectory(config.FS, config.Dir, config.Budget, config.Logger)
	if err != nil {
		return nil, err
	}
	s := &Store{
		Config:     config,
		segments:   segments,
		flushSlots: make(chan struct{}, config.Workers),
		smallSlots: make(chan struct{}, config.Workers),
		largeSlots: make(chan struct{}, config.Workers),
		indexSlots: make(chan struct{}, config.Workers),
		troubles:   make(chan struct{}, 1),
		version:    history.Version,
		catalog:    new(catalog.Catalog),
		tallies:    make(map[tableKey]tally),
		stats:      make(map[statsKey]gatheredStats),
		staged:     make(map[stagedKey]*delivery),
		pins:       make(map[uint64]int),
		pinned:     make(map[*tablet]struct{}),
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s, nil
}

func (s *Store) adoptHistory(history History) {
	s.ShareFences(history.Fences)
	s.adoptCatalogLocked(history.Catalog)
	s.showLocked()
}

// load reads the records, and returns the commits to replay.
func (s *Store) load(history History) ([]Commit, error) {
	for t := range s.tablets.all() {
		t.adoptViews()
	}
	commits, err := s.readDecisions()
	if err != nil {
		return nil, err
	}
	commits = slices.DeleteFunc(append(commits, history.Commits...), func(c Commit) bool { return s.tablets.get(c.Tablet) == nil })
	slices.SortFunc(commits, func(a, b Commit) int {
		return cmp.Or(cmp.Compare(a.Version, b.Version), cmp.Compare(a.Tablet, b.Tablet))
	})
	commits = slices.CompactFunc(commits, func(a, b Commit) bool { return a.Version == b.Version && a.Tablet == b.Tablet })
	committed := make(map[stagedKey]bool)
	for _, commit := range commits {
		for _, txn := range commit.Txns {
			committed[stagedKey{tablet: commit.Tablet, bundle: txn}] = true
		}
	}
	if err := s.loadRecords(committed); err != nil {
		return nil, err
	}
	if err := s.checkComplete(history, commits); err != nil {
		return nil, err
	}
	return commits, s.recoverParked(history.Parked)
}

// discardRecord deletes one that nothing needs any more.
func (s *Store) discardRecord(key []byte) error {
	if s.readOnly {
		return nil
	}
	return s.DB.Delete(key, pebble.NoSync)
}

func (s *Store) recover(history History) error {
	commits, err := s.load(history)
	if err != nil {
		return err
	}
	if err := s.segments.RemoveStrays(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, commit := range commits {
		s.enqueueLocked(commit)
	}
	s.findLaggardsLocked(history.Latest)
	// Upkeep starts only now that the fences of the erasures among those are up.
	s.work.Go(func() {
		for t := range s.tablets.all() {
			_ = s.using(t.id, func(t *tablet) error { // a dropped tablet needs none
				t.edit.Lock()
				defer t.edit.Unlock()
				t.tend()
				return nil
			})
		}
	})
	return nil
}

func (s *Store) loadRecords(committed map[stagedKey]bool) (err error) {
	records, err := s.DB.NewIter(&pebble.IterOptions{LowerBound: []byte{tabletPrefix}, UpperBound: []byte{tabletPrefix + 1}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, records.Close()) }()
	parts, layouts := make(map[uint64]*rowset.Part), make(loose.Layouts)
	for records.First(); records.Valid(); records.Next() {
		id, kind, number := splitTabletKey(records.Key())
		t, r := s.tablets.get(id), wire.NewReader(records.Value())
		switch key := (stagedKey{tablet: id, bundle: number}); {
		case id > s.catalog.LastID:
			err = wire.Corrupt("the catalog has never heard of it")
		case t == nil, kind == stagedKind && !committed[key] && !s.clusteredLocked(), kind == bitmapKind && parts[number] == nil,
			kind == manifestKind && number != 0 && t.findDerived(number) == nil:
			err = s.discardRecord(records.Key())
		case kind == stagedKind:
			s.staged[key] = &delivery{bundle: number, pieces: s.readPieces(r, id, layouts)}
		case kind == manifestKind:
			for _, p := range partsWithDeletes(t.restore(number, r)) {
				parts[p.ID] = p
			}
		default:
			err = parts[number].DecodeDeletes(records.Value())
		}
		if err = errors.Join(err, r.Err()); err != nil {
			return fmt.Errorf("tablet %d: %w", id, err)
		}
	}
	return nil
}

// restore reads the manifest of the tablet or, unless the signature is 0, that of one of its views.
func (t *tablet) restore(signature uint64, r *wire.Reader) *rowset.State {
	saved := rowset.NewState(r.Uint(), t.store.readRowsets(r))
	rowset.Unref(saved.Rowsets...)
	if d := t.findDerived(signature); d != nil {
		t, d.restored = d.tablet, saved.Version
	}
	t.saved, t.states[0], t.latest = saved, saved.Hold(), saved.Version
	return saved
}

// checkComplete refuses a store that has lost some record, before any file is taken for a stray.
func (s *Store) checkComplete(history History, commits []Commit) error {
	reached := make(map[catalog.ID]uint64, len(history.Latest))
	for t := range s.tablets.all() {
		reached[t.id] = t.latest
		deleting := partsWithDeletes(t.saved)
		for _, d := range t.derived {
			deleting = append(deleting, partsWithDeletes(d.saved)...)
		}
		if slices.ContainsFunc(deleting, (*rowset.Part).LacksDeletes) {
			return wire.Corrupt("tablet %d lacks a delete bitmap", t.id)
		}
	}
	for _, commit := range commits {
		lacksRows := slices.ContainsFunc(commit.Txns, func(txn uint64) bool {
			return s.staged[stagedKey{tablet: commit.Tablet, bundle: txn}] == nil
		})
		if commit.Previous == reached[commit.Tablet] && !lacksRows {
			reached[commit.Tablet] = commit.Version
		}
	}
	for id, version := range reached {
		if version != history.Latest[id] && !s.clusteredLocked() { // a replica is mended instead
			return wire.Corrupt("tablet %d can be restored to version %d, but its last commit is %d", id, version, history.Latest[id])
		}
	}
	return nil
}
