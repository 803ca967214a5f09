package catalog

import (
	"slices"
	"strings"
	"time"

	"tidemark/internal/sql"
)

// RollupID names a rollup within its table for good.
type RollupID uint64

// Rollup is a further copy of a table's rows, which each tablet derives from its own: some columns in another
// order or, if it has a Query, a synchronous materialized view.
type Rollup struct {
	ID            RollupID
	Name, Comment string
	// Columns lists those of the table that it has, in order, or those that the query uses.
	Columns []ColumnID
	// Query is a SELECT as it was written, which Mode, Database, Zone and StrictCast give its meaning.
	Query          string
	Mode           sql.Mode
	Database, Zone string
	StrictCast     bool
	// Building is set until every tablet has derived it from its existing rows. No query reads it before.
	Building bool
}

// IsView tells a synchronous view from a plain rollup.
func (r *Rollup) IsView() bool { return r.Query != "" }

// Kind returns what users call it.
func (r *Rollup) Kind() string {
	if r.IsView() {
		return "materialized view"
	}
	return "rollup"
}

// RollupJob records the building of a rollup that was added to an existing table.
type RollupJob struct {
	Rollup RollupID
	Name   string
	// Ended is zero while it runs. Failure says why it ended without a rollup.
	Began, Ended time.Time
	Failure      string
}

func (s *Schema) rollupThat(matches func(*Rollup) bool) *Rollup {
	if at := slices.IndexFunc(s.Rollups, matches); at >= 0 {
		return s.Rollups[at]
	}
	return nil
}

// FindRollup returns the rollup or view of a name, ignoring case, or nil.
func (s *Schema) FindRollup(name string) *Rollup {
	return s.rollupThat(func(r *Rollup) bool { return strings.EqualFold(r.Name, name) })
}

// RollupByID returns a rollup or view, or nil.
func (s *Schema) RollupByID(id RollupID) *Rollup {
	return s.rollupThat(func(r *Rollup) bool { return r.ID == id })
}

// RollupUsing returns a rollup or view that uses a column, or nil.
func (s *Schema) RollupUsing(column ColumnID) *Rollup {
	return s.rollupThat(func(r *Rollup) bool { return slices.Contains(r.Columns, column) })
}

// ViewUsing is RollupUsing for views alone.
func (s *Schema) ViewUsing(column ColumnID) *Rollup {
	return s.rollupThat(func(r *Rollup) bool { return r.IsView() && slices.Contains(r.Columns, column) })
}

// Positions returns those of the rollup's Columns in a schema of its table.
func (r *Rollup) Positions(table *Schema) []int {
	positions := make([]int, len(r.Columns))
	for i, id := range r.Columns {
		positions[i] = table.Position(id)
	}
	return positions
}

// EndRollupJob returns the change that ends the building of a rollup: it is ready or, with a failure, gone.
// It returns false unless the table is building it.
func (t *Table) EndRollupJob(id RollupID, failure string, now time.Time) (Change, bool) {
	rollup := t.Schema.RollupByID(id)
	if rollup == nil || !rollup.Building {
		return Change{}, false
	}
	table, schema := *t, *t.Schema
	table.Schema = &schema
	table.EndRollup(rollup, failure, now)
	return t.Redefinition(&table), true
}

// Redefinition returns the change that gives the table all but the partitions of an edited copy.
func (t *Table) Redefinition(edited *Table) Change {
	return Change{Action: AlterTable, TableID: t.ID, Revision: t.Revision, Table: edited.Definition()}
}

// withoutUnbuilt returns the table less the rollups that it is building, for it to rest in the recycle bin.
func (t *Table) withoutUnbuilt(now time.Time) *Table {
	table := *t
	for _, rollup := range t.Schema.Rollups {
		if rollup.Building {
			table.Schema = new(*table.Schema)
			table.EndRollup(rollup, "the table was dropped", now)
		}
	}
	return &table
}

// EndRollup is EndRollupJob for a table that is being edited, and has a Schema of its own.
func (t *Table) EndRollup(rollup *Rollup, failure string, now time.Time) {
	at, ready := slices.Index(t.Schema.Rollups, rollup), *rollup
	ready.Building = false
	if t.Schema.Rollups = slices.Clone(t.Schema.Rollups); failure == "" {
		t.Schema.Rollups[at] = &ready
	} else {
		t.Schema.Rollups = slices.Delete(t.Schema.Rollups, at, at+1)
	}
	t.RollupJobs = slices.Clone(t.RollupJobs)
	for i := range t.RollupJobs {
		if job := &t.RollupJobs[i]; job.Rollup == rollup.ID && job.Ended.IsZero() {
			job.Ended, job.Failure = now, failure
		}
	}
}
