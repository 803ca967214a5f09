package engine

import (
	"context"
	"sync"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
	"tidemark/internal/storage"
	"tidemark/internal/txn"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

const (
	// maxLookupKeys bounds the work that a lookup does without a slot of the pool.
	maxLookupKeys = 1024
	// lookupBytes bounds the rows that a lookup holds at once, unless one alone is larger.
	lookupBytes = 4 << 20
)

// plannedLookup is what bind.AsLookup made of a query, and all that this depended on.
type plannedLookup struct {
	*bind.Lookup
	under lookupSurroundings
}

type lookupSurroundings struct {
	catalog               *catalog.Catalog
	database              string
	showHidden, unplanned bool
}

// keyReader is the memory of a lookup. Sessions share a few, which so stay in the processor's cache.
type keyReader struct {
	finder   storage.Finder
	values   [][]types.Value
	builders []vector.Builder
	keys     []*vector.Vector
}

var keyReaders = sync.Pool{New: func() any { return new(keyReader) }}

// lookUp answers a query that lists the full keys of its rows, without a plan. It reports whether the
// query was one. If not, it has left the sink alone.
func (s *Session) lookUp(ctx context.Context, snapshot *txn.Snapshot, statement *sql.Select, sink Sink) (done bool, err error) {
	lookup := s.planLookup(snapshot, statement)
	if lookup == nil {
		return false, nil
	}
	reader, _ := keyReaders.Get().(*keyReader)
	defer keyReaders.Put(reader)
	count := reader.list(lookup, expr.Builder{Now: s.now.In(s.settings.zone), StrictCast: s.settings.strictCast})
	if count == 0 {
		return false, nil
	}
	limit := sql.Limit{Count: s.settings.selectLimit}
	if statement.Limit != nil {
		limit = *statement.Limit
	}
	if err := sink.Columns(lookup.Outputs); err != nil {
		return true, err
	}
	for from, step := 0, max(lookupBytes/lookup.RowBytes, 1); from < count && limit.Count > 0; from += step {
		key := reader.keysBetween(lookup.Table.Schema, count, from, min(from+step, count))
		found, err := reader.finder.Find(ctx, snapshot, lookup.Table, key, lookup.Positions)
		if err == nil && takeWithin(&limit, found.Live) {
			err = sink.Rows(&found.Batch)
		}
		if err != nil {
			return true, err
		}
	}
	return true, nil
}

func (s *Session) planLookup(snapshot *txn.Snapshot, statement *sql.Select) *bind.Lookup {
	if s.shape == nil || s.shape.statement != statement {
		return bind.AsLookup(s.planEnv(snapshot), statement)
	}
	planned := &s.shape.lookup
	if now := (lookupSurroundings{snapshot.Catalog, s.database, s.settings.showHidden, s.settings.tuning.Off}); now != planned.under {
		*planned = plannedLookup{Lookup: bind.AsLookup(s.planEnv(snapshot), statement), under: now}
	}
	return planned.Lookup
}

// list reads the lookup's values, and counts the keys that they combine to. It returns 0 if the general
// path has to take the query.
func (r *keyReader) list(lookup *bind.Lookup, build expr.Builder) (count int) {
	if lookup.Keys(maxLookupKeys) > maxLookupKeys {
		return 0
	}
	parts, count := len(lookup.Table.Schema.Key), 1
	r.values, r.builders, r.keys = vector.Resize(r.values, parts), vector.Resize(r.builders, parts), vector.Resize(r.keys, parts)
	for part := range parts {
		var ok bool
		if r.values[part], ok = lookup.Values(build, part, r.values[part]); !ok {
			return 0
		}
		count *= len(r.values[part])
	}
	return count
}

// keysBetween returns some of the count keys that were listed, which ascend.
func (r *keyReader) keysBetween(schema *catalog.Schema, count, from, to int) []*vector.Vector {
	run := count // how many keys in a row share a value of the part
	for part, values := range r.values {
		builder := &r.builders[part]
		builder.Reset(schema.Columns[schema.Key[part]].Type.Class())
		run /= len(values)
		for key := from; key < to; key++ {
			builder.AppendValue(values[key/run%len(values)])
		}
		r.keys[part] = builder.View()
	}
	return r.keys
}

// takeWithin leaves live only the rows within a limit, counts them off it, and reports whether there are any.
func takeWithin(limit *sql.Limit, live vector.Mask) bool {
	for row := range live.All() {
		switch {
		case limit.Offset > 0:
			limit.Offset--
			live.Unset(row)
		case limit.Count > 0:
			limit.Count--
		default:
			live.Unset(row)
		}
	}
	return live.Any()
}
