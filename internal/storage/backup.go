package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage/rowset"
	"tidemark/internal/storage/segment"
	"tidemark/internal/storage/wire"
	"tidemark/internal/vector"
)

// ErrNotPinned says that a node has restarted, or skipped a part of the log, since a backup began.
var ErrNotPinned = errors.New("a restart has lost the version that the backup is of")

// pinBackupsLocked keeps a snapshot from the entry that begins a backup to the one that ends it. So all nodes have the
// same version without asking each other.
func (s *Store) pinBackupsLocked() {
	for _, job := range s.catalog.Remote.Jobs {
		if job.Kind == catalog.BacksUp && job.Version == s.version && s.backups[job.ID] == nil {
			if s.backups == nil {
				s.backups = map[catalog.ID]*Snapshot{}
			}
			s.backups[job.ID] = s.Snapshot()
		}
	}
	for id, snap := range s.backups {
		if job := s.catalog.BackupJob(id); job == nil || !job.Running() {
			if delete(s.backups, id); s.ctx.Err() == nil {
				s.work.Go(snap.Release)
			}
		}
	}
}

// BackupSnapshot returns the one that a running backup is of. The caller must release it.
func (s *Store) BackupSnapshot(job catalog.ID) (*Snapshot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	pinned := s.backups[job]
	if pinned == nil {
		return nil, ErrNotPinned
	}
	pinned.moment.holders.Add(1)
	return s.snapshotOf(pinned.moment), nil
}

// Export returns a tablet as the snapshot has it. Rows that are in memory get files that last as long as the offer.
func (snap *Snapshot) Export(ctx context.Context, schema *catalog.Schema, id catalog.ID) (_ *Offer, err error) {
	defer sqlerr.Recover(&err)
	t, err := snap.tablet(id)
	if err != nil {
		return nil, err
	}
	st, err := snap.stateOf(ctx, id)
	if err != nil {
		return nil, err
	}
	for i := range schema.Columns {
		if column := &schema.Columns[i]; t.schema.Load().Position(column.ID) < 0 { // a merge may have left it out
			return nil, fmt.Errorf("column '%s' was dropped meanwhile", column.Name)
		}
	}
	var rowsets []*rowset.Rowset
	for rest := st.Rowsets; len(rest) > 0; {
		rs, n := rest[0], leading(rest, (*rowset.Rowset).Resident)
		if n > 0 {
			job := rewrite{store: snap.store, schema: schema, inputs: rest[:n], staged: !schema.IsHistory()} // only its versions are restored
			if rs, err = job.run(ctx); err != nil {
				return nil, err
			}
			defer rowset.Unref(rs)
		}
		rowsets, rest = append(rowsets, rs), rest[max(n, 1):]
	}
	offer := newOffer(rowset.NewState(st.Version, rowsets))
	if err := offer.describe(); err != nil {
		offer.Release()
		return nil, err
	}
	return offer, nil
}

// Import stages the rows of an exported tablet for another. The two schemas have the same columns in the same
// order, perhaps under other IDs. A file serves as it is unless it has deleted rows, or other columns than a load would
// write. So the rows forget their versions, which mean nothing here.
func (s *Store) Import(ctx context.Context, from, to *catalog.Schema, tablet catalog.ID, rowsets []RowsetImage, open FileOpener) (w Write, err error) {
	defer func() {
		if err != nil {
			w.Discard()
		}
	}()
	defer sqlerr.Recover(&err)
	reading := *to
	reading.Columns = slices.Clone(to.Columns)
	for i := range reading.Columns {
		reading.Columns[i].Backfilled, reading.Columns[i].Backfill = true, from.Columns[i].Absent()
	}
	for _, image := range rowsets {
		rs, err := s.importRowset(ctx, from, &reading, image, open)
		if err != nil {
			return w, err
		}
		if len(rs.Parts) > 0 {
			w = append(w, piece{tablet: tablet, rowset: rs})
		}
	}
	return w, nil
}

// FileOpener returns the bytes of an exported file.
type FileOpener func(context.Context, *FileImage) (io.ReadCloser, error)

func (s *Store) importRowset(ctx context.Context, from, to *catalog.Schema, image RowsetImage, open FileOpener) (*rowset.Rowset, error) {
	input, err := s.receiveFiles(ctx, image.Files, open)
	if err != nil {
		return nil, err
	}
	defer rowset.Unref(input)
	input.RepeatsKeys = image.RepeatsKeys
	for _, p := range input.Parts {
		// Whatever is provisional gets rewritten.
		p.Version, p.Provisional = 0, !relabel(p.Segment, from, to) || p.Provisional
	}
	return (&rewrite{store: s, schema: to, inputs: []*rowset.Rowset{input}, staged: true, appetite: thorough}).run(ctx)
}

// ReadExported lends out the live rows of an exported file, with their stored columns by position, versions too.
func (s *Store) ReadExported(ctx context.Context, schema *catalog.Schema, file FileImage, open FileOpener, visit func(*vector.Batch) error) (err error) {
	defer sqlerr.Recover(&err)
	input, err := s.receiveFiles(ctx, []FileImage{file}, open)
	if err != nil {
		return err
	}
	defer rowset.Unref(input)
	if err := input.Open(); err != nil {
		return err
	}
	return input.EachBlock(schema, storedColumns(schema, true), visit)
}

// receiveFiles returns a reference to local copies of some files.
func (s *Store) receiveFiles(ctx context.Context, files []FileImage, open FileOpener) (_ *rowset.Rowset, err error) {
	rs := new(rowset.Rowset)
	defer func() {
		if err != nil {
			rowset.Unref(rs)
		}
	}()
	for i := range files {
		file := &files[i]
		received, err := s.receiveExported(ctx, file, open)
		if err != nil {
			return nil, fmt.Errorf("file %s: %w", file.Name(), err)
		}
		p, err := file.part(received)
		if rs.Parts = append(rs.Parts, p); err != nil {
			return nil, err
		}
	}
	return rs, nil
}

func (s *Store) receiveExported(ctx context.Context, file *FileImage, open FileOpener) (*segment.Segment, error) {
	bytes, err := open(ctx, file)
	if err != nil {
		return nil, err
	}
	defer bytes.Close()
	received, err := s.segments.Receive(bytes, file.Rows, file.Size)
	if err != nil {
		return nil, err
	}
	if digest, err := received.Digest(); err != nil || digest != file.Digest {
		received.Unref()
		return nil, errors.Join(err, wire.Corrupt("it is not the file that was written"))
	}
	return received, nil
}

// relabel has a segment of one schema read as one of another, and reports whether its file is one already.
func relabel(received *segment.Segment, from, to *catalog.Schema) (fits bool) {
	fits = !slices.ContainsFunc(from.Columns, func(column catalog.Column) bool {
		return column.Written() && column.Role != catalog.InheritedSequence && received.Column(column.ID) < 0
	})
	received.Relabel(func(id catalog.ColumnID) catalog.ColumnID {
		position, now := from.Position(id), catalog.ColumnID(math.MaxUint32)
		if position >= 0 && to.Columns[position].Written() {
			now = to.Columns[position].ID
		}
		fits = fits && now == id
		return now
	})
	return fits
}

// Name tells the file from all with other content.
func (f *FileImage) Name() string { return fmt.Sprintf("%016x-%d.seg", f.Digest, f.Size) }
