package scan

import (
	"slices"
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/rowset"
	"tidemark/internal/storage/segment"
)

// A scan across partitions merges the rows that agree in the table's MergeKey, as if each partition
// were written after those whose names sort before its own. Such rows are in the same bucket of each
// partition, and sorted there by that key, so they stream like the rowsets of one tablet.

// addAcross plans such a scan. It reports false if there is only one partition to read.
func (scan *Scan) addAcross(table *catalog.Table, rowsetsOf Tablets) (planned bool, err error) {
	constraints := table.OnMergeKey(scan.Constraints)
	partitions := table.PartitionsFor(scan.Partitions, constraints)
	if len(partitions) < 2 {
		return false, nil
	}
	slices.SortFunc(partitions, func(a, b *catalog.Partition) int { return strings.Compare(a.Name, b.Name) })
	schema := narrowedToMergeKey(table)
	sel := rowset.Selector{Schema: schema, Keys: keyPrefix(schema, constraints), Constraints: constraints}
	for _, bucket := range table.BucketsFor(constraints) {
		// A portion has a bucket in all partitions or in none.
		if !slices.ContainsFunc(partitions, func(p *catalog.Partition) bool { return scan.Portion.Has(p.Tablets[bucket]) }) {
			continue
		}
		var runs []run
		for rank, partition := range partitions {
			rowsets, err := rowsetsOf(partition.Tablets[bucket])
			if err != nil {
				return false, err
			}
			scan.indexes.listAll(rowsets)
			for _, rs := range rowsets {
				runs = append(runs, run{Rowset: rs, partition: rank})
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
	*rowset.Rowset
	partition int
}

// extent is a span, and the bounds of its block's keys.
type extent struct {
	rowset.Span
	run         int
	first, last segment.Key
}

// addRuns merges only where keys may meet. The other spans are read as they are stored.
func (scan *Scan) addRuns(sel rowset.Selector, runs []run) (err error) {
	var extents []extent
	var spans []rowset.Span
	for i, r := range runs {
		if spans, err = sel.AppendSpans(spans[:0], r.Rowset); err != nil {
			return err
		}
		for _, sp := range spans {
			e := extent{Span: sp, run: i, first: sp.Part.FirstKey(sp.Block), last: sp.Part.LastKey(sp.Block)}
			e.first.Columns, e.last.Columns = e.first.Columns[:len(sel.Schema.Key)], e.last.Columns[:len(sel.Schema.Key)]
			extents = append(extents, e)
		}
	}
	slices.SortFunc(extents, func(a, b extent) int { return a.first.Compare(b.first) })
	for len(extents) > 0 {
		n, last, mixed := 1, extents[0].last, runs[extents[0].run].RepeatsKeys
		for ; n < len(extents) && extents[n].first.Compare(last) <= 0; n++ {
			if extents[n].last.Compare(last) > 0 {
				last = extents[n].last
			}
			mixed = mixed || sel.Schema.MergesOnRead() || runs[extents[n].run].partition != runs[extents[0].run].partition
		}
		if mixed {
			scan.addChain(sel, runs, extents[:n], last)
		} else {
			for _, e := range extents[:n] {
				e.Unchecked = true // these rows are final, so any constraint may skip them
				scan.spans = append(scan.spans, e.Span)
			}
		}
		extents = extents[n:]
	}
	return nil
}

// addChain cuts extents, whose keys overlap in a chain up to last, into morsels.
func (scan *Scan) addChain(sel rowset.Selector, runs []run, extents []extent, last segment.Key) {
	involved := make([]int, len(extents))
	for i, e := range extents {
		involved[i] = e.run
	}
	slices.Sort(involved)
	morsel := rowset.MergeMorsel{Selector: sel}
	for _, i := range slices.Compact(involved) {
		morsel.Rowsets, morsel.Partitions = append(morsel.Rowsets, runs[i].Rowset), append(morsel.Partitions, runs[i].partition)
	}
	if sel.Keys.Low.Compare(extents[0].first) <= 0 {
		morsel.Keys.Low = extents[0].first
	}
	if !sel.Keys.Beyond(last) {
		morsel.Keys.High = last
	}
	// Each morsel starts by searching every run, so more runs make longer morsels.
	most, start := mergeMorselBlocks+len(morsel.Rowsets), 0
	for i := range extents {
		if cut := extents[i].first; (i-start >= most || takesOver(extents, i)) && morsel.Keys.Low.Compare(cut) <= 0 {
			start = i
			before := morsel
			before.Keys.High, before.Keys.ExcludeHigh, morsel.Keys.Low = cut, true, cut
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
