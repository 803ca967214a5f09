package storage

import (
	"context"
	"slices"
	"sync/atomic"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/segment"
	"tidemark/internal/storage/shred"
	"tidemark/internal/vector"
)

// ScanRequest says what a scan reads.
type ScanRequest struct {
	// Columns lists positions in the schema. Here and in Constraints, those after its last stand for Paths.
	Columns []int
	Paths   []*shred.Path
	// Constraints only let the scan skip rows. The caller still filters those that it gets.
	Constraints []catalog.Constraint
	// Alternatives, if any, skip the tablets in which no row can meet all constraints of one of them.
	Alternatives [][]catalog.Constraint
	// Partitions is nil for all formal ones.
	Partitions []*catalog.Partition
	// Portion leaves some tablets to other nodes.
	Portion Portion
	// Tombstones includes the rows that stand for deleted keys.
	Tombstones bool
	// AcrossPartitions also merges the rows of different partitions that agree in the table's MergeKey.
	AcrossPartitions bool
	// Indexes, like Constraints, only let the scan skip rows.
	Indexes IndexUse
}

// Portion lists in ascending order the only tablets that a reader may read. Nil stands for all.
type Portion []catalog.ID

// Has reports whether a tablet may be read.
func (p Portion) Has(id catalog.ID) bool {
	_, found := slices.BinarySearch(p, id)
	return found || p == nil
}

// Scan is a table's merged rows at a snapshot, cut into morsels that readers take in turn.
type Scan struct {
	ScanRequest
	selector selector
	schema   *catalog.Schema
	indexes  *indexSearches
	// pathConstraints have been taken out of the request.
	pathConstraints []catalog.Constraint
	// spans are read as they are stored, and merges have to be merged first.
	spans  []span
	merges []mergeMorsel
	// clusters may take the place of spans. No two ranges of spans that end at apartAt share a value of
	// the first key column.
	clusters      []cluster
	apartAt       []int
	clusterBlocks int
	// ranked is set by Prefer.
	ranked  bool
	workers int
	next    atomic.Int64
}

// Scan waits for the tablets that the request cannot rule out, and plans the reading of them.
func (snap *Snapshot) Scan(ctx context.Context, table *catalog.Table, request ScanRequest) (*Scan, error) {
	snap = snap.Serving(table)
	scan := &Scan{ScanRequest: request, schema: table.Schema, clusterBlocks: snap.store.Tuning.ClusterBlocks}
	scan.workers = max(snap.store.Workers, 1)
	scan.setPathConstraintsAside()
	request = scan.ScanRequest
	sel := selector{schema: table.Schema, keys: keyPrefix(table.Schema, request.Constraints), constraints: request.Constraints}
	scan.selector, scan.indexes = sel, snap.store.newIndexSearches(request.Indexes)
	if request.AcrossPartitions {
		if planned, err := scan.addAcross(ctx, snap, table); planned || err != nil {
			scan.spans = scan.indexes.narrow(scan.spans, 0)
			return scan, err
		}
	}
	for _, id := range table.TabletsFor(request.Partitions, request.Constraints, request.Alternatives...) {
		if !request.Portion.Has(id) {
			continue
		}
		st, err := snap.rowsIn(ctx, table, id)
		if err != nil {
			return nil, err
		}
		if err := scan.addRowsets(st.rowsets); err != nil {
			return nil, err
		}
		if !keepsApart(table, request.Partitions) {
			scan.apartAt = scan.apartAt[:0]
		}
		scan.apartAt = append(scan.apartAt, len(scan.spans))
	}
	return scan, nil
}

// addRowsets plans the reading of one tablet.
func (scan *Scan) addRowsets(rowsets []*rowset) error {
	if scan.schema.MergesOnRead() && (len(rowsets) > 1 || len(rowsets) == 1 && rowsets[0].repeatsKeys) {
		scan.indexes.listAll(rowsets)
		return scan.addMerges(scan.selector, rowsets)
	}
	return scan.addSpans(scan.selector, rowsets)
}

// keyPrefix returns the range of the leading key columns that the constraints fix to one value each.
func keyPrefix(schema *catalog.Schema, constraints []catalog.Constraint) keyRange {
	var prefix segment.Key
	for _, position := range schema.Key {
		points, ok := catalog.PointsOn(constraints, position)
		if !ok || len(points) != 1 {
			break
		}
		prefix.Columns = append(prefix.Columns, vector.Const(schema.Columns[position].Type.Class(), points[0], 1))
	}
	return keyRange{low: prefix, high: prefix}
}

func (scan *Scan) addSpans(sel selector, rowsets []*rowset) (err error) {
	sel.lazy = true
	for _, rs := range rowsets {
		from := len(scan.spans)
		if scan.spans, err = sel.appendSpans(scan.spans, rs); err != nil {
			return err
		}
		scan.spans = scan.indexes.narrow(scan.spans, from)
	}
	return nil
}

// Morsels returns how many pieces of work the scan has.
func (scan *Scan) Morsels() int { return len(scan.merges) + len(scan.spans) + len(scan.clusters) }

// take returns the next morsels, from..to. While many spans are left for each worker it takes several, so
// that readers seldom meet here and each stays among neighbouring blocks, which it prefetches.
func (scan *Scan) take(after int) (from, to int) {
	const most, leftForEach = 16, 8
	count := 1
	if after >= len(scan.merges) && scan.clusters == nil {
		count = min(1+(scan.Morsels()-after)/(leftForEach*max(scan.workers, 1)), most)
	}
	if scan.ranked { // the most promising blocks come first, and should be shared
		count = min(count, 1+after/leftForEach)
	}
	to = int(scan.next.Add(int64(count)))
	return to - count, min(to, scan.Morsels())
}
