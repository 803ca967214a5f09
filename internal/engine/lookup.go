package engine

import (
	"context"

	"tidemark/internal/access"
	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
	"tidemark/internal/storage"
	"tidemark/internal/txn"
	"tidemark/internal/vector"
)

// plannedLookup is what bind.AsLookup made of a query, and all that this depended on.
type plannedLookup struct {
	*bind.Lookup
	under lookupSurroundings
}

type lookupSurroundings struct {
	catalog               *catalog.Catalog
	rights                *access.Rights
	database              string
	showHidden, unplanned bool
}

// lookUp answers a query that lists the full keys of its rows, without a plan. It reports whether the
// query was one. If not, it has left the sink alone.
func (s *Session) lookUp(ctx context.Context, snapshot *txn.Snapshot, statement *sql.Select, sink Sink) (done bool, err error) {
	lookup := s.planLookup(snapshot, statement)
	if lookup == nil {
		return false, nil
	}
	rows := storage.NewKeyReader(lookup.Table)
	defer rows.Close()
	build := expr.Builder{Now: s.now.In(s.settings.zone), StrictCast: s.settings.strictCast}
	if !lookup.ListValues(build, rows.Values) || rows.Keys() > storage.MaxListedKeys {
		return false, nil
	}
	if s.engine.onCluster(snapshot) && (!s.engine.takesQueries(snapshot) || !rows.AllHere(snapshot)) {
		return false, nil
	}
	limit := sql.Limit{Count: s.settings.selectLimit}
	if statement.Limit != nil {
		limit = *statement.Limit
	}
	if err := sink.Columns(lookup.Outputs); err != nil {
		return true, err
	}
	return true, rows.Read(ctx, snapshot, lookup.Positions, func(batch *vector.Batch) error {
		if !takeWithin(&limit, batch.Live) {
			return nil
		}
		s.returnedRows.Add(int64(batch.Count()))
		return sink.Rows(batch)
	})
}

func (s *Session) planLookup(snapshot *txn.Snapshot, statement *sql.Select) *bind.Lookup {
	if s.shape == nil || s.shape.statement != statement {
		return bind.AsLookup(s.planEnv(snapshot), statement)
	}
	planned := &s.shape.lookup
	if now := (lookupSurroundings{snapshot.Catalog, s.rights, s.database, s.settings.showHidden, s.settings.tuning.Off}); now != planned.under {
		*planned = plannedLookup{Lookup: bind.AsLookup(s.planEnv(snapshot), statement), under: now}
	}
	return planned.Lookup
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
