package storage

import (
	"tidemark/internal/catalog"
	"tidemark/internal/storage/rowset"
	"tidemark/internal/storage/segment"
	"tidemark/internal/storage/shred"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// A path has no sketch, so some rows of a few blocks stand for it.
const sampledBlocks, sampledRows = 4, 1024

// unsampledValues is the guess for a path of which this node has no rows.
const unsampledValues = 200

// PathStats is ColumnStats for a path. It samples the tablets of this node alone, and knows no range.
func (snap *Snapshot) PathStats(table *catalog.Table, path *shred.Path) catalog.ColumnStats {
	s, column := snap.store, table.Schema.Columns[path.Column].ID
	return s.statsOf(table, statsKey{table: keyOf(table), column: column, path: path.Key()}, func() (catalog.ColumnStats, int64) {
		rows := s.tallyOf(table).rows
		stats := catalog.ColumnStats{Distinct: float64(max(rows, 1)), HasNull: true}
		stats.Range = catalog.Range{Low: types.NullValue(), High: types.NullValue()}
		if !shred.Splits(path.Type()) {
			parts, release := holdParts(s.sourcesOf(table, catalog.TabletsOf(table.Partitions)))
			defer release()
			sample := pathSample{column: column, reader: segment.NewPathReader(path), counts: map[types.Value]int{}}
			sample.take(parts)
			stats.Distinct = sample.distinctIn(rows)
		}
		return stats, rows
	})
}

type pathSample struct {
	column catalog.ColumnID
	reader *segment.PathReader
	view   vector.Vector

	rows   int
	counts map[types.Value]int
}

// take reads blocks that are spread evenly over the rows of some segments.
func (s *pathSample) take(parts []*rowset.Part) {
	total := 0
	for _, p := range parts {
		total += p.Rows
	}
	before, next := 0, 0
	for _, p := range parts {
		for latest := -1; next < sampledBlocks; next++ {
			row := total*next/sampledBlocks - before
			if row >= p.Rows || p.Open() != nil {
				break
			}
			if block := max(row, 0) * p.Blocks() / p.Rows; block != latest {
				s.add(p, block)
				latest = block
			}
		}
		before += p.Rows
	}
}

// add leaves out a block that it cannot read. The scan that follows reports the error.
func (s *pathSample) add(p *rowset.Part, block int) {
	number := p.Column(s.column)
	if number < 0 || s.reader.Seek(p.Segment, number, block) != nil {
		return
	}
	values, err := s.reader.Values(0, min(p.BlockRows(block), sampledRows), &s.view)
	if err != nil {
		return
	}
	s.rows += values.Len
	for row := range values.Len {
		if !values.IsNull(row) {
			s.counts[values.Value(row)]++
		}
	}
}

// distinctIn scales the sample up by Haas and Stokes's estimator: the more values it has just once, the more it has missed.
func (s *pathSample) distinctIn(rows int64) float64 {
	if s.rows == 0 {
		return float64(min(max(rows, 1), unsampledValues))
	}
	var seen, once float64
	for _, count := range s.counts {
		if seen += float64(count); count == 1 {
			once++
		}
	}
	if seen == 0 {
		return 1
	}
	share := float64(s.rows) / float64(max(rows, int64(s.rows)))
	return seen * float64(len(s.counts)) / (seen - once + once*share)
}
