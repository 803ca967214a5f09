package storage

import (
	"context"
	"slices"
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/merge"
	"tidemark/internal/storage/segment"
	"tidemark/internal/vector"
)

// A scan across partitions merges the rows that agree in the table's MergeKey, as if each partition
// were written after those whose names sort before its own. Such rows are in the same bucket of each
// partition, and sorted there by that key, so they stream like the rowsets of one tablet.

// addAcross plans such a scan. It reports false if there is only one partition to read.
func (scan *Scan) addAcross(ctx context.Context, snap *Snapshot, table *catalog.Table) (planned bool, err error) {
	constraints := table.OnMergeKey(scan.Constraints)
	partitions := table.PartitionsFor(scan.Partitions, constraints)
	if len(partitions) < 2 {
		return false, nil
	}
	slices.SortFunc(partitions, func(a, b *catalog.Partition) int { return strings.Compare(a.Name, b.Name) })
	schema := narrowedToMergeKey(table)
	sel := selector{schema: schema, keys: keyPrefix(schema, constraints), constraints: constraints}
	for _, bucket := range table.BucketsFor(constraints) {
		// A portion has a bucket in all partitions or in none.
		if !slices.ContainsFunc(partitions, func(p *catalog.Partition) bool { return scan.Portion.Has(p.Tablets[bucket]) }) {
			continue
		}
		var runs []run
		for rank, partition := range partitions {
			st, err := snap.stateOf(ctx, partition.Tablets[bucket])
			if err != nil {
				return false, err
			}
			scan.indexes.listAll(st.rowsets)
			for _, rs := range st.rowsets {
				runs = append(runs, run{rowset: rs, partition: rank})
			}
		}
		if err := scan.addRuns(sel, runs); err != nil {
			return false, err
		}
	}
	return true, nil
}

// narrowedToMergeKey returns the schema under which the rest of the key are value columns.
func narrowedToMergeKey(table *catalog.Table) *catalog.Schema {
	schema := *table.Schema
	schema.Key, schema.Columns = schema.Key[:table.MergeKey], slices.Clone(schema.Columns)
	if schema.Model == catalog.Aggregate {
		for _, position := range table.Schema.Key[table.MergeKey:] {
			schema.Columns[position].Merge = catalog.MergeFirst
		}
	}
	return &schema
}

// run is a rowset, and the rank of its partition among those that are merged.
type run struct {
	*rowset
	partition int
}

// extent is a span, and the bounds of its block's keys.
type extent struct {
	span
	run         int
	first, last segment.Key
}

// addRuns merges only where keys may meet. The other spans are read as they are stored.
func (scan *Scan) addRuns(sel selector, runs []run) (err error) {
	var extents []extent
	var spans []span
	for i, r := range runs {
		if spans, err = sel.appendSpans(spans[:0], r.rowset); err != nil {
			return err
		}
		for _, sp := range spans {
			e := extent{span: sp, run: i, first: sp.part.FirstKey(sp.block), last: sp.part.LastKey(sp.block)}
			e.first.Columns, e.last.Columns = e.first.Columns[:len(sel.schema.Key)], e.last.Columns[:len(sel.schema.Key)]
			extents = append(extents, e)
		}
	}
	slices.SortFunc(extents, func(a, b extent) int { return a.first.Compare(b.first) })
	for len(extents) > 0 {
		n, last, mixed := 1, extents[0].last, runs[extents[0].run].repeatsKeys
		for ; n < len(extents) && extents[n].first.Compare(last) <= 0; n++ {
			if extents[n].last.Compare(last) > 0 {
				last = extents[n].last
			}
			mixed = mixed || sel.schema.MergesOnRead() || runs[extents[n].run].partition != runs[extents[0].run].partition
		}
		if mixed {
			scan.addChain(sel, runs, extents[:n], last)
		} else {
			for _, e := range extents[:n] {
				e.unchecked = true // these rows are final, so any constraint may skip them
				scan.spans = append(scan.spans, e.span)
			}
		}
		extents = extents[n:]
	}
	return nil
}

// addChain cuts extents, whose keys overlap in a chain up to last, into morsels.
func (scan *Scan) addChain(sel selector, runs []run, extents []extent, last segment.Key) {
	involved := make([]int, len(extents))
	for i, e := range extents {
		involved[i] = e.run
	}
	slices.Sort(involved)
	morsel := mergeMorsel{selector: sel}
	for _, i := range slices.Compact(involved) {
		morsel.rowsets, morsel.partitions = append(morsel.rowsets, runs[i].rowset), append(morsel.partitions, runs[i].partition)
	}
	if sel.keys.low.Compare(extents[0].first) <= 0 {
		morsel.keys.low = extents[0].first
	}
	if !sel.keys.beyond(last) {
		morsel.keys.high = last
	}
	// Each morsel starts by searching every run, so more runs make longer morsels.
	most, start := mergeMorselBlocks+len(morsel.rowsets), 0
	for i := range extents {
		if cut := extents[i].first; (i-start >= most || takesOver(extents, i)) && morsel.keys.low.Compare(cut) <= 0 {
			start = i
			before := morsel
			before.keys.high, before.keys.excludeHigh, morsel.keys.low = cut, true, cut
			scan.merges = append(scan.merges, before)
		}
	}
	scan.merges = append(scan.merges, morsel)
}

// takesOver reports whether a series of one run's extents ends before i, and one of another's begins there.
// A cut between them leaves each side to one run, most of whose rows then need no merging.
func takesOver(extents []extent, i int) bool {
	if i < 2 || i+1 >= len(extents) {
		return false
	}
	before, after := extents[i-1].run, extents[i].run
	return before != after && extents[i-2].run == before && extents[i+1].run == after
}

// partitionViews turns the pieces of a step into the rows that each partition shows by itself.
type partitionViews struct {
	schema *catalog.Schema
	merged []*mergedSource
	used   int
	shown  []merge.Piece
	hidden vector.Mask
}

// newPartitionViews returns nil if the stored rows can meet as they are: those of a table that has
// resolved its keys on write, and keeps its tombstones to compete by their sequence.
func newPartitionViews(schema *catalog.Schema) *partitionViews {
	if schema.MergeOnWrite && len(schema.Sequence) > 0 {
		return nil
	}
	return &partitionViews{schema: schema}
}

// of takes pieces in the order of their partitions. Its result is valid until they change.
func (v *partitionViews) of(pieces []merge.Piece, repeatsKeys bool) ([]merge.Piece, error) {
	v.shown, v.used = v.shown[:0], 0
	for len(pieces) > 0 {
		piece, n := pieces[0], 1
		for v.schema.MergesOnRead() && n < len(pieces) && partitionOf(pieces[n]) == partitionOf(piece) {
			n++
		}
		var err error
		if n > 1 || repeatsKeys {
			piece, err = v.merge(pieces[:n])
		}
		if err == nil {
			piece, err = v.withoutHidden(piece)
		}
		if err != nil {
			return nil, err
		}
		if piece.Len > 0 {
			v.shown = append(v.shown, piece)
		}
		pieces = pieces[n:]
	}
	return v.shown, nil
}

func partitionOf(piece merge.Piece) int { return piece.Source.(*blockSource).partition }

func (v *partitionViews) merge(pieces []merge.Piece) (merge.Piece, error) {
	if v.used == len(v.merged) {
		v.merged = append(v.merged, &mergedSource{merger: merge.New(v.schema), columns: vector.NewVectors(len(v.schema.Columns))})
	}
	source := v.merged[v.used]
	v.used++
	source.ready = source.ready.Cleared(len(source.columns))
	err := source.merger.Merge(pieces)
	return merge.Piece{Source: source, Len: source.merger.Len()}, err
}

func (v *partitionViews) withoutHidden(piece merge.Piece) (_ merge.Piece, err error) {
	var some bool
	if v.hidden, some, err = hiddenRows(v.schema, piece.Source.Column, v.hidden); !some || err != nil {
		return piece, err
	}
	rows := slices.Clone(piece.Rows)
	if rows == nil {
		rows = vector.Sequence(nil, piece.From, piece.From+piece.Len)
	}
	piece.Rows = slices.DeleteFunc(rows, func(row uint32) bool { return v.hidden.Has(int(row)) })
	piece.Len = len(piece.Rows)
	return piece, nil
}

func (v *partitionViews) close() {
	for _, source := range v.merged {
		source.merger.Close()
	}
}

// mergedSource is the result of a merge, as the input of another.
type mergedSource struct {
	merger  *merge.Merger
	columns []*vector.Vector
	ready   vector.Mask
}

// Column implements merge.Source.
func (s *mergedSource) Column(position int) (*vector.Vector, error) {
	if !s.ready.Has(position) {
		merged, err := s.merger.Column(position)
		if err != nil {
			return nil, err
		}
		s.columns[position].Gather(merged.Vector, merged.Rows)
		s.ready.Set(position)
	}
	return s.columns[position], nil
}
