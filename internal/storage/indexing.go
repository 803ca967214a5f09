package storage

import (
	"context"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"tidemark/internal/catalog"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage/index"
	"tidemark/internal/storage/rowset"
	"tidemark/internal/storage/segment"
	"tidemark/internal/vector"
)

// indexUpkeep is the state of a tablet's work on its indexes, guarded by its edit lock. An index of a segment
// is an annex of it, which no commit depends on.
type indexUpkeep struct {
	// forms are those of the schema formsOf.
	forms    []index.Form
	formsOf  *catalog.Schema
	indexing bool
}

// wantsIndex reports whether a segment is to have an index. A small one is scanned as fast as it is searched.
func (s *Store) wantsIndex(p *rowset.Part, form *index.Form) bool {
	return !p.Resident() && p.Rows > s.Tuning.BlockRows/2 && (p.Open() != nil || p.Column(form.Column) >= 0)
}

// misindexed reports whether a segment's annexes are other than those that it is to have.
func (s *Store) misindexed(p *rowset.Part, forms []index.Form) bool {
	present := 0
	for i := range forms {
		if p.HasAnnex(forms[i].Key) {
			present++
		} else if s.wantsIndex(p, &forms[i]) {
			return true
		}
	}
	return present < p.Annexes()
}

// tendIndexes builds and deletes the indexes of a few segments in the background. It leaves those that are
// being compacted to the compaction. The caller holds edit.
func (t *tablet) tendIndexes() {
	if t.indexing {
		return
	}
	if schema := t.schema.Load(); t.formsOf != schema {
		t.forms, t.formsOf = index.FormsOf(schema), schema
	}
	var due []*rowset.Part
	for _, rs := range t.head().Rowsets {
		for _, p := range rs.Parts {
			if len(due) < t.store.Workers && t.store.misindexed(p, t.forms) && t.unclaimed(rs) {
				due = append(due, p)
			}
		}
	}
	if due == nil {
		return
	}
	files := rowset.NewState(0, []*rowset.Rowset{{Parts: due}})
	t.indexing = true
	t.background(t.ctx, func() error {
		defer files.Release()
		return t.index(t.ctx, due)
	}, func() { t.indexing = false })
}

// index gives segments, which the caller holds, just the indexes of the latest schema.
func (t *tablet) index(ctx context.Context, parts []*rowset.Part) error {
	return t.store.index(ctx, index.FormsOf(t.schema.Load()), parts)
}

func (s *Store) index(ctx context.Context, forms []index.Form, parts []*rowset.Part) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, p := range parts {
		if !s.misindexed(p, forms) {
			continue
		}
		group.Go(func() (err error) {
			defer sqlerr.Recover(&err)
			return inSlot(ctx, s.indexSlots, func() error { return s.indexPart(ctx, forms, p) })
		})
	}
	return group.Wait()
}

func (s *Store) indexPart(ctx context.Context, forms []index.Form, p *rowset.Part) error {
	p.RemoveAnnexes(func(key uint64) bool {
		return !slices.ContainsFunc(forms, func(form index.Form) bool { return form.Key == key })
	})
	if err := p.Open(); err != nil {
		return err
	}
	working := int64(2*s.Tuning.IndexBytes + 4*s.Tuning.BlockBytes)
	s.Budget.Charge(working)
	defer s.Budget.Release(working)
	var scratch vector.Vector
	for i := range forms {
		form := &forms[i]
		if !s.wantsIndex(p, form) {
			continue
		}
		page := func(block int) (*vector.Vector, error) {
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			return p.Page(p.Column(form.Column), block, segment.Once, &scratch)
		}
		if err := p.WriteAnnex(form.Key, func(w io.Writer) error { return index.Build(w, form, p, page, s.Tuning.IndexBytes) }); err != nil {
			return err
		}
	}
	return nil
}

// index builds the indexes of a load's larger segments, so that queries have them from its commit on and
// loads cannot outrun upkeep. Rows that are not yet whole are left to that.
func (stage *Stage) index() {
	schema := stage.shape.Table.Schema
	if len(schema.Indexes) == 0 || stage.erases != nil {
		return
	}
	var parts []*rowset.Part
	for _, st := range stage.tablets {
		for _, rs := range st.rowsets {
			for _, p := range rs.Parts {
				if st.schema == schema && p.Rows > stage.store.Tuning.SegmentRows/64 {
					parts = append(parts, p)
				}
			}
		}
	}
	_ = stage.store.index(stage.ctx, index.FormsOf(schema), parts) // upkeep tries again, and reports a failure
}

// noticeIndexesLocked has the tablet look at its indexes, if its schema has any or had until now.
func (t *tablet) noticeIndexesLocked(before, now *catalog.Schema) {
	if before == nil || len(before.Indexes)+len(now.Indexes) == 0 {
		return
	}
	t.spawn(func() {
		t.edit.Lock()
		defer t.edit.Unlock()
		if t.ctx.Err() == nil {
			t.tendIndexes()
		}
	})
}

// BuildIndexes returns once all rows that the tablets hold now are in files, and those have their indexes.
func (s *Store) BuildIndexes(ctx context.Context, tablets []catalog.ID) error {
	return s.eachTablet(ctx, tablets, (*tablet).buildIndexes)
}

func (t *tablet) buildIndexes(ctx context.Context) error {
	if err := t.checkpoint(ctx); err != nil {
		return err
	}
	t.edit.Lock()
	head := t.head().Hold()
	t.edit.Unlock()
	defer head.Release()
	var parts []*rowset.Part
	for _, rs := range head.Rowsets {
		parts = append(parts, rs.Parts...)
	}
	return t.index(ctx, parts)
}
