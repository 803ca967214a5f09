package system

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"tidemark/internal/access"
	"tidemark/internal/backup"
	"tidemark/internal/catalog"
	"tidemark/internal/cluster/repair"
	"tidemark/internal/ddl/schedule"
	"tidemark/internal/ddl/upkeep"
	"tidemark/internal/listing"
	"tidemark/internal/plan"
	"tidemark/internal/refresh"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/txn"
)

// Request is one statement's use of a listing. A listing leaves out what Env.Rights does not let the user see.
type Request struct {
	// Env has the catalog, the user's rights and the time zone.
	*plan.Env
	Node      *txn.Node
	Scheduler *schedule.Scheduler
	Refresher *refresh.Scheduler
	Repairs   *repair.Service
	// Snapshot is nil while a statement is only checked, when no rows are produced.
	Snapshot *txn.Snapshot
	Server   *Server
	Session  Session

	// Target is the table or database that SHOW or a table function names.
	Target        sql.TableName
	TargetCatalog string
	Rollup        string
	Partitions    *sql.PartitionNames
	Full, Global  bool
	// Grantee is whom SHOW GRANTS is for, unless that is the current account.
	Grantee access.Identity

	// systemTables is the registry, to which its own entries cannot refer by name.
	systemTables map[string]systemDatabase
}

// Session is what listings need of the engine.
type Session interface {
	Mode() sql.Mode
	ListVariables(global bool) []Variable
	ListWarnings() []Warning
	ListProcesses(context.Context) []Process
	OwnProcesses() []Process
	IndexJobs() ([]IndexJob, error)
	// RunningRewrites tells how each is doing, by its job.
	RunningRewrites() (map[catalog.ID]upkeep.Status, error)
	ListSnapshots(repository string) ([]backup.Snapshot, error)
}

// targetDatabase returns the one that the request names, or else the current one.
func (r *Request) targetDatabase() (*catalog.Database, error) {
	name := cmp.Or(r.Target.Database, r.Database)
	if name == "" {
		return nil, sqlerr.New(sqlerr.NoDatabase, "No database selected")
	}
	return r.Catalog.Database(name)
}

// targetTable returns the stored table that the request names.
func (r *Request) targetTable() (*catalog.Database, *catalog.Table, error) { return r.Table(r.Target) }

// databases returns, in order, those that the user may see and the query may want in the named column.
func (r *Request) databases(scan *listing.Scan, column string) (found []*catalog.Database) {
	for _, name := range scan.Narrow(column, r.Catalog.DatabaseNames()) {
		if r.Rights.SeesDatabase(name) {
			found = append(found, r.Catalog.Databases[name])
		}
	}
	return found
}

// relation is a stored table, a view or, with neither set, a system table.
type relation struct {
	database *catalog.Database
	name     string
	table    *catalog.Table
	view     *catalog.View
}

func relationIn(database *catalog.Database, name string) relation {
	return relation{database: database, name: name, table: database.Tables[name], view: database.Views[name]}
}

func (r relation) object() access.Object { return access.Table(r.database.Name, r.name) }

func (r relation) kind() string {
	switch {
	case r.table != nil:
		return "BASE TABLE"
	case r.view != nil:
		return "VIEW"
	}
	return "SYSTEM VIEW"
}

// targetRelation returns the one that the request names.
func (r *Request) targetRelation() (relation, error) {
	database, err := r.targetDatabase()
	if err != nil {
		return relation{}, err
	}
	found := relationIn(database, r.Target.Name)
	if r.systemTables[database.Name] != nil {
		_, err = r.systemTable(database.Name, found.name)
	} else if found.view == nil {
		_, _, err = r.targetTable()
	}
	return found, err
}

// relations is as databases, for what one database holds.
func (r *Request) relations(scan *listing.Scan, database *catalog.Database, column string) (found []relation) {
	names := make([]string, 0, len(database.Tables)+len(database.Views))
	names = slices.AppendSeq(slices.AppendSeq(names, maps.Keys(database.Tables)), maps.Keys(database.Views))
	names = slices.AppendSeq(names, maps.Keys(r.systemTables[database.Name]))
	names = scan.Narrow(column, names)
	slices.Sort(names)
	for _, name := range names {
		if r.Rights.SeesTable(database.Name, name) {
			found = append(found, relationIn(database, name))
		}
	}
	return found
}

// storedTables is relations without the views.
func (r *Request) storedTables(scan *listing.Scan, database *catalog.Database, column string) (found []*catalog.Table) {
	for _, of := range r.relations(scan, database, column) {
		if of.table != nil {
			found = append(found, of.table)
		}
	}
	return found
}

// The columns by which the tables of information_schema are narrowed.
const (
	tableSchema = "TABLE_SCHEMA"
	tableName   = "TABLE_NAME"
)

// perRelation returns a table of information_schema, which has the rows that each adds for each relation.
func perRelation[R any](r *Request, columns []listing.Column[R], each func(of relation, add func(R))) listing.Listing {
	return listing.New(columns, func(scan *listing.Scan, add func(R)) error {
		for _, database := range r.databases(scan, tableSchema) {
			for _, of := range r.relations(scan, database, tableName) {
				if each(of, add); scan.Err() != nil {
					return nil
				}
			}
		}
		return nil
	})
}

// part is a row that describes a relation or something in one.
type part interface{ owner() relation }

func (r relation) owner() relation { return r }

// namingTable puts the three columns that name a row's table before others.
func namingTable[R part](others ...listing.Column[R]) []listing.Column[R] {
	return append([]listing.Column[R]{
		listing.FixedText[R]("TABLE_CATALOG", sql.InternalCatalog), schemaOf[R](tableSchema), nameOf[R](tableName),
	}, others...)
}

func schemaOf[R part](column string) listing.Column[R] {
	return listing.Text(column, func(row R) string { return row.owner().database.Name })
}

func nameOf[R part](column string) listing.Column[R] {
	return listing.Text(column, func(row R) string { return row.owner().name })
}
