package storage

import (
	"cmp"
	"context"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/rowset"
	"tidemark/internal/storage/segment"
	"tidemark/internal/vector"
)

// source is one tablet under conversion. A fence keeps the rows that have been copied apart from those that arrive, so
// that each round converts only the rowsets behind it, and lays them over the copy as a commit would.
type source struct {
	*Conversion
	tablet          *tablet
	bucket, buckets int
	// fence is nil while there is no copy.
	fence *Fence
	// copied has the rowsets for each bucket, in arrival order, and holds a reference to their files.
	copied map[int][]*rowset.Rowset
	// rounds has the versions of the first and the last rowset that each one converted.
	rounds [][2]uint64
	// erasures holds, at the version of its commit, each that the copy has not met. The tablet's edit lock guards it.
	erasures []*rowset.State
}

func (c *Conversion) follow(t *tablet, bucket, buckets int) *source {
	src := &source{Conversion: c, tablet: t, bucket: bucket, buckets: buckets, copied: map[int][]*rowset.Rowset{}}
	t.edit.Lock()
	defer t.edit.Unlock()
	t.follower = src
	c.due.Add(int64(rowsOf(t.head().Rowsets)))
	return src
}

// noteErasureLocked tells the conversion, if there is one, of an erasure that is being applied.
func (t *tablet) noteErasureLocked(by *rowset.Rowset, version uint64) {
	if t.follower != nil {
		t.follower.erasures = append(t.follower.erasures, rowset.NewState(version, []*rowset.Rowset{by}))
	}
}

func (src *source) close() {
	t := src.tablet
	t.edit.Lock()
	if t.follower == src {
		t.follower = nil
	}
	t.edit.Unlock()
	releaseAll(src.erasures)
	src.forget()
}

// through returns the version that the copy is of.
func (src *source) through() uint64 {
	if src.fence == nil {
		return 0
	}
	return src.fence.version
}

func rowsetsAfter(rowsets []*rowset.Rowset, version uint64) []*rowset.Rowset {
	return rowsets[leading(rowsets, func(rs *rowset.Rowset) bool { return rs.Version <= version }):]
}

// forget discards the copy.
func (src *source) forget() {
	if src.fence != nil {
		src.fence.Release()
	}
	for _, rowsets := range src.copied {
		rowset.Unref(rowsets...)
	}
	clear(src.copied)
	src.fence, src.rounds = nil, nil
}

// moveFence puts the fence at the current version, and returns a hold on the tablet's state then.
func (src *source) moveFence(ctx context.Context) (*rowset.State, error) {
	s, id := src.store, src.tablet.id
	snapshot, fence := s.Fence(func(*catalog.Catalog) []catalog.ID {
		if s.tablets.get(id) == nil {
			return nil
		}
		return []catalog.ID{id}
	})
	defer snapshot.Release()
	st, err := snapshot.stateOf(ctx, id)
	if err != nil {
		fence.Release()
		return nil, err
	}
	if src.fence != nil {
		src.fence.Release()
	}
	src.fence = fence
	return st.Hold(), nil
}

func (src *source) catchUp(ctx context.Context) error {
	through := src.through()
	st, err := src.moveFence(ctx)
	if err != nil {
		return err
	}
	defer st.Release()
	for _, rs := range st.Rowsets {
		if err := rs.Open(); err != nil {
			return err
		}
	}
	arrived := rowsetsAfter(st.Rowsets, through)
	exact, err := src.repeatErasures(ctx)
	if err != nil {
		return err
	}
	if len(src.rounds) > 0 && (!exact || !src.takesOnTop(arrived)) {
		src.restarted.Store(true)
		src.due.Add(int64(rowsOf(st.Rowsets)))
		src.forget()
		return nil
	}
	if through > 0 {
		src.due.Add(int64(rowsOf(arrived)))
	}
	if len(arrived) == 0 {
		return nil
	}
	return src.convert(ctx, arrived)
}

// repeatErasures applies to the copy those up to the fence. It is not exact if the copy cannot tell which rows one means.
func (src *source) repeatErasures(ctx context.Context) (exact bool, err error) {
	src.tablet.edit.Lock()
	n := 0
	for n < len(src.erasures) && src.erasures[n].Version <= src.fence.version {
		n++
	}
	due := src.erasures[:n:n]
	src.erasures = src.erasures[n:]
	src.tablet.edit.Unlock()
	defer releaseAll(due)

	from, to := src.from.Schema, src.to.Schema
	changed := func(id catalog.ColumnID) bool { return to.Position(id) < 0 || from.Converts(from.Position(id), to) }
	for _, erasure := range due {
		by := erasure.Rowsets[0]
		straddles := func(round [2]uint64) bool { return round[0] <= by.Erases.Through && by.Erases.Through < round[1] }
		if slices.ContainsFunc(by.Erases.Columns, changed) || slices.ContainsFunc(src.rounds, straddles) {
			return false, nil
		}
		for bucket, rowsets := range src.copied {
			older := rowsets[:leading(rowsets, func(rs *rowset.Rowset) bool { return rs.Version <= by.Erases.Through })]
			if len(by.Erases.Columns) == 0 {
				rowset.Unref(older...)
				src.copied[bucket] = rowsets[len(older):]
			} else if _, err := src.store.eraser().Erase(ctx, to, rowset.NewEditor(), older, by); err != nil {
				return false, err
			}
		}
	}
	return true, nil
}

// takesOnTop reports whether rows that are converted and then merged with the copy give what they would if they were
// merged with the tablet's rows first.
func (src *source) takesOnTop(arrived []*rowset.Rowset) bool {
	from := src.from.Schema
	if len(arrived) > 0 && from.ReordersExtremes(src.to.Schema) {
		return false
	}
	if !src.joinsKeys || !forgetsDeletes(from) {
		return true
	}
	// A delete of one key must not take the row of another with it.
	sign := &from.Columns[from.WithRole(catalog.DeleteSign)]
	return !slices.ContainsFunc(arrived, func(rs *rowset.Rowset) bool {
		return slices.ContainsFunc(rs.Parts, func(p *rowset.Part) bool {
			return !p.Bounds(p.Column(sign.ID), sign.Type.Class()).High.Int.IsZero()
		})
	})
}

func forgetsDeletes(schema *catalog.Schema) bool {
	return schema.Model == catalog.Unique && len(schema.Sequence) == 0
}

// convert lays rowsets of the tablet over the copy.
func (src *source) convert(ctx context.Context, rowsets []*rowset.Rowset) error {
	from, first := src.from.Schema, len(src.rounds) == 0
	converter, err := catalog.NewConverter(from, src.to.Schema)
	if err != nil {
		return err
	}
	stage := src.store.NewStage(ctx, src.sorting)
	defer stage.Close()
	stage.mergesAll = src.joinsKeys
	dealer, tombstones := dealer{source: src, stage: &stage}, vector.Mask(nil)
	err = eachBatch(from, rowsets, func(batch *vector.Batch) error {
		src.done.Add(int64(batch.Count()))
		if first && forgetsDeletes(from) {
			tombstones = tombstones.Within(batch.Columns[from.WithRole(catalog.DeleteSign)], 1, 1)
			batch.Live.AndNot(tombstones)
		}
		converted, err := converter.Convert(batch, nil)
		if err != nil {
			return err
		}
		return cmp.Or(dealer.deal(converted), context.Cause(ctx))
	})
	if err == nil && stage.sorter != nil {
		err = stage.spill() // a manifest holds only files
	}
	if err != nil {
		return err
	}
	w, err := stage.Finish()
	round := [2]uint64{rowsets[0].Version, rowsets[len(rowsets)-1].Version}
	src.rounds = append(src.rounds, round)
	for _, p := range w {
		bucket := int(p.tablet)
		p.rowset.Version, src.copied[bucket] = round[1], append(src.copied[bucket], p.rowset)
		if err == nil && !first && from.MergeOnWrite {
			_, err = rowset.ResolveKeys(ctx, src.to.Schema, rowset.NewEditor(), src.copied[bucket])
		}
	}
	return err
}

// dealer puts converted rows in a stage, whose tablets are numbers of buckets.
type dealer struct {
	*source
	stage  *Stage
	rows   []uint32
	hashes []uint64
	shares []Share
}

func (d *dealer) deal(batch *vector.Batch) error {
	if d.rows = batch.LiveRows(d.rows); len(d.rows) == 0 {
		return nil
	}
	d.shares = append(d.shares[:0], Share{Tablet: catalog.ID(d.bucket), To: len(d.rows)})
	if d.rehashes {
		d.hashes = d.to.BucketsOf(d.hashes, batch, d.buckets)
		slices.SortFunc(d.rows, func(a, b uint32) int { return cmp.Or(cmp.Compare(d.hashes[a], d.hashes[b]), cmp.Compare(a, b)) })
		d.shares = d.shares[:0]
		for i, row := range d.rows {
			if i == 0 || d.hashes[row] != d.hashes[d.rows[i-1]] {
				d.shares = append(d.shares, Share{Tablet: catalog.ID(d.hashes[row]), From: i})
			}
			d.shares[len(d.shares)-1].To = i + 1
		}
	}
	return d.stage.sort(d.sorting.Extract(batch.Columns, d.rows), d.shares)
}

// eachBatch lends out the rows that some open rowsets come to, tombstones too, with their stored columns by position.
// Each batch has a mask, which may be narrowed.
func eachBatch(schema *catalog.Schema, rowsets []*rowset.Rowset, visit func(*vector.Batch) error) error {
	if schema.MergesOnRead() {
		return eachMergedBatch(schema, rowsets, visit)
	}
	for _, rs := range rowsets {
		if err := rs.EachBlock(schema, storedColumns(schema, true), visit); err != nil {
			return err
		}
	}
	return nil
}

func eachMergedBatch(schema *catalog.Schema, rowsets []*rowset.Rowset, visit func(*vector.Batch) error) error {
	merged := rowset.NewStream(schema, segment.Once)
	defer merged.Close()
	for _, rs := range rowsets {
		spans, err := (&rowset.Selector{Schema: schema}).AppendSpans(nil, rs)
		if err != nil {
			return err
		}
		merged.Add(spans, rs.RepeatsKeys)
	}
	positions, n := storedColumns(schema, true), len(schema.Columns)
	batch, sorted, gathered := vector.Batch{Columns: make([]*vector.Vector, n)}, make([]vector.Selection, n), make([]vector.Vector, n)
	for {
		more, err := merged.Step()
		if more && err == nil {
			_, err = merged.SpareOverflows()
		}
		for i := 0; i < len(positions) && more && err == nil; i++ {
			sorted[positions[i]], err = merged.Column(positions[i])
		}
		if !more || err != nil {
			return err
		}
		for from := 0; from < merged.Len(); from += vector.BatchRows {
			batch.Len = min(vector.BatchRows, merged.Len()-from)
			batch.Live = batch.Live.Filled(batch.Len)
			for _, position := range positions {
				gathered[position].Gather(sorted[position].Vector, sorted[position].Rows[from:from+batch.Len])
				batch.Columns[position] = &gathered[position]
			}
			if err := visit(&batch); err != nil {
				return err
			}
		}
	}
}
