package storage

import (
	"context"
	"errors"
	"math"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/page"
	"tidemark/internal/storage/rowset"
	"tidemark/internal/storage/wire"
	"tidemark/internal/vector"
)

// Replicas lets a Resolution look keys up on other nodes.
type Replicas interface {
	// Ask returns what Snapshot.Answer does on another node with a complete replica, at the resolution's version or later.
	Ask(ctx context.Context, tablet catalog.ID, inquiry []byte) ([]byte, error)
}

func appendRows(w *wire.Writer, column *vector.Vector, rows []uint32) {
	extractor := spareExtractors.Get().(*vector.Extractor)
	defer spareExtractors.Put(extractor)
	page.Append(w, extractor.Extract(column, rows), catalog.LZ4)
}

// searchElsewhere enters in the contest what another node's replica holds for the unsettled keys.
func (f *Finder) searchElsewhere(ctx context.Context, replicas Replicas, tablet catalog.ID) error {
	if len(f.unsettled) == 0 {
		return nil
	}
	c, schema := &f.contest, f.finder.Schema
	var inquiry wire.Writer
	inquiry.Uint(uint64(c.shape.Table.ID))
	inquiry.Uint(uint64(tablet))
	inquiry.Count(len(f.finder.Key))
	for _, column := range f.finder.Key {
		appendRows(&inquiry, column, f.unsettled)
	}
	inquiry.Count(len(c.positions))
	for _, position := range c.positions {
		inquiry.Uint(uint64(schema.Columns[position].ID))
	}
	answer, err := replicas.Ask(ctx, tablet, inquiry)
	if err != nil {
		return err
	}
	r := wire.NewReader(answer)
	if crowded := r.Bool(); crowded {
		return errCrowded
	}
	owners, columns := make([]uint32, r.Count(len(f.unsettled))), make(Rows, len(schema.Columns))
	if len(owners) == 0 {
		return r.Err()
	}
	for i := range owners {
		owners[i] = f.unsettled[r.Count(len(f.unsettled)-1)]
	}
	for _, position := range c.positions {
		if column := &schema.Columns[position]; r.Bool() {
			columns[position] = page.Read(r)
		} else { // it has been dropped
			columns[position] = vector.Const(column.Type.Class(), column.Absent(), len(owners))
		}
	}
	if r.Err() == nil {
		c.enter(columns, vector.Sequence(nil, 0, len(owners)), owners)
	}
	return r.Err()
}

// Answer returns, for the keys of an inquiry, the rows and tombstones that one of this node's tablets holds.
func (snap *Snapshot) Answer(ctx context.Context, inquiry []byte) ([]byte, error) {
	r := wire.NewReader(inquiry)
	_, table := snap.Catalog.TableByID(catalog.ID(r.Uint()))
	t, err := snap.tablet(catalog.ID(r.Uint()))
	if err != nil {
		return nil, err
	} else if table == nil {
		return nil, catalog.ErrTableGone
	}
	key := make([]*vector.Vector, r.Count(len(table.Schema.Key)))
	for i := range key {
		key[i] = page.Read(r)
	}
	positions := make([]int, r.Items())
	for i := range positions {
		positions[i] = table.Schema.Position(catalog.ColumnID(r.Count(math.MaxInt32)))
	}
	if r.Err() != nil {
		return nil, r.Err()
	}

	spare := spareResolvers.Get().(*resolver)
	defer spareResolvers.Put(spare)
	f, rows := &spare.finder, vector.Sequence(nil, 0, key[0].Len)
	f.begin(snap.store.Shape(table), key, slices.DeleteFunc(slices.Clone(positions), func(position int) bool { return position < 0 }))
	f.room = snap.store.Tuning.foundBytes()
	err = f.search(ctx, t, int64(snap.version), nil, rows)
	var answer wire.Writer
	if answer.Bool(err != nil); errors.Is(err, errCrowded) {
		return answer, nil
	} else if err != nil {
		return nil, err
	}
	found := f.contest.decide(rows, len(rows))
	rows = found.Held.Rows(rows)
	if answer.Count(len(rows)); len(rows) == 0 {
		return answer, nil
	}
	for _, row := range rows {
		answer.Count(int(row))
	}
	for _, position := range positions {
		if answer.Bool(position >= 0); position >= 0 {
			appendRows(&answer, found.Columns[rowset.StoredPosition(table.Schema, position)], rows)
		}
	}
	return answer, nil
}
