package storage

import (
	"cmp"
	"context"
	"errors"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/derive"
	"tidemark/internal/storage/rowset"
)

// derivedKey names the rows that a tablet has for a view.
type derivedKey struct {
	tablet    catalog.ID
	signature uint64
}

var errNotDerived = errors.New("the rows of the view are not at hand")

// Views is that of the store.
func (snap *Snapshot) Views(schema *catalog.Schema) []*derive.View { return snap.store.Views(schema) }

// HoldView keeps a view's rows in some tablets for the snapshot's scans. It fails if any are being built or
// cannot follow the table, which then has to be read instead.
func (snap *Snapshot) HoldView(ctx context.Context, table *catalog.Table, view *derive.View, tablets []catalog.ID) error {
	snap = snap.Serving(table)
	for _, id := range tablets {
		base, err := snap.stateOf(ctx, id)
		if err != nil {
			return err
		}
		t, err := snap.tablet(id)
		if err != nil {
			return err
		}
		if len(base.Rowsets) == 0 {
			snap.keepDerived(derivedKey{tablet: id, signature: view.Signature}, base.Hold())
		} else if err := snap.holdDerived(ctx, t, view, base.Version); err != nil {
			return err
		}
	}
	return nil
}

// holdDerived waits for a brief build, if it has to.
func (snap *Snapshot) holdDerived(ctx context.Context, t *tablet, view *derive.View, version uint64) error {
	st := t.derivedAt(view.Signature, version)
	if st == nil {
		var building *build
		_ = snap.store.using(t.id, func(t *tablet) error { // the snapshot keeps the tablet
			_, building, _ = t.rollupStatus(view.Rollup.ID)
			return nil
		})
		if building != nil && building.brief {
			if err := building.await(ctx); err != nil {
				return err
			}
		}
		if st = t.derivedAt(view.Signature, version); st == nil {
			return errNotDerived
		}
	}
	snap.keepDerived(derivedKey{tablet: t.id, signature: view.Signature}, st)
	return nil
}

// derivedAt returns a hold on the state of a view's rows that has a version, or nil.
func (t *tablet) derivedAt(signature, version uint64) *rowset.State {
	t.mu.Lock()
	d := t.findDerived(signature)
	t.mu.Unlock()
	if d == nil {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for i := len(d.states) - 1; i >= 0 && d.failure == nil; i-- {
		if d.states[i].Version == version && d.states[i] != d.blank {
			return d.states[i].Hold()
		}
	}
	return nil
}

func (snap *Snapshot) keepDerived(key derivedKey, held *rowset.State) {
	snap.mu.Lock()
	defer snap.mu.Unlock()
	if snap.derived == nil {
		snap.derived = make(map[derivedKey]*rowset.State)
	}
	snap.derived[key], snap.held = held, append(snap.held, held)
}

// rowsIn is stateOf for a table that may stand for a view which the snapshot holds.
func (snap *Snapshot) rowsIn(ctx context.Context, table *catalog.Table, id catalog.ID) (*rowset.State, error) {
	if table.Derived == 0 {
		return snap.stateOf(ctx, id)
	}
	snap.mu.Lock()
	defer snap.mu.Unlock()
	if st := snap.derived[derivedKey{tablet: id, signature: table.Derived}]; st != nil {
		return st, nil
	}
	return nil, errNotDerived
}

// sourcesOf returns the tablets that have the rows of a table, which may stand for a view, with their loose rows applied.
func (s *Store) sourcesOf(table *catalog.Table, ids []catalog.ID) []*tablet {
	tablets := s.caughtUp(ids)
	if table.Derived == 0 {
		return tablets
	}
	sources := tablets[:0]
	for _, t := range tablets {
		t.mu.Lock()
		if d := t.findDerived(table.Derived); d != nil {
			sources = append(sources, d.tablet)
		}
		t.mu.Unlock()
	}
	return sources
}

// ViewUsage is UsageOf for the rows of a view.
func (snap *Snapshot) ViewUsage(table *catalog.Table, view *derive.View) (usage Usage) {
	for _, found := range snap.store.askAround(Survey{Tablets: table.AllTablets(), Derived: view.Signature}) {
		usage.Add(found.Total)
	}
	return usage
}

// RollupHealth is how far the tablets of a table have a rollup.
type RollupHealth struct {
	Tablets, Ready int
	// Invalid is the reason that some tablet cannot keep it, or empty.
	Invalid string
}

// RollupHealth looks at one replica of each tablet, as it is by now.
func (snap *Snapshot) RollupHealth(table *catalog.Table, rollup *catalog.Rollup) (health RollupHealth) {
	view, err := derive.New(table.Schema, rollup, snap.store.DefineView)
	if err != nil {
		return RollupHealth{Invalid: err.Error()}
	}
	for _, found := range snap.store.askAround(Survey{Tablets: table.AllTablets(), Derived: view.Signature, Health: true}) {
		health.Tablets, health.Ready = health.Tablets+found.Health.Tablets, health.Ready+found.Health.Ready
		health.Invalid = cmp.Or(health.Invalid, found.Health.Invalid)
	}
	return health
}

func (s *Store) rollupHealth(tablets []catalog.ID, signature uint64) (health RollupHealth) {
	for _, t := range s.caughtUp(tablets) {
		t.withEdit(func() {
			d := t.findDerived(signature)
			if health.Tablets++; d != nil && d.invalid != nil {
				health.Invalid = d.invalid.Error()
			} else if d == nil && len(t.head().Rowsets) == 0 || d != nil && d.building == nil {
				health.Ready++
			}
		})
	}
	return health
}
