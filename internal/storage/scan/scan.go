// Package scan reads the merged rows of rowsets by several workers, skipping what keys, zone maps and indexes rule out.
package scan

import (
	"log/slog"
	"slices"
	"sync/atomic"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/rowset"
	"tidemark/internal/storage/segment"
	"tidemark/internal/storage/shred"
	"tidemark/internal/vector"
)

// Request says what a scan reads.
type Request struct {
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
	Request
	selector rowset.Selector
	schema   *catalog.Schema
	indexes  *indexSearches
	// pathConstraints have been taken out of the request.
	pathConstraints []catalog.Constraint
	// spans are read as they are stored, and merges have to be merged first.
	spans  []rowset.Span
	merges []rowset.MergeMorsel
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

// Settings is what all scans of a store have in common.
type Settings struct {
	Workers int
	Logger  *slog.Logger
	// ClusterBlocks and ThoroughIndexes are as in the store's tuning.
	ClusterBlocks   int
	ThoroughIndexes bool
}

// Tablets returns the rowsets of a tablet, whose files it keeps in existence while the scan lasts.
type Tablets func(tablet catalog.ID) ([]*rowset.Rowset, error)

// Table plans the reading of the tablets that the request cannot rule out.
func Table(table *catalog.Table, request Request, settings Settings, rowsetsOf Tablets) (*Scan, error) {
	scan := &Scan{Request: request, schema: table.Schema, clusterBlocks: settings.ClusterBlocks, workers: max(settings.Workers, 1)}
	scan.setPathConstraintsAside()
	request = scan.Request
	sel := rowset.Selector{Schema: table.Schema, Keys: keyPrefix(table.Schema, request.Constraints), Constraints: request.Constraints}
	scan.selector, scan.indexes = sel, newIndexSearches(request.Indexes, settings)
	if request.AcrossPartitions {
		if planned, err := scan.addAcross(table, rowsetsOf); planned || err != nil {
			scan.spans = scan.indexes.narrow(scan.spans, 0)
			return scan, err
		}
	}
	for _, id := range table.TabletsFor(request.Partitions, request.Constraints, request.Alternatives...) {
		if !request.Portion.Has(id) {
			continue
		}
		rowsets, err := rowsetsOf(id)
		if err != nil {
			return nil, err
		}
		if err := scan.addRowsets(rowsets); err != nil {
			return nil, err
		}
		if !keepsApart(table, request.Partitions) {
			scan.apartAt = scan.apartAt[:0]
		}
		scan.apartAt = append(scan.apartAt, len(scan.spans))
	}
	return scan, nil
}

// Rowsets plans for one reader to read some columns of all that a tablet's rowsets show.
func Rowsets(schema *catalog.Schema, columns []int, rowsets []*rowset.Rowset) (*Scan, error) {
	scan := &Scan{Request: Request{Columns: columns}, schema: schema, workers: 1, selector: rowset.Selector{Schema: schema}}
	return scan, scan.addRowsets(rowsets)
}

// addRowsets plans the reading of one tablet.
func (scan *Scan) addRowsets(rowsets []*rowset.Rowset) error {
	if scan.schema.MergesOnRead() && (len(rowsets) > 1 || len(rowsets) == 1 && rowsets[0].RepeatsKeys) {
		scan.indexes.listAll(rowsets)
		return scan.addMerges(scan.selector, rowsets)
	}
	return scan.addSpans(scan.selector, rowsets)
}

// keyPrefix returns the range of the leading key columns that the constraints fix to one value each.
func keyPrefix(schema *catalog.Schema, constraints []catalog.Constraint) rowset.KeyRange {
	var prefix segment.Key
	for _, position := range schema.Key {
		points, ok := catalog.PointsOn(constraints, position)
		if !ok || len(points) != 1 {
			break
		}
		prefix.Columns = append(prefix.Columns, vector.Const(schema.Columns[position].Type.Class(), points[0], 1))
	}
	return rowset.KeyRange{Low: prefix, High: prefix}
}

func (scan *Scan) addSpans(sel rowset.Selector, rowsets []*rowset.Rowset) (err error) {
	sel.Lazy = true
	for _, rs := range rowsets {
		from := len(scan.spans)
		if scan.spans, err = sel.AppendSpans(scan.spans, rs); err != nil {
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

// mergeMorselBlocks is the most blocks of one rowset that begin in a mergeMorsel.
const mergeMorselBlocks = 8

func (scan *Scan) addMerges(sel rowset.Selector, rowsets []*rowset.Rowset) error {
	// A value that is not merged yet says nothing of the merged one, so only keys may prune.
	sel.Constraints = slices.DeleteFunc(slices.Clone(sel.Constraints), func(c catalog.Constraint) bool {
		return !slices.Contains(sel.Schema.Key, c.Column)
	})
	var cuts []segment.Key
	var spans []rowset.Span
	for _, rs := range rowsets {
		var err error
		if spans, err = sel.AppendSpans(spans[:0], rs); err != nil {
			return err
		}
		for i := mergeMorselBlocks; i < len(spans); i += mergeMorselBlocks {
			cuts = append(cuts, spans[i].Part.FirstKey(spans[i].Block))
		}
	}
	slices.SortFunc(cuts, segment.Key.Compare)
	for _, cut := range cuts {
		before := sel
		before.Keys.High, before.Keys.ExcludeHigh, sel.Keys.Low = cut, true, cut
		scan.merges = append(scan.merges, rowset.MergeMorsel{Selector: before, Rowsets: rowsets})
	}
	scan.merges = append(scan.merges, rowset.MergeMorsel{Selector: sel, Rowsets: rowsets})
	return nil
}
