package storage

import (
	"context"
	"slices"
	"sync"

	"tidemark/internal/catalog"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage/derive"
	"tidemark/internal/storage/loose"
	"tidemark/internal/storage/rowset"
	"tidemark/internal/storage/scan"
	"tidemark/internal/storage/segment"
	"tidemark/internal/vector"
)

// transition is one application of commits to a tablet.
type transition struct {
	version uint64
	// kept is the rowsets that were there, as they are now, and before as they were. added follows them.
	before, kept, added []*rowset.Rowset
	// replaces is set if no earlier rowset is left, and lost if some are and others are not.
	replaces, lost bool
	erasures       []*rowset.Rowset
}

func newTransition(version uint64, before, after, incoming []*rowset.Rowset) *transition {
	tr := &transition{version: version, before: before}
	n := leading(after, func(rs *rowset.Rowset) bool { return rs.Version < version })
	tr.kept, tr.added, tr.replaces, tr.lost = after[:n], after[n:], n == 0, 0 < n && n < len(before)
	for _, rs := range incoming {
		if rs.Erases != nil && len(rs.Erases.Columns) > 0 {
			tr.erasures = append(tr.erasures, rs)
		}
	}
	return tr
}

// erases reports whether an erasure has taken some of the rows that were there.
func (tr *transition) erases() bool {
	return len(tr.erasures) > 0 && !tr.replaces && rowsOf(tr.kept) < rowsOf(tr.before)
}

// erasesAlike reports whether the erasures mean the same for the stored rows of a view as for those that they came of.
func (tr *transition) erasesAlike(view *derive.View) bool {
	return !slices.ContainsFunc(tr.erasures, func(by *rowset.Rowset) bool {
		return by.Erases.Through < tr.before[len(tr.before)-1].Version ||
			slices.ContainsFunc(by.Erases.Columns, func(id catalog.ColumnID) bool { return !view.Holds(id) })
	})
}

// follow gives the tablet's rollups the state that it is about to publish, and returns the memory that they gained. One
// that cannot follow is left behind: tendDerived builds it again unless it is invalid. The caller holds edit.
func (t *tablet) follow(tr *transition) (memory int64) {
	for _, d := range t.derived {
		inStep := d.building != nil || d.invalid == nil && !d.lags(t.head())
		if tr.version <= d.restored || !inStep && !tr.replaces {
			continue
		}
		change := delta{replaces: tr.replaces}
		if tr.erases() && !d.view.Retracts {
			change.erasures = tr.erasures
		}
		if tr.lost || change.erasures != nil && (d.building != nil || !tr.erasesAlike(d.view)) {
			d.stopBuilding()
			continue
		}
		gained, err := d.take(tr, change)
		if memory += gained; err != nil {
			d.invalidate(err)
		}
	}
	return memory
}

func (d *derived) take(tr *transition, change delta) (memory int64, err error) {
	defer sqlerr.Recover(&err)
	if tr.replaces {
		d.stopBuilding()
		d.invalid = nil
		change.replaces = len(d.head().Rowsets) > 0
	}
	if d.building != nil {
		return 0, d.building.later.derive(d.view, tr)
	}
	rows := d.store.newSpool(d.ctx, d.view)
	defer rows.discard()
	if err := rows.derive(d.view, tr); err != nil {
		return 0, err
	}
	if change.rowsets, err = rows.finish(); err != nil {
		return 0, err
	}
	defer rowset.Unref(change.rowsets...)
	for _, rs := range change.rowsets {
		if rs.Resident() {
			memory += rs.Size()
		}
	}
	return memory, d.absorb(tr.version, change)
}

// deriving is the working memory for passing rows of a tablet through a view.
type deriving struct {
	view    *derive.View
	deriver *derive.Deriver
	output  *spool
	// positions has the view's Reads, and then the delete sign if the table has one.
	positions []int

	batch        vector.Batch
	pages        []vector.Vector
	live, hidden vector.Mask
	rows         []uint32
	// left collects the rows that leave, from many blocks, and leftRows counts them.
	left     loose.Columns
	leftRows int
	finder   Finder
	outcome  contest
}

var spareDerivings = sync.Pool{New: func() any { return new(deriving) }}

func newDeriving(view *derive.View, output *spool) *deriving {
	w := spareDerivings.Get().(*deriving)
	w.view, w.deriver, w.output, w.positions = view, view.NewDeriver(), output, append(w.positions[:0], view.Reads...)
	if sign := view.Base.WithRole(catalog.DeleteSign); sign >= 0 && !slices.Contains(w.positions, sign) {
		w.positions = append(w.positions, sign)
	}
	w.batch.Columns, w.pages = vector.Resize(w.batch.Columns, len(w.positions)), vector.Resize(w.pages, len(w.positions))
	return w
}

func (w *deriving) close() {
	w.deriver.Close()
	clear(w.batch.Columns)
	w.view, w.deriver, w.output = nil, nil, nil
	spareDerivings.Put(w)
}

// derive adds the changes that a transition makes to a view.
func (output *spool) derive(view *derive.View, tr *transition) error {
	w := newDeriving(view, output)
	defer w.close()
	if base := view.Base; base.Model == catalog.Unique && !base.MergeOnWrite {
		return w.contestAll(slices.Concat(tr.kept, tr.added), len(tr.kept))
	}
	if view.Retracts && !tr.replaces {
		if err := w.retract(tr.before, tr.kept); err != nil {
			return err
		}
	}
	for _, rs := range tr.added {
		if err := eachBlock(rs, w.enter); err != nil {
			return err
		}
	}
	return nil
}

func eachBlock(rs *rowset.Rowset, visit func(p *rowset.Part, block int) error) error {
	if err := rs.Open(); err != nil {
		return err
	}
	for _, p := range rs.Parts {
		for block := range p.Blocks() {
			if err := visit(p, block); err != nil {
				return err
			}
		}
	}
	return nil
}

// pass derives from the live rows of the batch that are no tombstones.
func (w *deriving) pass(rows int, live vector.Mask, sign derive.Sign) (err error) {
	var some bool
	w.hidden, some, err = rowset.HiddenRows(w.view.Base, func(position int) (*vector.Vector, error) {
		return w.batch.Columns[slices.Index(w.positions, position)], nil
	}, w.hidden)
	if err != nil {
		return err
	}
	if some {
		if w.hidden.Invert(rows); live != nil {
			w.hidden.And(live)
		}
		live = w.hidden
	}
	return w.deriver.Derive(vector.Batch{Columns: w.batch.Columns[:len(w.view.Reads)], Len: rows, Live: live}, sign, w.output.add)
}

// enter passes the live rows of a block, as they are stored.
func (w *deriving) enter(p *rowset.Part, block int) (err error) {
	for i, position := range w.positions {
		if w.batch.Columns[i], err = p.Values(w.view.Base, position, block, segment.Once, &w.pages[i]); err != nil {
			return err
		}
	}
	rows, dead := p.BlockRows(block), p.DeadIn(block)
	if dead == nil {
		return w.pass(rows, nil, derive.Enter)
	}
	w.live = append(w.live[:0], dead...)
	w.live.Invert(rows)
	return w.pass(rows, w.live, derive.Enter)
}

// retract passes the rows that died between two versions of some rowsets. It gathers only the columns that the
// view reads, in the order that they are stored, into full batches.
func (w *deriving) retract(before, after []*rowset.Rowset) error {
	w.left.Reset(w.view.Base, w.positions)
	w.leftRows, w.finder.finder.Schema = 0, w.view.Base
	for i, rs := range after {
		for j := 0; rs != before[i] && j < len(rs.Parts); j++ {
			if err := w.retractFrom(before[i].Parts[j], rs.Parts[j]); err != nil {
				return err
			}
		}
	}
	return w.passLeft()
}

func (w *deriving) retractFrom(then, now *rowset.Part) error {
	tuning := &w.output.store.Tuning
	for block, died := range now.DiedSince(then) {
		if w.rows = died.Rows(w.rows); w.leftRows+len(w.rows) > vector.BatchRows || w.left.Size() > tuning.BlockBytes {
			if err := w.passLeft(); err != nil {
				return err
			}
		}
		if err := w.finder.enter(&w.left, now, block, w.rows); err != nil {
			return err
		}
		w.leftRows += len(w.rows)
	}
	return nil
}

func (w *deriving) passLeft() error {
	if w.leftRows == 0 {
		return nil
	}
	for i, position := range w.positions {
		w.batch.Columns[i] = w.left.Builder(position).Packed(&w.pages[i])
	}
	err := w.pass(w.leftRows, nil, derive.Leave)
	w.left.Reset(w.view.Base, w.positions)
	w.leftRows = 0
	return err
}

// contestAll serves a table that merges on read, whose rowsets are new from some place on. For each of their keys
// it passes what the earlier rowsets came to as leaving, and what they and the new row come to as entering.
func (w *deriving) contestAll(rowsets []*rowset.Rowset, from int) error {
	shape := newShape(&catalog.Table{Schema: w.view.Base})
	for at := from; at < len(rowsets); at++ {
		if err := eachBlock(rowsets[at], func(p *rowset.Part, block int) error { return w.contest(shape, rowsets[:at], p, block) }); err != nil {
			return err
		}
	}
	return nil
}

func (w *deriving) contest(shape *Shape, older []*rowset.Rowset, p *rowset.Part, block int) error {
	schema, f, keys := w.view.Base, &w.finder, p.BlockRows(block)
	key, err := p.AppendValues(nil, schema, schema.Key, block, segment.Scan)
	if err != nil {
		return err
	}
	w.rows = vector.Sequence(w.rows, 0, keys)
	f.begin(shape, key, w.positions)
	f.unsettled = append(f.unsettled[:0], w.rows...)
	if err := f.searchRowsets(older); err != nil {
		return err
	}
	before := f.contest.decide(w.rows, keys)

	w.outcome.reset(shape, w.positions)
	if err := f.enter(&w.outcome.Columns, p, block, w.rows); err != nil {
		return err
	}
	w.outcome.owners = append(w.outcome.owners, w.rows...)
	f.unsettled = before.Held.Rows(f.unsettled)
	w.outcome.enter(before.Columns, f.unsettled, f.unsettled)
	after := w.outcome.decide(w.rows, keys)
	if err := w.passFound(before, derive.Leave); err != nil {
		return err
	}
	return w.passFound(after, derive.Enter)
}

func (w *deriving) passFound(found *Found, sign derive.Sign) error {
	for i, position := range w.positions {
		w.batch.Columns[i] = found.Columns[position]
	}
	return w.pass(found.Len, found.Live, sign)
}

// deriveAll returns the stored rows of a view for all that a state shows, with a reference to their files.
func (s *Store) deriveAll(ctx context.Context, view *derive.View, st *rowset.State) (_ []*rowset.Rowset, err error) {
	defer sqlerr.Recover(&err)
	all, err := scan.Rowsets(view.Base, view.Reads, st.Rowsets)
	if err != nil {
		return nil, err
	}
	output, deriver := s.newSpool(ctx, view), view.NewDeriver()
	defer output.discard()
	defer deriver.Close()
	batch := vector.Batch{Columns: make([]*vector.Vector, len(view.Reads))}
	for blocks := all.NewReader(); ctx.Err() == nil; {
		block, err := blocks.Next()
		if err != nil {
			return nil, err
		}
		if block == nil {
			return output.finish()
		}
		batch.Len, batch.Live = block.Len, block.Live
		for i := range batch.Columns {
			if batch.Columns[i], err = block.Column(i); err != nil {
				return nil, err
			}
		}
		if err := deriver.Derive(batch, derive.Enter, output.add); err != nil {
			return nil, err
		}
	}
	return nil, context.Cause(ctx)
}
