package storage

import (
	"math"
	"slices"
	"time"

	"tidemark/internal/catalog"
)

const (
	// maxMergeInputs bounds the memory of a rewrite, which holds a block of each input.
	maxMergeInputs    = 16
	smallSegmentBytes = 16 << 20
)

// isSmall reports whether a segment of this size is rewritten by any merge that it takes part in.
func (s *Store) isSmall(rows int, bytes int64) bool {
	return rows < s.Tuning.SegmentRows/4 && bytes < smallSegmentBytes
}

// wasteful reports whether so many rows are deleted that scanning past them costs more than
// rewriting the rest.
func (p *part) wasteful() bool { return 2*p.deadRows > p.Rows }

// chooseMerge returns the neighbouring eligible rowsets that are most worth merging, or none.
//
// A merge must multiply the size of its largest input, so that each row is rewritten a logarithmic
// number of times and a tablet has a logarithmic number of rowsets. Tables that merge on read pay
// for every rowset in every query, and so merge sooner. Of the merges allowed, the one that writes
// the fewest rows for each rowset removed comes first.
func chooseMerge(schema *catalog.Schema, rowsets []*rowset, eligible func(*rowset) bool) []*rowset {
	fewest, growth := 4, 3.0
	if schema.MergesOnRead() {
		fewest, growth = 2, 1.5
	}
	if len(rowsets) < fewest {
		return nil
	}
	sizes := make([]float64, len(rowsets))
	for i, rs := range rowsets {
		if sizes[i] = -1; eligible(rs) {
			sizes[i] = float64(rs.liveRows())
		}
	}
	var best []*rowset
	bestCost := math.Inf(1)
	for from := range rowsets {
		var total, largest float64
		for n := 1; n <= maxMergeInputs && from+n <= len(sizes) && sizes[from+n-1] >= 0; n++ {
			total, largest = total+sizes[from+n-1], max(largest, sizes[from+n-1])
			if cost := total / float64(n-1); n >= fewest && total >= growth*largest && cost < bestCost {
				best, bestCost = rowsets[from:from+n], cost
			}
		}
	}
	return best
}

// choosePurge returns an eligible rowset that has a wasteful segment, or none.
func choosePurge(rowsets []*rowset, eligible func(*rowset) bool) []*rowset {
	for i, rs := range rowsets {
		if eligible(rs) && slices.ContainsFunc(rs.parts, (*part).wasteful) {
			return rowsets[i : i+1]
		}
	}
	return nil
}

// expiredThrough returns the version up to which a rewrite may drop tombstones, or 0. Under
// merge-on-read a tombstone also hides the older rows, so it must be rewritten with all of them.
func (s *Store) expiredThrough(schema *catalog.Schema, includesOldest bool) uint64 {
	switch {
	case schema.Model != catalog.Unique || !schema.MergeOnWrite && !includesOldest:
		return 0
	case len(schema.Sequence) == 0:
		return math.MaxUint64
	case schema.TombstoneRetention > 0:
		return s.VersionAt(time.Now().Add(-schema.TombstoneRetention))
	default:
		return 0
	}
}

// cheapest returns the n neighbours that have the fewest rows.
func cheapest(rowsets []*rowset, n int) []*rowset {
	best, bestRows, rows := 0, math.MaxInt, 0
	for i, rs := range rowsets {
		if rows += rs.liveRows(); i >= n {
			rows -= rowsets[i-n].liveRows()
		}
		if i >= n-1 && rows < bestRows {
			best, bestRows = i+1-n, rows
		}
	}
	return rowsets[best : best+n]
}
