package storage

import (
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/rowset"
	"tidemark/internal/storage/segment"
	"tidemark/internal/storage/shred"
	"tidemark/internal/types"
	"tidemark/internal/types/sketch"
)

// staleShare is the part of a table that may be written before its statistics are gathered again.
const staleShare = 10

// tableKey tells a table from what stands for each of its views.
type tableKey struct {
	id      catalog.ID
	derived uint64
}

func keyOf(table *catalog.Table) tableKey { return tableKey{id: table.ID, derived: table.Derived} }

type statsKey struct {
	table  tableKey
	column catalog.ColumnID
	path   string
}

type gatheredStats struct {
	catalog.ColumnStats
	// They serve while the count of rows written to the table is in this range. A restart of another node lowers it.
	validFrom, validUntil int64
}

// caughtUp returns those of some tablets that still exist, with their loose rows applied.
func (s *Store) caughtUp(ids []catalog.ID) (tablets []*tablet) {
	for _, id := range ids {
		if t := s.tablets.get(id); t != nil {
			t.catchUp(t.ctx)
			tablets = append(tablets, t)
		}
	}
	return tablets
}

// tally counts the rows that a table holds, and those that were written to it since the start.
type tally struct {
	rows, written int64
	// version and at say when they were counted.
	version uint64
	at      time.Time
	// lasts is for how long they serve while commits go on.
	lasts time.Duration
}

// tallyOf counts a table that has many tablets, or some on other nodes, only now and then, and only after a commit.
func (s *Store) tallyOf(table *catalog.Table) tally {
	const manyTablets = 256
	s.mu.Lock()
	known, kept := s.tallies[keyOf(table)]
	next := tally{version: s.version, at: time.Now()}
	s.mu.Unlock()
	if kept && (known.version == next.version || next.at.Sub(known.at) < known.lasts) {
		return known
	}
	ids := catalog.TabletsOf(table.Partitions)
	if s.hasAll(table.Partitions) {
		for _, t := range s.sourcesOf(table, ids) {
			next.rows, next.written = next.rows+int64(rowsOf(t.head().Rowsets)), next.written+t.written.Load()
		}
	} else {
		for _, found := range s.askAround(Survey{Tablets: ids, Derived: table.Derived}) {
			next.rows, next.written = next.rows+found.Total.Rows, next.written+found.Written
		}
		next.lasts = remoteTallyAge
	}
	if len(ids) > manyTablets {
		next.lasts = time.Second
	}
	if next.lasts > 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.tallies[keyOf(table)] = next
	}
	return next
}

// RowCount estimates the rows of a table without reading, or waiting for a load.
func (snap *Snapshot) RowCount(table *catalog.Table) int64 { return snap.store.tallyOf(table).rows }

// ColumnStats estimates a column from the zone maps and sketches that its segments were written
// with. Replaced and deleted rows count until they are compacted away.
func (snap *Snapshot) ColumnStats(table *catalog.Table, position int) catalog.ColumnStats {
	s, key := snap.store, statsKey{table: keyOf(table), column: table.Schema.Columns[position].ID}
	return s.statsOf(table, key, func() (catalog.ColumnStats, int64) {
		gatherer := statsGatherer{schema: table.Schema, position: position}
		if ids := catalog.TabletsOf(table.Partitions); s.hasAll(table.Partitions) {
			gatherer.addAll(s.sourcesOf(table, ids))
		} else {
			for _, found := range s.askAround(Survey{Tablets: ids, Derived: table.Derived, Schema: table.Schema, Position: position}) {
				gatherer.merge(found)
			}
		}
		return gatherer.result(), gatherer.rows
	})
}

// statsOf remembers what gather makes of a table, in which it counts so many live rows, until that is stale.
func (s *Store) statsOf(table *catalog.Table, key statsKey, gather func() (_ catalog.ColumnStats, rows int64)) catalog.ColumnStats {
	const mostRemembered = 1 << 16 // queries may name any number of paths
	written := s.tallyOf(table).written
	s.mu.Lock()
	stats, known := s.stats[key]
	s.mu.Unlock()
	if known && stats.validFrom <= written && written <= stats.validUntil {
		return stats.ColumnStats
	}

	gathered, rows := gather()
	stats = gatheredStats{ColumnStats: gathered, validFrom: written, validUntil: written + rows/staleShare}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.stats) >= mostRemembered {
		clear(s.stats)
	}
	s.stats[key] = stats
	return stats.ColumnStats
}

type statsGatherer struct {
	schema   *catalog.Schema
	position int

	rows     int64
	zone     segment.Zone
	distinct sketch.HLL
	// unsketched counts nested values, which are taken to differ.
	unsketched int64
}

// holdParts returns the latest segments of some tablets. They stay readable until release.
func holdParts(tablets []*tablet) (parts []*rowset.Part, release func()) {
	var releases []func()
	for _, t := range tablets {
		t.mu.Lock()
		head := t.headLocked().Hold()
		t.mu.Unlock()
		releases = append(releases, head.Release)
		for _, rs := range head.Rowsets {
			parts = append(parts, rs.Parts...)
		}
	}
	return parts, func() {
		for _, release := range releases {
			release()
		}
	}
}

func (g *statsGatherer) addAll(tablets []*tablet) {
	parts, release := holdParts(tablets)
	defer release()
	for _, p := range parts {
		g.add(p)
	}
}

// merge adds what another node has gathered.
func (g *statsGatherer) merge(found *Findings) {
	class := g.schema.Columns[rowset.StoredPosition(g.schema, g.position)].Type.Class()
	g.rows, g.unsketched, g.zone = g.rows+found.Total.Rows, g.unsketched+found.Unsketched, g.zone.Union(class, found.Zone)
	_ = g.distinct.Merge(found.Distinct) // it was made by AppendTo
}

// add leaves out a segment that it cannot read. The scan that follows reports the error.
func (g *statsGatherer) add(p *rowset.Part) {
	g.rows += int64(p.Rows - p.DeadRows)
	if p.Open() != nil {
		return
	}
	column := &g.schema.Columns[rowset.StoredPosition(g.schema, g.position)]
	number := p.Column(column.ID)
	if number < 0 {
		if absent := p.Absent(column); absent.Null {
			g.zone.HasNull = true
		} else if !shred.Splits(column.Type) {
			g.zone = g.zone.Union(column.Type.Class(), segment.Zone{HasValue: true, Range: catalog.Range{Low: absent, High: absent}})
		}
		return
	}
	if shred.Splits(column.Type) {
		g.zone.HasNull, g.unsketched = g.zone.HasNull || column.Nullable, g.unsketched+int64(p.Rows)
		return
	}
	g.zone = g.zone.Union(column.Type.Class(), p.Bounds(number, column.Type.Class()))
	if serialized, err := p.Distinct(number); err == nil {
		_ = g.distinct.Merge(serialized) // it has passed its checksum
	}
}

func (g *statsGatherer) result() catalog.ColumnStats {
	stats := catalog.ColumnStats{
		Distinct: float64(max(1, min(g.distinct.Count()+g.unsketched, g.rows))),
		HasNull:  g.zone.HasNull,
		Range:    g.zone.Range,
	}
	if !g.zone.HasValue {
		stats.Range = catalog.Range{Low: types.NullValue(), High: types.NullValue()}
	}
	return stats
}
