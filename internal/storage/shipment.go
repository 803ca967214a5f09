package storage

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/wire"
)

// Accept takes rows that a front end has shipped, and returns the tablets whose rows are then on disk, where a commit
// finds them by the bundle's id. It leaves out those that are not here or can take none. Nothing reads them before that.
func (s *Store) Accept(ctx context.Context, bundle uint64, w Write) (accepted []catalog.ID, err error) {
	batch := s.DB.NewBatch()
	defer func() { err = errors.Join(err, batch.Close()) }()
	var kept []Write
	var record wire.Writer
	var refusal error
	for pieces := range w.byTablet() {
		if failure := s.Admit(ctx, pieces); failure != nil && !errors.Is(failure, ErrBehind) {
			pieces.Discard()
			refusal = failure
			continue
		}
		record = record[:0]
		appendPieces(&record, pieces)
		err = errors.Join(err, batch.Set(tabletKey(pieces[0].tablet, stagedKind, bundle), record, nil))
		kept = append(kept, pieces)
	}
	if len(kept) == 0 {
		return nil, refusal
	}
	if err == nil {
		err = batch.Commit(pebble.Sync)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, pieces := range kept { // also after an error, for DropShipments to find
		for i := range pieces {
			if pieces[i].sorted() {
				pieces[i].rowset.ID = s.rowsetIDs.Add(1)
			}
		}
		s.staged[stagedKey{tablet: pieces[0].tablet, bundle: bundle}] = &delivery{bundle: bundle, pieces: pieces}
		accepted = append(accepted, pieces[0].tablet)
	}
	return accepted, err
}

// ParkDurably is Park with a sync.
func (s *Store) ParkDurably(id uint64, w Write) error {
	if err := s.Park(id, w); err != nil {
		return err
	}
	return s.Sync()
}

// Sync makes all records so far durable.
func (s *Store) Sync() error { return s.DB.LogData(nil, pebble.Sync) }

// ParkedFor is Parked for some tablets, each of which must have rows.
func (s *Store) ParkedFor(id uint64, tablets []catalog.ID) (chosen Write, _ error) {
	w, err := s.Parked(id)
	if err != nil {
		return nil, err
	}
	for pieces := range w.byTablet() {
		if slices.Contains(tablets, pieces[0].tablet) {
			chosen = append(chosen, pieces...)
		} else {
			pieces.Discard()
		}
	}
	if len(chosen.Tablets()) != len(tablets) {
		chosen.Discard()
		return nil, wire.Corrupt("the parked rows %d lack some of their tablets", id)
	}
	return chosen, nil
}

// ErasesThrough returns the earliest version up to which w erases the rows of a snapshot, or 0.
func (w Write) ErasesThrough() uint64 {
	versions := slices.DeleteFunc(w.erasedThrough(nil), func(version uint64) bool { return version == math.MaxUint64 })
	if len(versions) == 0 {
		return 0
	}
	return slices.Min(versions)
}

// Shipments returns the ids of the bundles that wait for a commit, and of all that is parked.
func (s *Store) Shipments() map[uint64]bool {
	ids := map[uint64]bool{}
	for id := range s.AllParked() {
		ids[id] = true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for key := range s.staged {
		ids[key.bundle] = true
	}
	return ids
}

// DropShipments deletes some of the Shipments. The store must have been given every commit that will ever name one.
func (s *Store) DropShipments(ids map[uint64]bool) (err error) {
	for id := range s.AllParked() {
		if ids[id] {
			s.Unpark(id)
		}
	}
	dropped := map[stagedKey]Write{}
	s.mu.Lock()
	for key, d := range s.staged {
		if ids[key.bundle] {
			dropped[key] = d.pieces
			delete(s.staged, key)
		}
	}
	s.mu.Unlock()
	for key, pieces := range dropped {
		err = errors.Join(err, s.DB.Delete(tabletKey(key.tablet, stagedKind, key.bundle), pebble.NoSync))
		pieces.Discard()
	}
	return err
}
