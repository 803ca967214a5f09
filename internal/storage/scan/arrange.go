package scan

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/rowset"
	"tidemark/internal/storage/segment"
)

// cluster is a morsel that has all of a scan's rows in a range of the first key column.
type cluster struct {
	keys rowset.KeyRange
	// spans may reach beyond the range.
	spans []rowset.Span
}

// Cluster makes each morsel have all rows with some values of the first key column, and reports whether
// it has. It declines where that would leave some workers idle. It comes before the first reader.
func (scan *Scan) Cluster(workers int) bool {
	if len(scan.merges) > 0 || len(scan.apartAt) == 0 || len(scan.schema.Key) == 0 || len(scan.spans) < 2*scan.clusterBlocks {
		return false
	}
	var clusters []cluster
	from := 0
	for _, to := range scan.apartAt {
		clusters, from = scan.appendClusters(clusters, scan.spans[from:to]), to
	}
	const slack = 4
	largest := slices.MaxFunc(clusters, func(a, b cluster) int { return len(a.spans) - len(b.spans) })
	if len(largest.spans) > max(slack*scan.clusterBlocks, len(scan.spans)/(slack*workers)) {
		return false
	}
	scan.clusters, scan.spans = clusters, nil
	return true
}

// keepsApart reports whether no two tablets of the chosen partitions share a value of the first key column.
func keepsApart(table *catalog.Table, chosen []*catalog.Partition) bool {
	lead := table.Schema.Key[:min(1, len(table.Schema.Key))]
	return len(lead) > 0 && slices.Equal(table.HashBy, lead) && (len(table.Among(chosen)) == 1 || slices.Equal(table.PartitionBy, lead))
}

func leadOf(key segment.Key) segment.Key { return segment.Key{Columns: key.Columns[:1], Row: key.Row} }

// appendClusters divides spans, which come as sorted runs, at some of their first keys.
func (scan *Scan) appendClusters(clusters []cluster, spans []rowset.Span) []cluster {
	starts, runs := make([]segment.Key, len(spans)), 1
	for i, sp := range spans {
		if starts[i] = leadOf(sp.Part.FirstKey(sp.Block)); i > 0 && starts[i].Compare(starts[i-1]) < 0 {
			runs++
		}
	}
	sorted := starts
	if runs > 1 {
		sorted = slices.SortedFunc(slices.Values(starts), segment.Key.Compare)
	}
	// A cut may split a block of every run, and most blocks should stay whole.
	step := max(scan.clusterBlocks, 2*runs)
	var cuts []segment.Key
	for i := step; i < len(sorted); i += step {
		if sorted[i].Compare(sorted[i-step]) > 0 {
			cuts = append(cuts, sorted[i])
		}
	}
	added := make([]cluster, len(cuts)+1)
	for i, cut := range cuts {
		added[i].keys.High, added[i].keys.ExcludeHigh, added[i+1].keys.Low = cut, true, cut
	}
	for i, sp := range spans {
		at, last := sort.Search(len(cuts), func(c int) bool { return cuts[c].Compare(starts[i]) > 0 }), sp.Part.LastKey(sp.Block)
		for added[at].spans = append(added[at].spans, sp); at < len(cuts) && cuts[at].Compare(last) <= 0; at++ {
			added[at+1].spans = append(added[at+1].spans, sp)
		}
	}
	return append(clusters, added...)
}

// advanceCluster moves the block to the next rows of the reader's cluster, if it has any.
func (r *Reader) advanceCluster() (more bool, err error) {
	sel := rowset.Selector{Schema: r.scan.schema, Keys: r.cluster.keys}
	for len(r.cluster.spans) > 0 {
		whole := r.cluster.spans[0]
		r.cluster.spans = r.cluster.spans[1:]
		if whole.Unchecked && !r.scan.selector.Admits(whole.Part, whole.Block) {
			continue
		}
		sp, err := sel.Trim(whole.Part, whole.Block)
		if err != nil {
			return false, err
		}
		if sp.From, sp.To = max(sp.From, whole.From), min(sp.To, whole.To); sp.From < sp.To {
			r.block.Span = sp
			return true, nil
		}
	}
	return false, nil
}

// Prefer makes the scan start with the blocks that hold the least values of an integral column of the
// request, or the greatest. It comes before the first reader.
func (scan *Scan) Prefer(column int, greatest bool) {
	type ranked struct {
		rowset.Span
		rank int64
	}
	scan.ranked = true
	all, block := make([]ranked, len(scan.spans)), &scan.NewReader().block
	for i, sp := range scan.spans {
		all[i] = ranked{Span: sp, rank: math.MinInt64}
		block.Span = sp
		zone, known := block.Zone(column)
		switch low, high := int64(zone.Low.Int.Lo), int64(zone.High.Int.Lo); {
		case !known:
		case greatest:
			all[i].rank = ^high
		default:
			all[i].rank = low
		}
	}
	slices.SortFunc(all, func(a, b ranked) int { return cmp.Compare(a.rank, b.rank) })
	for i := range all {
		scan.spans[i] = all[i].Span
	}
}
