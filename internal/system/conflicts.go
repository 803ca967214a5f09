package system

import (
	"time"

	"tidemark/internal/access"
	"tidemark/internal/advice"
	"tidemark/internal/catalog"
	"tidemark/internal/history/watch"
	"tidemark/internal/listing"
	"tidemark/internal/storage"
)

type keyConflicts struct {
	database string
	table    *catalog.Table
	storage.Conflicts
	finding watch.Finding
}

// keyConflictsTable has a row for each Unique table that the user may read.
func keyConflictsTable(r *Request) listing.Listing {
	return listing.New([]listing.Column[keyConflicts]{
		listing.Text("TABLE_SCHEMA", func(c keyConflicts) string { return c.database }),
		listing.Text("TABLE_NAME", func(c keyConflicts) string { return c.table.Name }),
		listing.Int("TABLE_ID", func(c keyConflicts) catalog.ID { return c.table.ID }),
		listing.TextOrNull("HISTORY_TABLE", func(c keyConflicts) string { return c.table.Properties[catalog.HistoryProperty] }),
		listing.Int("ROWS_WRITTEN", func(c keyConflicts) int64 { return c.Written }),
		listing.Int("ROWS_REPLACED", func(c keyConflicts) int64 { return c.Replaced }),
		listing.Int("LATE_ROWS", func(c keyConflicts) int64 { return c.Late }),
		listing.Int("TIES", func(c keyConflicts) int64 { return c.Ties }),
		listing.Int("STOPPED_BY_DELETE", func(c keyConflicts) int64 { return c.Stopped }),
		listing.Bit("NEVER_UPDATED", func(c keyConflicts) bool { return advice.NeverUpdated(c.Conflicts) }),
		listing.Time("COUNTED_SINCE", r.Zone, func(c keyConflicts) time.Time { return c.Since }),
		listing.Time("RECONCILED_AT", r.Zone, func(c keyConflicts) time.Time { return c.finding.At }),
		listing.Int("MISMATCHES", func(c keyConflicts) int64 { return c.finding.Mismatches }).NullIf(func(c keyConflicts) bool { return c.finding.At.IsZero() }),
	}, func(scan *listing.Scan, add func(keyConflicts)) error {
		var all []keyConflicts
		for _, database := range r.databases(scan, "TABLE_SCHEMA") {
			for _, name := range scan.Narrow("TABLE_NAME", database.Names()) {
				table := database.Tables[name]
				if table != nil && table.Schema.Model == catalog.Unique && r.Rights.Has(access.Select, access.Table(database.Name, name)) {
					all = append(all, keyConflicts{database: database.Name, table: table})
				}
			}
		}
		for _, row := range r.gatherConflicts(scan.Context(), all) {
			add(row)
		}
		return nil
	})
}

// Advise returns the result of ADMIN ADVISE TABLE for the request's target.
func (r Request) Advise() (listing.Listing, error) {
	database, table, err := r.targetTable()
	return listing.From([]listing.Column[advice.Advice]{
		listing.Text("Rule", func(a advice.Advice) string { return a.Rule }),
		listing.Text("Problem", func(a advice.Advice) string { return a.Problem }),
		listing.TextOrNull("Evidence", func(a advice.Advice) string { return a.Evidence }),
		listing.Text("Remedy", func(a advice.Advice) string { return a.Remedy }),
	}, func(scan *listing.Scan) []advice.Advice {
		var conflicts storage.Conflicts
		if table.Schema.Model == catalog.Unique {
			conflicts = r.gatherConflicts(scan.Context(), []keyConflicts{{table: table}})[0].Conflicts
			conflicts.Since = conflicts.Since.In(r.Zone)
		}
		return advice.OnUse(database, table, conflicts, r.Session.Mode())
	}), err
}
