package storage

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"

	"github.com/cockroachdb/pebble/v2"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/loose"
	"tidemark/internal/storage/segment"
	"tidemark/internal/storage/wire"
)

// parkedWrite is all that stays in memory of rows that wait on disk for their commit.
type parkedWrite struct {
	tablets map[catalog.ID]bool
	// files holds a reference to each.
	files []*segment.Segment
}

func parkedKey(txn uint64) []byte { return binary.BigEndian.AppendUint64([]byte{parkedPrefix}, txn) }

// Park keeps a copy of a transaction's rows until Unpark, apart from any tablet. It does not sync. The
// copy outlasts a restart if History lists it.
func (s *Store) Park(txn uint64, w Write) error {
	var record wire.Writer
	record.Count(len(w.Tablets()))
	for pieces := range w.byTablet() {
		record.Uint(uint64(pieces[0].tablet))
		appendPieces(&record, pieces)
	}
	if err := s.DB.Set(parkedKey(txn), record, pebble.NoSync); err != nil {
		return err
	}
	s.keepParked(txn, w)
	return nil
}

func (s *Store) keepParked(txn uint64, w Write) {
	parked := &parkedWrite{tablets: w.Tablets()}
	for _, p := range w {
		if p.sorted() && !p.rowset.Resident() {
			for _, part := range p.rowset.Parts {
				part.Ref()
				parked.files = append(parked.files, part.Segment)
			}
		}
	}
	s.parked.Store(txn, parked)
}

// ParkedTablets returns those that a transaction has parked rows for.
func (s *Store) ParkedTablets(txn uint64) map[catalog.ID]bool {
	parked, _ := s.parked.Load(txn)
	return parked.(*parkedWrite).tablets
}

// AllParked iterates over the transactions that have parked rows, and the tablets that those are for.
func (s *Store) AllParked() iter.Seq2[uint64, map[catalog.ID]bool] {
	return func(yield func(uint64, map[catalog.ID]bool) bool) {
		s.parked.Range(func(txn, parked any) bool { return yield(txn.(uint64), parked.(*parkedWrite).tablets) })
	}
}

// ParkedInVain reports whether a transaction has parked rows for a tablet that has left the catalog.
func (s *Store) ParkedInVain(txn uint64) bool {
	for id := range s.ParkedTablets(txn) {
		if _, err := s.tablet(id); err != nil {
			return true
		}
	}
	return false
}

// Parked returns a copy of the rows that a transaction has parked.
func (s *Store) Parked(txn uint64) (w Write, err error) {
	record, closer, err := s.DB.Get(parkedKey(txn))
	if err != nil {
		return nil, fmt.Errorf("the rows of transaction %d: %w", txn, err)
	}
	r, layouts := wire.NewReader(record), make(loose.Layouts)
	for n := r.Items(); n > 0 && r.Err() == nil; n-- {
		w = append(w, s.readPieces(r, catalog.ID(r.Uint()), layouts)...)
	}
	if err := errors.Join(r.Err(), closer.Close()); err != nil {
		return nil, fmt.Errorf("the rows of transaction %d: %w", txn, err)
	}
	return w, nil
}

// Unpark deletes what Park kept.
func (s *Store) Unpark(txn uint64) {
	if err := s.DB.Delete(parkedKey(txn), pebble.NoSync); err != nil {
		s.Logger.Warn("the rows of an ended transaction stay until the next start", "txn", txn, "error", err)
	}
	parked, _ := s.parked.LoadAndDelete(txn)
	for _, file := range parked.(*parkedWrite).files {
		file.Unref()
	}
}

// recoverParked adopts the files of the wanted transactions, and deletes the records of the others. A cluster wants all.
func (s *Store) recoverParked(wanted map[uint64]bool) (err error) {
	records, err := s.DB.NewIter(&pebble.IterOptions{LowerBound: []byte{parkedPrefix}, UpperBound: []byte{parkedPrefix + 1}})
	if err != nil {
		return err
	}
	if s.clusteredLocked() {
		wanted = map[uint64]bool{}
	}
	for records.First(); records.Valid() && err == nil; records.Next() {
		if txn := binary.BigEndian.Uint64(records.Key()[1:]); s.clusteredLocked() {
			wanted[txn] = true
		} else if !wanted[txn] {
			err = s.discardRecord(records.Key())
		}
	}
	if err = errors.Join(err, records.Close()); err != nil {
		return err
	}
	for txn := range wanted {
		w, err := s.Parked(txn)
		if err != nil {
			return err
		}
		s.keepParked(txn, w)
		w.Discard()
	}
	return nil
}
