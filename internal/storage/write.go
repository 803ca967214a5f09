package storage

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/loose"
	"tidemark/internal/storage/rowset"
	"tidemark/internal/storage/segment"
	"tidemark/internal/storage/wire"
)

// Write is the rows that a statement has staged, in arrival order. It holds a reference to their
// files until a Bundle takes them, or until Discard.
type Write []piece

// piece is some rows for one tablet: a sorted rowset or, if that is nil, a run.
type piece struct {
	tablet catalog.ID
	rowset *rowset.Rowset
	run    loose.Run
}

// runOverhead is about the memory that it takes to keep track of a run and its commit.
const runOverhead = 256

// size returns the bytes that a replay would read, and whether they are held in memory.
func (p *piece) size() (bytes int64, resident bool) {
	if p.rowset == nil {
		return int64(len(p.run.Data)) + runOverhead, true
	}
	return p.rowset.Size(), p.rowset.Resident()
}

func (p piece) sorted() bool { return p.rowset != nil }

// appendTo adds the piece's rows to columns.
func (p *piece) appendTo(columns *loose.Columns, schema *catalog.Schema) error {
	if !p.sorted() {
		columns.Decode(p.run, loose.Undecided)
		return nil
	}
	for _, part := range p.rowset.Parts {
		for block := range part.Blocks() {
			for _, position := range columns.Positions {
				v, err := part.Values(schema, position, block, segment.Once, nil)
				if err != nil {
					return err
				}
				columns.Builder(position).Append(v)
			}
		}
	}
	return nil
}

// byTablet iterates over the pieces of each tablet, which stay in arrival order.
func (w Write) byTablet() iter.Seq[Write] {
	return func(yield func(Write) bool) {
		rest, compare := w, func(a, b piece) int { return cmp.Compare(a.tablet, b.tablet) }
		if !slices.IsSortedFunc(rest, compare) {
			rest = slices.SortedStableFunc(slices.Values(rest), compare)
		}
		for len(rest) > 0 {
			n := 1
			for n < len(rest) && rest[n].tablet == rest[0].tablet {
				n++
			}
			if !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

// TabletAt returns the tablet of one of the pieces.
func (w Write) TabletAt(i int) catalog.ID { return w[i].tablet }

// InMemory reports whether all of w is rows to add, and none of them in files.
func (w Write) InMemory() bool {
	return !slices.ContainsFunc(w, func(p piece) bool { return p.erases() || p.sorted() && !p.rowset.Resident() })
}

// Memory returns the bytes of the rows that are in no file.
func (w Write) Memory() int64 {
	var memory int64
	for i := range w {
		if bytes, resident := w[i].size(); resident {
			memory += bytes
		}
	}
	return memory
}

// Discard deletes the rows.
func (w Write) Discard() {
	for _, p := range w {
		if p.sorted() {
			rowset.Unref(p.rowset)
		}
	}
}

// SortedTablets appends to ids the tablets that have more to apply than a few loose rows.
func (w Write) SortedTablets(ids []catalog.ID) []catalog.ID {
	for _, p := range w {
		if p.sorted() {
			ids = append(ids, p.tablet)
		}
	}
	return ids
}

// Untouched reports whether the tablets of w have been given nothing since a version.
func (s *Store) Untouched(w Write, since uint64) bool {
	return !slices.ContainsFunc(w, func(p piece) bool {
		t, err := s.tablet(p.tablet)
		if err != nil {
			return true
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		return t.latest > since || t.undecidedSorted > 0 || len(t.loose.Runs) > t.decidedRuns
	})
}

// Admit slows a writer down while upkeep lags behind the commits to the tablets of w, and refuses it while the
// disk is full. One that only empties tablets frees memory and disk, and so passes.
func (s *Store) Admit(ctx context.Context, w Write) error {
	adds := slices.ContainsFunc(w, func(p piece) bool { return !p.erases() || len(p.rowset.Erases.Columns) > 0 })
	if err := s.CheckRoom(); err != nil && adds {
		return err
	}
	for i, p := range w {
		if i > 0 && p.tablet == w[i-1].tablet {
			continue
		}
		t, err := s.tablet(p.tablet)
		if err == nil {
			err = t.admit(ctx, adds)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// AdmitTo is Admit for rows that are yet to be staged.
func (s *Store) AdmitTo(ctx context.Context, tablets []catalog.ID) error {
	w := make(Write, len(tablets))
	for i, id := range tablets {
		w[i].tablet = id
	}
	return s.Admit(ctx, w)
}

// Bundle is the rows of the transactions that share one commit record, as one delivery for each
// tablet. Bundles are filled one after another, by ascending id, and are committed in that order.
// Resolve sees their rows from the moment that they are added.
type Bundle struct {
	store *Store
	id    uint64
	// deliveries is in the order of Tablets.
	deliveries []*delivery
	Tablets    []catalog.ID
}

// delivery is all that one bundle has for one tablet.
type delivery struct {
	tablet *tablet
	bundle uint64
	pieces []piece
	// sorted is set if some piece is.
	sorted bool
}

// NewBundle returns an empty bundle, which a commit will know by the id.
func (s *Store) NewBundle(id uint64) *Bundle { return &Bundle{store: s, id: id} }

// Add takes all of the rows of w, or none. The caller keeps tablets from being dropped until the
// bundle is committed.
func (b *Bundle) Add(w Write) error {
	s := b.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.CheckPresent(w); err != nil {
		return err
	}
	for _, p := range w {
		b.deliver(s.tablets.get(p.tablet), p)
	}
	return nil
}

func (b *Bundle) deliver(t *tablet, p piece) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.filling == nil || t.filling.bundle != b.id {
		t.filling = &delivery{tablet: t, bundle: b.id}
		b.deliveries, b.Tablets = append(b.deliveries, t.filling), append(b.Tablets, t.id)
	}
	d := t.filling
	if n := len(d.pieces); n > 0 && !p.sorted() && d.pieces[n-1].run.Layout == p.run.Layout {
		last := &d.pieces[n-1].run
		last.Data, last.Rows = append(last.Data, p.run.Data...), last.Rows+p.run.Rows
		t.loose.Runs[len(t.loose.Runs)-1].Run = *last
		return
	}
	p.run.Data = slices.Clip(p.run.Data)
	t.receiveLocked(d, p)
}

// Record logs the rows without a sync, and has them wait for their commit.
func (b *Bundle) Record() (err error) {
	s := b.store
	batch := s.DB.NewBatch()
	defer func() { err = errors.Join(err, batch.Close()) }()
	for _, d := range b.deliveries {
		s.record = s.record[:0]
		appendPieces(&s.record, d.pieces)
		if err := batch.Set(tabletKey(d.tablet.id, stagedKind, b.id), s.record, nil); err != nil {
			return err
		}
	}
	if int64(cap(s.record)) > s.Tuning.SmallCommitBytes {
		s.record = nil
	}
	s.mu.Lock()
	for _, d := range b.deliveries {
		s.staged[stagedKey{tablet: d.tablet.id, bundle: b.id}] = d
	}
	s.mu.Unlock()
	return batch.Commit(pebble.NoSync)
}

// Fail stops the bundle's tablets, once it is unknown whether it was committed.
func (b *Bundle) Fail(cause error) {
	for _, d := range b.deliveries {
		d.tablet.mu.Lock()
		d.tablet.failLocked(cause)
		d.tablet.mu.Unlock()
	}
}

func appendPieces(w *wire.Writer, pieces []piece) {
	w.Count(len(pieces))
	for i := range pieces {
		if w.Bool(pieces[i].sorted()); pieces[i].sorted() {
			appendRowsets(w, []*rowset.Rowset{pieces[i].rowset})
		} else {
			pieces[i].run.AppendTo(w)
		}
	}
}

func (s *Store) readPieces(r *wire.Reader, tablet catalog.ID, layouts loose.Layouts) []piece {
	var pieces []piece
	for n := r.Items(); n > 0 && r.Err() == nil; n-- {
		if !r.Bool() {
			pieces = append(pieces, piece{tablet: tablet, run: layouts.ReadRun(r)})
			continue
		}
		for _, rs := range s.readRowsets(r) {
			pieces = append(pieces, piece{tablet: tablet, rowset: rs})
		}
	}
	return pieces
}
