package storage

import (
	"math"
	"slices"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/rowset"
)

const (
	// maxMergeInputs bounds the memory of a rewrite, which holds a block of each input.
	maxMergeInputs = 16
	// urgentRowsets is the number of rowsets from which a tablet merges whatever it can, at full speed.
	urgentRowsets     = 32
	smallSegmentBytes = 16 << 20
)

// isSmall reports whether a segment is rewritten by any merge that it takes part in.
func (s *Store) isSmall(p *rowset.Part) bool {
	return p.Provisional || p.Rows < s.Tuning.SegmentRows/8 && p.Size < smallSegmentBytes
}

// isProvisional reports whether a rowset of this size will soon be merged again, if commits go on.
func (s *Store) isProvisional(rows int, bytes int64) bool {
	return rows < s.Tuning.SegmentRows/2 && bytes < 2*smallSegmentBytes
}

// appetite says how readily rowsets are rewritten.
type appetite struct {
	// A merge takes at least fewest rowsets, and gives at least growth times the largest of them.
	// So each row is rewritten a logarithmic number of times, and the rowsets are as few.
	fewest int
	growth float64
	// dead is the share of deleted rows at which a segment is rewritten for their sake alone.
	dead float64
	// settles has provisional segments rewritten for good.
	settles bool
}

var (
	// sparing is for a store in use. Rewriting a row costs as much as scanning past it 200 times.
	sparing = appetite{fewest: 12, growth: 10, dead: 0.67}
	// ready is for resident rowsets, which are cheap to merge and many.
	ready = appetite{fewest: 4, growth: 3, dead: 0.6}
	// eager is for a crowded tablet, and for one that merges on read, whose every query pays for
	// each rowset.
	eager = appetite{fewest: 2, growth: 1.5, dead: 0.6}
	// tidy is for a tablet that has gone quiet.
	tidy = appetite{fewest: 2, growth: 1.5, dead: 0.25, settles: true}
	// tidyOnRead is tidy for a tablet that merges on read, where an unmerged row costs every scan
	// about as much as rewriting it twice.
	tidyOnRead = appetite{fewest: 2, growth: 1.02, dead: 0.25, settles: true}
	// thorough is for ADMIN COMPACT TABLE.
	thorough = appetite{dead: 0, settles: true}
)

func (a appetite) wasteful(p *rowset.Part) bool {
	return float64(p.DeadRows) > a.dead*float64(p.Rows) || a.settles && p.Provisional
}

// chooseMerge returns the neighbouring eligible rowsets whose merge writes the fewest rows for each
// rowset that it removes, or none.
func (a appetite) chooseMerge(rowsets []*rowset.Rowset, eligible func(*rowset.Rowset) bool) []*rowset.Rowset {
	if len(rowsets) < a.fewest {
		return nil
	}
	sizes := make([]float64, len(rowsets))
	for i, rs := range rowsets {
		if sizes[i] = -1; eligible(rs) {
			sizes[i] = float64(rs.LiveRows())
		}
	}
	var best []*rowset.Rowset
	bestCost := math.Inf(1)
	for from := range rowsets {
		var total, largest float64
		for n := 1; n <= maxMergeInputs && from+n <= len(sizes) && sizes[from+n-1] >= 0; n++ {
			total, largest = total+sizes[from+n-1], max(largest, sizes[from+n-1])
			if cost := total / float64(n-1); n >= a.fewest && total >= a.growth*largest && cost < bestCost {
				best, bestCost = rowsets[from:from+n], cost
			}
		}
	}
	return best
}

// choosePurge returns an eligible rowset that has a wasteful segment, or none.
func (a appetite) choosePurge(rowsets []*rowset.Rowset, eligible func(*rowset.Rowset) bool) []*rowset.Rowset {
	for i, rs := range rowsets {
		if eligible(rs) && slices.ContainsFunc(rs.Parts, a.wasteful) {
			return rowsets[i : i+1]
		}
	}
	return nil
}

// expiredThrough returns the version up to which a rewrite of inputs may drop tombstones, or 0.
//
// Under merge-on-read a tombstone also hides rows in other rowsets: the older ones, and with a
// sequence the losers in newer ones. It can go only together with all that it hides.
func (s *Store) expiredThrough(schema *catalog.Schema, inputs, rowsets []*rowset.Rowset, appetite appetite) uint64 {
	switch onRead := schema.MergesOnRead(); {
	case schema.Model != catalog.Unique || onRead && inputs[0] != rowsets[0]:
		return 0
	case len(schema.Sequence) == 0:
		return math.MaxUint64
	case schema.TombstoneRetention == 0 || onRead && (len(inputs) < len(rowsets) || !appetite.settles):
		return 0
	default:
		return s.VersionAt(time.Now().Add(-schema.TombstoneRetention))
	}
}

// cheapest returns the n neighbours that have the fewest rows.
func cheapest(rowsets []*rowset.Rowset, n int) []*rowset.Rowset {
	best, bestRows, rows := 0, math.MaxInt, 0
	for i, rs := range rowsets {
		if rows += rs.LiveRows(); i >= n {
			rows -= rowsets[i-n].LiveRows()
		}
		if i >= n-1 && rows < bestRows {
			best, bestRows = i+1-n, rows
		}
	}
	return rowsets[best : best+n]
}
