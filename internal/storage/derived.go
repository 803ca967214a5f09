package storage

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage/derive"
	"tidemark/internal/storage/rowset"
)

// derived is the rows that a tablet has for one rollup or synchronous view. They are a tablet of their own, with its
// own compaction and checkpoints, that takes no commits: its base gives it a state at each of its own versions. So they
// are right for a snapshot just if both have a state of one version then, and otherwise are built anew.
type derived struct {
	*tablet
	// restored is the version that a start found saved. The base's replay passes over the commits up to it.
	restored uint64
	// blank is the first state, which stands for no version.
	blank *rowset.State

	// The base's edit lock guards the rest.
	view *derive.View
	// building is nil unless they are being built.
	building *build
	// invalid says why they do not follow the base, until they are built again.
	invalid error
}

// build derives all the rows of one state of a tablet, in the background.
type build struct {
	cancel context.CancelFunc
	done   chan struct{}
	// brief is set if it is worth a query's waiting.
	brief bool
	// later collects the changes since that state.
	later *spool
}

// briefBuildRows is the most rows in a brief build.
const briefBuildRows = 1 << 18

// derivedUpkeep is the state of a tablet's rollups.
type derivedUpkeep struct {
	// derived changes under both edit and mu, and never in place. It has those of the schema derivedFor.
	derived    []*derived
	derivedFor *catalog.Schema
	// signature is that of the view, in a tablet that is itself derived, and else 0.
	signature uint64
}

// Views returns the rollups and synchronous views of a schema, less any whose query has no meaning any more.
func (s *Store) Views(schema *catalog.Schema) []*derive.View {
	if len(schema.Rollups) == 0 {
		return nil
	}
	if views, known := s.views.Load(schema); known {
		return views.([]*derive.View)
	}
	var views []*derive.View
	for _, rollup := range schema.Rollups {
		if view, err := derive.New(schema, rollup, s.DefineView); err == nil {
			views = append(views, view)
		}
	}
	s.views.Store(schema, views)
	return views
}

// findDerived returns nil if the tablet has no such rows. The caller holds edit or mu.
func (t *tablet) findDerived(signature uint64) *derived {
	if at := slices.IndexFunc(t.derived, func(d *derived) bool { return d.signature == signature }); at >= 0 {
		return t.derived[at]
	}
	return nil
}

func (t *tablet) allDerived() []*derived {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.derived
}

// adoptViews gives the tablet rows, at first none, for just the views of its latest schema. The caller holds edit.
func (t *tablet) adoptViews() {
	schema := t.schema.Load()
	if schema == t.derivedFor {
		return
	}
	var next []*derived
	for _, view := range t.store.Views(schema) {
		d := t.findDerived(view.Signature)
		if d == nil {
			d = &derived{tablet: t.store.newTablet(t.ctx, t.id)}
			d.signature, d.blank = view.Signature, d.head()
		}
		d.view = view
		d.schema.Store(view.Schema)
		next = append(next, d)
	}
	earlier := t.derived
	t.mu.Lock()
	t.derived, t.derivedFor = next, schema
	t.mu.Unlock()
	for _, d := range earlier {
		if !slices.Contains(next, d) {
			d.stopBuilding()
			t.spawn(d.drop)
		}
	}
}

// tendDerived starts the work that the tablet's rollups call for. The caller holds edit.
func (t *tablet) tendDerived() {
	t.adoptViews()
	for _, d := range t.derived {
		if d.building == nil && d.invalid == nil && d.lags(t.head()) {
			t.startBuilding(d)
		}
		d.edit.Lock()
		d.quiet = t.quiet
		d.tend()
		d.edit.Unlock()
	}
}

// lags reports whether the rows are older than a state of their base.
func (d *derived) lags(base *rowset.State) bool {
	head := d.head()
	if head == d.blank {
		return len(base.Rowsets) > 0
	}
	return head.Version < base.Version
}

// retryInvalid has the views that failed built again: the row or the fault that stopped them may be gone. The caller holds edit.
func (t *tablet) retryInvalid() {
	for _, d := range t.derived {
		if d.invalid != nil && d.building == nil {
			t.startBuilding(d)
		}
	}
}

// noticeViewsLocked has the tablet look at its rollups, if its schema has any or had until now.
func (t *tablet) noticeViewsLocked(before, now *catalog.Schema) {
	if before != nil && len(before.Rollups)+len(now.Rollups) > 0 {
		t.spawn(func() { t.withEdit(t.tendDerived) })
	}
}

// withEdit runs a job under edit, unless the tablet is being dropped.
func (t *tablet) withEdit(job func()) {
	t.edit.Lock()
	defer t.edit.Unlock()
	if t.ctx.Err() == nil {
		job()
	}
}

func (d *derived) stopBuilding() {
	if d.building != nil {
		d.building.cancel()
		d.building.later.discard()
		d.building = nil
	}
}

func (d *derived) invalidate(cause error) {
	if d.stopBuilding(); d.invalid == nil && d.ctx.Err() == nil {
		d.store.Logger.Warn("a view cannot follow its table, and is not used until it can",
			"view", d.view.Rollup.Name, "tablet", d.id, "error", cause)
	}
	d.invalid = cause
}

// startBuilding derives rows from the head. The caller holds edit.
func (t *tablet) startBuilding(d *derived) {
	d.stopBuilding()
	ctx, cancel := context.WithCancel(d.ctx)
	head, view := t.head().Hold(), d.view
	b := &build{cancel: cancel, done: make(chan struct{}), brief: rowsOf(head.Rowsets) <= briefBuildRows, later: t.store.newSpool(ctx, view)}
	d.building = b
	slots := t.store.indexSlots
	if b.brief {
		slots = t.store.flushSlots
	}
	t.spawn(func() {
		defer close(b.done)
		defer cancel()
		var all []*rowset.Rowset
		err := inSlot(ctx, slots, func() (err error) {
			all, err = t.store.deriveAll(ctx, view, head)
			return err
		})
		head.Release()
		defer func() { rowset.Unref(all...) }()
		t.edit.Lock()
		defer t.edit.Unlock()
		if d.building != b {
			return
		}
		if err == nil {
			err = t.finishBuilding(d, all)
		}
		if d.stopBuilding(); err != nil {
			d.invalidate(err)
		}
	})
}

func (t *tablet) finishBuilding(d *derived, all []*rowset.Rowset) (err error) {
	defer sqlerr.Recover(&err)
	later, err := d.building.later.finish()
	if err != nil {
		return err
	}
	defer rowset.Unref(later...)
	if err = d.absorb(t.head().Version, delta{replaces: true, distinct: all, rowsets: later}); err == nil {
		d.invalid = nil
	}
	return err
}

// delta is how the rows of a view change at one version, in the order of its fields.
type delta struct {
	// replaces takes away all that there are.
	replaces bool
	erasures []*rowset.Rowset
	// distinct rowsets come only after a replacement, and share no key if the view's model has no use for that.
	distinct, rowsets []*rowset.Rowset
}

// absorb makes the next state of the rows. The caller holds the base's edit lock.
func (d *derived) absorb(version uint64, change delta) (err error) {
	d.edit.Lock()
	defer d.edit.Unlock()
	schema, e := d.schema.Load(), rowset.NewEditor()
	var rowsets []*rowset.Rowset
	if d.unsavedFiles = d.unsavedFiles || change.replaces; !change.replaces {
		rowsets = slices.Clone(d.head().Rowsets)
	}
	for _, by := range change.erasures {
		all := &rowset.Rowset{Parts: by.Parts, Erases: &rowset.Erasure{Through: math.MaxUint64, Columns: by.Erases.Columns}}
		if rowsets, err = d.eraseLocked(schema, e, rowsets, all); err != nil {
			return err
		}
	}
	for _, rs := range change.distinct {
		rowsets = append(rowsets, rs.Stamped(version))
	}
	for _, rs := range change.rowsets {
		if rowsets = append(rowsets, rs.Stamped(version)); schema.MergeOnWrite {
			if _, err := rowset.ResolveKeys(d.ctx, schema, e, rowsets); err != nil {
				return err
			}
		}
	}
	if d.mergesAtOnce(rowsets, slices.Concat(change.distinct, change.rowsets)) {
		merged, err := (&rewrite{store: d.store, schema: schema, inputs: rowsets, resident: true}).run(d.ctx)
		if err != nil {
			return err
		}
		rowsets, _, _ = substitute(rowsets, rowsets, merged)
	}
	d.written.Add(int64(rowsOf(change.distinct) + rowsOf(change.rowsets)))
	d.publish(rowset.NewState(version, rowsets))
	d.tend()
	return nil
}

// mergesAtOnce reports whether the rowsets, which every query would merge, are so little more than those just
// added that it costs less to do so now.
func (d *derived) mergesAtOnce(rowsets, added []*rowset.Rowset) bool {
	const growth = 16
	if len(rowsets) < 2 || len(d.claimed) > 0 || !d.schema.Load().MergesOnRead() {
		return false
	}
	tuning := &d.store.Tuning
	return rowsOf(rowsets) < min(growth*rowsOf(added), tuning.SegmentRows/8) && sizeOf(rowsets) < min(growth*sizeOf(added), d.store.spoolBytes()/4)
}

func sizeOf(rowsets []*rowset.Rowset) (size int64) {
	for _, rs := range rowsets {
		size += rs.Size()
	}
	return size
}

// eachDerived runs a job on the rows of each rollup, whose drop stops it and waits for it.
func (t *tablet) eachDerived(ctx context.Context, job func(*tablet, context.Context) error) (err error) {
	t.mu.Lock()
	all := t.derived
	for _, d := range all {
		d.work.Add(1)
	}
	t.mu.Unlock()
	for _, d := range all {
		if failure := d.whileAlive(ctx, job); d.ctx.Err() == nil {
			err = errors.Join(err, failure)
		}
		d.work.Done()
	}
	return err
}

// BuildRollup returns once the tablets have derived a rollup from all their rows, and merged and saved it, or with the reason
// that one cannot. It passes over those that have left the catalog or do not have the rollup any more.
func (s *Store) BuildRollup(ctx context.Context, tablets []catalog.ID, id catalog.RollupID) error {
	for _, tabletID := range tablets {
		err := s.using(tabletID, func(t *tablet) error { return t.buildRollup(ctx, id) })
		if err != nil && !errors.Is(err, ErrTabletGone) {
			return err
		}
	}
	return nil
}

func (t *tablet) buildRollup(ctx context.Context, id catalog.RollupID) error {
	if err := t.await(ctx, t.latestVersion()); err != nil {
		return err
	}
	for {
		d, building, invalid := t.rollupStatus(id)
		switch {
		case building != nil:
			if err := building.await(ctx); err != nil {
				return err
			}
		case invalid != nil || d == nil:
			return invalid
		default:
			return t.eachDerived(ctx, func(rows *tablet, ctx context.Context) error {
				if rows != d.tablet {
					return nil
				}
				return rows.compactFully(ctx)
			})
		}
	}
}

// rollupStatus returns nils if the tablet does not have the rollup.
func (t *tablet) rollupStatus(id catalog.RollupID) (found *derived, building *build, invalid error) {
	t.withEdit(func() {
		t.tendDerived()
		for _, d := range t.derived {
			if d.view.Rollup.ID == id {
				found, building, invalid = d, d.building, d.invalid
			}
		}
	})
	return found, building, invalid
}

func (b *build) await(ctx context.Context) error {
	select {
	case <-b.done:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("waiting for a view to be built: %w", context.Cause(ctx))
	}
}
