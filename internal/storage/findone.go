package storage

import (
	"context"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/loose"
	"tidemark/internal/storage/rowset"
	"tidemark/internal/vector"
)

// rowView is one stored row, shown where it lies. Its time goes into cache misses, so each step is
// taken for all columns before the next, and their misses overlap.
type rowView struct {
	pages   []*vector.Vector
	rows    []int
	decoded []vector.Vector
	views   []vector.Vector
	// touched keeps the loads that only warm the processor's cache from being optimized away.
	touched byte
}

// show returns the columns at positions of one row, valid until the next call.
func (r *rowView) show(dst []*vector.Vector, p *rowset.Part, schema *catalog.Schema, positions []int, block, row int) (_ []*vector.Vector, err error) {
	n := len(positions)
	r.pages, r.rows = vector.Resize(r.pages, n), vector.Resize(r.rows, n)
	r.decoded, r.views = vector.Resize(r.decoded, n), vector.Resize(r.views, n)
	for i, position := range positions {
		if r.pages[i], r.rows[i], err = p.ValueAt(schema, position, block, row, &r.decoded[i]); err != nil {
			return nil, err
		}
	}
	var touched byte
	for i, v := range r.pages {
		if v.Layout == vector.Strings {
			touched += byte(v.Offsets[r.rows[i]])
		} else if v.Width > 0 {
			touched += v.Data[r.rows[i]*int(v.Width)]
		}
	}
	for i, v := range r.pages {
		if v.Layout >= vector.Strings {
			if text := v.Bytes(r.rows[i]); len(text) > 0 {
				touched += text[0]
			}
		}
	}
	r.touched = touched
	for i, v := range r.pages {
		r.views[i].Slice(v, r.rows[i], r.rows[i]+1)
		dst = append(dst, &r.views[i])
	}
	return dst, nil
}

// findOne is Find for one routed key of a merge-on-write table. A row that is in a rowset has no
// rival there, and so needs no contest and no copy. It gives no answer if the key has a loose row.
func (f *Finder) findOne(ctx context.Context, snap *Snapshot, shape *Shape, key []*vector.Vector, columns []int) (answered bool, err error) {
	t, err := snap.tablet(catalog.ID(f.targets[0]))
	if err != nil {
		return false, err
	}
	st, err := f.stateUnlessLoose(ctx, t, int64(snap.version), key)
	if st == nil {
		return false, err
	}
	defer st.Release()
	schema, result := shape.Table.Schema, &f.result
	f.finder.Schema, f.finder.Key, f.finder.Hashes = schema, key, f.finder.Hashes[:0]
	f.unsettled, f.shown = append(f.unsettled[:0], 0), append(append(f.shown[:0], columns...), shape.sign)
	found := false
	for i, rs := range slices.Backward(st.Rowsets) {
		err := f.finder.Find(rs, f.unsettled, i > 0, func(at rowset.Place, _, rows []uint32) (err error) {
			result.Columns, err = f.row.show(result.Columns[:0], rs.Parts[at.Part], schema, f.shown, at.Block, int(rows[0]))
			found = true
			return err
		})
		if err != nil {
			return false, err
		} else if found {
			f.foundOne(result.Columns[len(columns)].Int(0) == 0)
			result.Columns = result.Columns[:len(columns)]
			return true, nil
		}
	}
	f.begin(shape, key, columns)
	f.standsFor = append(f.standsFor[:0], 0)
	f.decide(columns)
	return true, nil
}

func (f *Finder) foundOne(live bool) {
	f.marks = [2]uint64{1, 0}
	if live {
		f.marks[1] = 1
	}
	f.result.Len, f.result.Held, f.result.Live = 1, f.marks[:1], f.marks[1:]
}

// stateUnlessLoose returns a hold on the state at a version, or nil if a row above it has the key.
func (f *Finder) stateUnlessLoose(ctx context.Context, t *tablet, version int64, key []*vector.Vector) (*rowset.State, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.awaitInboxLocked(ctx, version); err != nil {
		return nil, err
	}
	if len(t.loose.Runs) > 0 {
		f.encoded = loose.AppendKey(f.encoded[:0], key, 0)
		if f.hits = t.loose.Find(f.hits[:0], f.encoded, version, 1); len(f.hits) > 0 {
			clear(f.hits)
			return nil, nil
		}
	}
	return t.stateAtLocked(uint64(version)).Hold(), nil
}
