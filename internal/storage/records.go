package storage

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/remote"
	"tidemark/internal/storage/rowset"
	"tidemark/internal/storage/segment"
	"tidemark/internal/storage/wire"
)

// The records that storage keeps in the key-value store. docs/file-format.md describes them.
const (
	decisionsKey = "decisions"
	tabletPrefix = 't'
	parkedPrefix = 'p'

	// The kinds of a tablet's records. Recovery relies on their order.
	manifestKind = 'a'
	bitmapKind   = 'b'
	stagedKind   = 's'

	tabletKeySize = 1 + 8 + 1 + 8
)

// stagedKey names the rows that a bundle has for a tablet.
type stagedKey struct {
	tablet catalog.ID
	bundle uint64
}

func tabletKey(tablet catalog.ID, kind byte, id uint64) []byte {
	key := append(make([]byte, 0, tabletKeySize), tabletPrefix)
	key = binary.BigEndian.AppendUint64(key, uint64(tablet))
	return binary.BigEndian.AppendUint64(append(key, kind), id)
}

func splitTabletKey(key []byte) (tablet catalog.ID, kind byte, id uint64) {
	return catalog.ID(binary.BigEndian.Uint64(key[1:])), key[9], binary.BigEndian.Uint64(key[10:])
}

// forget deletes the tablet's records. Those of a derived one lie among its base's.
func (t *tablet) forget() error {
	db := t.store.DB
	if t.signature == 0 {
		return db.DeleteRange(tabletKey(t.id, 0, 0), tabletKey(t.id+1, 0, 0), pebble.NoSync)
	}
	err := db.Delete(tabletKey(t.id, manifestKind, t.signature), pebble.NoSync)
	for _, p := range partsWithDeletes(t.saved) {
		err = errors.Join(err, db.Delete(tabletKey(t.id, bitmapKind, p.ID), pebble.NoSync))
	}
	return err
}

// The flags of a rowset share a number with its version.
const (
	repeatsKeysFlag = 1 << iota
	erasesFlag
	versionUnit
)

func appendRowsetHeader(w *wire.Writer, rs *rowset.Rowset) {
	header := rs.Version * versionUnit
	if rs.RepeatsKeys {
		header |= repeatsKeysFlag
	}
	if rs.Erases == nil {
		w.Uint(header)
		return
	}
	w.Uint(header | erasesFlag)
	w.Uint(rs.Erases.Through)
	w.Count(len(rs.Erases.Columns))
	for _, id := range rs.Erases.Columns {
		w.Uint(uint64(id))
	}
}

func readRowsetHeader(r *wire.Reader, rs *rowset.Rowset) {
	header := r.Uint()
	if rs.Version, rs.RepeatsKeys = header/versionUnit, header&repeatsKeysFlag != 0; header&erasesFlag == 0 {
		return
	}
	rs.Erases = &rowset.Erasure{Through: r.Uint(), Columns: make([]catalog.ColumnID, r.Items())}
	for i := range rs.Erases.Columns {
		rs.Erases.Columns[i] = catalog.ColumnID(r.Uint())
	}
}

func appendRowsets(w *wire.Writer, rowsets []*rowset.Rowset) {
	w.Count(len(rowsets))
	for _, rs := range rowsets {
		appendRowsetHeader(w, rs)
		w.Count(len(rs.Parts))
		for _, p := range rs.Parts {
			if w.Uint(p.ID); p.Resident() {
				p.AppendResident(w)
				continue
			}
			w.Count(p.Rows)
			w.Int(p.Size)
			w.Uint(p.Version)
			w.Count(p.DeadRows)
			appendPartKind(w, p)
		}
	}
}

// readRowsets returns a reference to each file. Their delete bitmaps are records of their own.
func (s *Store) readRowsets(r *wire.Reader) []*rowset.Rowset {
	rowsets := make([]*rowset.Rowset, r.Items())
	for i := range rowsets {
		rs := &rowset.Rowset{ID: s.rowsetIDs.Add(1)}
		readRowsetHeader(r, rs)
		rs.Parts = make([]*rowset.Part, r.Items())
		for j := range rs.Parts {
			if id := r.Uint(); id == 0 {
				rs.Parts[j] = &rowset.Part{Segment: segment.ReadResident(r)}
			} else {
				rs.Parts[j] = s.readPart(r, id)
			}
		}
		rowsets[i] = rs
	}
	return rowsets
}

// The kinds of a segment that has a file.
const (
	settledFile = iota
	provisionalFile
	coldFile
)

func appendPartKind(w *wire.Writer, p *rowset.Part) {
	switch object := p.Object(); {
	case p.Cold():
		w.Uint(coldFile)
		w.Bytes([]byte(object.Resource))
		w.Bytes([]byte(object.Key))
		w.Int(object.FarSize)
		w.Int(object.StubSize)
		w.Uint(uint64(object.StubChecksum))
	case p.Provisional:
		w.Uint(provisionalFile)
	default:
		w.Uint(settledFile)
	}
}

func (s *Store) readPart(r *wire.Reader, id uint64) *rowset.Part {
	rows, size := r.Count(math.MaxInt32), r.Int()
	p := &rowset.Part{Version: r.Uint(), DeadRows: r.Count(rows)}
	if kind := r.Count(coldFile); kind != coldFile {
		p.Segment, p.Provisional = s.segments.Adopt(id, rows, size), kind == provisionalFile
		return p
	}
	p.Segment = s.segments.AdoptCold(id, rows, size, remote.Object{
		Resource: string(r.Bytes()), Key: string(r.Bytes()), FarSize: r.Int(), StubSize: r.Int(), StubChecksum: uint32(r.Uint()),
	})
	return p
}

// writeManifest replaces the saved state of a tablet, and forgets the staged rows that it covers.
func (s *Store) writeManifest(tablet catalog.ID, signature uint64, saved, next *rowset.State, covered []*tabletCommit, sync *pebble.WriteOptions) (err error) {
	batch := s.DB.NewBatch()
	defer func() { err = errors.Join(err, batch.Close()) }()
	var manifest wire.Writer
	manifest.Uint(next.Version)
	appendRowsets(&manifest, next.Rowsets)
	err = batch.Set(tabletKey(tablet, manifestKind, signature), manifest, nil)

	// A segment's deletes only grow, so an equal count means an equal bitmap.
	savedDeletes := make(map[uint64]int)
	for _, p := range partsWithDeletes(saved) {
		savedDeletes[p.ID] = p.DeadRows
	}
	for _, p := range partsWithDeletes(next) {
		if savedDeletes[p.ID] != p.DeadRows {
			bitmap, encodeErr := p.EncodeDeletes()
			err = errors.Join(err, encodeErr, batch.Set(tabletKey(tablet, bitmapKind, p.ID), bitmap, nil))
		}
		delete(savedDeletes, p.ID)
	}
	for id := range savedDeletes {
		err = errors.Join(err, batch.Delete(tabletKey(tablet, bitmapKind, id), nil))
	}
	if len(covered) > 0 && s.Catalog().Placement != nil { // shipped rows that still wait may lie between these
		for _, commit := range covered {
			for _, bundle := range commit.Txns {
				err = errors.Join(err, batch.Delete(tabletKey(tablet, stagedKind, bundle), nil))
			}
		}
	} else if len(covered) > 0 {
		first, last := covered[0].Txns[0], slices.Max(covered[len(covered)-1].Txns)
		err = errors.Join(err, batch.DeleteRange(tabletKey(tablet, stagedKind, first), tabletKey(tablet, stagedKind, last+1), nil))
	}
	if err != nil {
		return err
	}
	return batch.Commit(sync)
}

func partsWithDeletes(st *rowset.State) []*rowset.Part {
	var parts []*rowset.Part
	for _, rs := range st.Rowsets {
		for _, p := range rs.Parts {
			if p.DeadRows > 0 {
				parts = append(parts, p)
			}
		}
	}
	return parts
}

// SaveDecisions makes durable the commits that no checkpoint covers, so that the log may forget them.
func (s *Store) SaveDecisions() error {
	s.savingDecisions.Lock()
	defer s.savingDecisions.Unlock()
	var commits []Commit
	for _, t := range s.allTablets() {
		commits = s.appendUnsaved(commits, t.id)
	}
	var w wire.Writer
	w.Count(len(commits))
	for _, commit := range commits {
		w.Uint(uint64(commit.Tablet))
		w.Uint(commit.Version)
		w.Uint(commit.Previous)
		w.Count(len(commit.Txns))
		for _, txn := range commit.Txns {
			w.Uint(txn)
		}
	}
	return s.DB.Set([]byte(decisionsKey), w, pebble.Sync)
}

// appendUnsaved takes the store's lock, under which commits pass from a replica to the copy that mends it.
func (s *Store) appendUnsaved(commits []Commit, id catalog.ID) []Commit {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.tablets.get(id)
	if t == nil {
		return commits
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, commit := range t.commits {
		commits = append(commits, commit.Commit)
	}
	for _, commit := range t.queued {
		commits = append(commits, commit.Commit)
	}
	return commits
}

func (s *Store) readDecisions() ([]Commit, error) {
	value, closer, err := s.DB.Get([]byte(decisionsKey))
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	r := wire.NewReader(value)
	commits := make([]Commit, r.Items())
	for i := range commits {
		commits[i] = Commit{Tablet: catalog.ID(r.Uint()), Version: r.Uint(), Previous: r.Uint(), Txns: make([]uint64, r.Items())}
		for j := range commits[i].Txns {
			commits[i].Txns[j] = r.Uint()
		}
	}
	return commits, errors.Join(r.Err(), closer.Close())
}
