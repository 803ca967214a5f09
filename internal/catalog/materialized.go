package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"tidemark/internal/access"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// MaxRefreshTasks is how many refreshes of a view may wait, and how many that have ended are remembered.
const MaxRefreshTasks = 100

// Materialized is what makes a table an asynchronous materialized view.
type Materialized struct {
	// Query is computed as Owner, from Host, in the settings of the session that defined it. It has no name.
	Query      View
	Owner      access.Principal
	Host       string
	Zone       string
	StrictCast bool
	// Types holds those of the query's columns as they were when the table's were made from them.
	Types []types.Type

	// These are the clauses as they were written.
	Deferred                   bool
	Keys                       []string
	PartitionBy, PartitionUnit string
	Distribution               *sql.Distribution
	Refresh                    sql.RefreshClause

	// First is the first time of a schedule, and Every its interval.
	First  time.Time
	Every  time.Duration
	Paused bool
	// Properties holds those that no table has, as they were given. Their effects are in Options.
	Properties map[string]string
	Options    RefreshOptions

	// Pending lists the refreshes to do, in order, and History those that have ended.
	Pending, History []*RefreshTask
	// Triggered is when the last refresh that nobody asked for became due.
	Triggered time.Time
	// Seen is the tables as the last refresh of the whole view found them, or as they were at its creation.
	Seen *Reflection
}

// RefreshOptions is the effects of an asynchronous view's properties.
type RefreshOptions struct {
	// Grace is how long after its refresh a stale partition serves, if GraceBy may alter the tables.
	Grace   time.Duration
	GraceBy access.Principal
	// NoRewrite keeps queries that do not name the view from reading it.
	NoRewrite     bool
	AllowUnsteady bool
	// Excluded lists the tables whose changes call for no refresh. A name without a database is in any.
	Excluded []sql.TableName
	// Batch, unless 0, is how many partitions are replaced at a time.
	Batch int
	// KeptPeriods, unless 0, is for how many of KeptUnit, up to the present one, there are partitions.
	KeptPeriods int
	KeptUnit    string
}

// Reflection says what some rows of a view were computed from.
type Reflection struct {
	// Version and LastID are those of the snapshot.
	Version uint64
	LastID  ID
	At      time.Time
	Bases   []Base
}

// Base is a table or a view that was read.
type Base struct {
	Name   sql.TableName
	IsView bool
	// Digest stands for its definition, and for which partitions it had.
	Digest [16]byte
}

// RefreshTask is one refresh of a view.
type RefreshTask struct {
	ID ID
	// Method is empty if Partitions names those to refresh.
	Method     sql.RefreshMethod
	Partitions []string
	Triggered  bool

	Created, Started, Finished time.Time
	Failure                    string
	// Of All partitions it had to compute Needed, and has done Done. Names has those of the first few.
	All, Needed, Done int
	Names             []string
}

// RefreshStep is a change to the rows or the refreshes of a view. Any of its parts may be absent.
type RefreshStep struct {
	// Request joins the pending refreshes.
	Request *RefreshTask
	// The partitions of the unpublished table Staged take the place of those in Removed, and that table goes.
	// With Types, the view takes its columns too.
	Staged  ID
	Removed []ID
	Types   []types.Type
	// Ended is the first of the pending refreshes.
	Ended *RefreshTask
	Seen  *Reflection
}

// CheckOrdinary refuses an asynchronous view and a history, for a statement that would change a table.
func (t *Table) CheckOrdinary() error {
	if t.HistoryOf != 0 {
		return sqlerr.New(sqlerr.WrongObject, "'%s' is a history table, which takes its rows and its columns from the table that keeps it", t.Name)
	}
	if t.Materialized == nil {
		return nil
	}
	return sqlerr.New(sqlerr.WrongObject,
		"'%s' is a materialized view, not a table: only REFRESH, ALTER and DROP MATERIALIZED VIEW apply to it", t.Name)
}

// MaterializedView returns the named asynchronous view.
func (d *Database) MaterializedView(name string) (*Table, error) {
	switch table := d.Tables[name]; {
	case table != nil && table.Materialized != nil:
		return table, nil
	case table != nil || d.Views[name] != nil:
		return nil, sqlerr.New(sqlerr.WrongObject, "'%s.%s' is not an asynchronous materialized view", d.Name, name)
	}
	return nil, d.missing(name)
}

// stepRefresh edits a view, which is the catalog's own copy in its own copy of the database.
func (c *Catalog) stepRefresh(database *Database, table *Table, step *RefreshStep) error {
	view := *table.Materialized
	table.Materialized, view.Seen = &view, cmp.Or(step.Seen, view.Seen)
	table.Revision++
	if task := step.Request; task != nil {
		if len(view.Pending) >= MaxRefreshTasks {
			return fmt.Errorf("materialized view '%s' has %d refreshes waiting, which is the limit", table.Name, MaxRefreshTasks)
		}
		if task.ID, view.Pending = c.newID(), append(slices.Clip(view.Pending), task); task.Triggered {
			view.Triggered = task.Created
		}
	}
	if step.Staged != 0 {
		staged := database.Unpublished[step.Staged]
		if staged == nil {
			return ErrTableGone
		}
		delete(database.Unpublished, staged.ID)
		if step.Types != nil {
			view.Types, table.Schema = step.Types, staged.Schema
			table.Partitioning, table.PartitionBy, table.HashBy = staged.Partitioning, staged.PartitionBy, staged.HashBy
		}
		table.Partitions = table.joined(withoutIDs(table.Partitions, step.Removed), staged.Partitions)
	}
	if task := step.Ended; task != nil {
		view.Pending = slices.DeleteFunc(slices.Clone(view.Pending), func(waiting *RefreshTask) bool { return waiting.ID == task.ID })
		view.History = append(slices.Clip(view.History[max(0, len(view.History)+1-MaxRefreshTasks):]), task)
	}
	return nil
}
