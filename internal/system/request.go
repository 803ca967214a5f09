package system

import (
	"cmp"
	"maps"
	"slices"

	"tidemark/internal/access"
	"tidemark/internal/catalog"
	"tidemark/internal/listing"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/txn"
)

// Request is one statement's use of a listing.
type Request struct {
	// Env has the catalog, the user and the time zone.
	*plan.Env
	Node *txn.Node
	// Snapshot is nil while a statement is only checked, when no rows are produced.
	Snapshot *txn.Snapshot
	Session  Session

	// Target is the table or database that SHOW or a table function names.
	Target       sql.TableName
	Full, Global bool
	// Grantee is whom SHOW GRANTS is for, unless that is the current account.
	Grantee access.Identity
}

// Session is what listings need of the engine.
type Session interface {
	Mode() sql.Mode
	ListVariables(global bool) []Variable
	ListWarnings() []Warning
	ListProcesses() []Process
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
		found = append(found, r.Catalog.Databases[name])
	}
	return found
}

// storedTables does the same for the tables of one database.
func (r *Request) storedTables(scan *listing.Scan, database *catalog.Database, column string) (found []*catalog.Table) {
	for _, name := range r.visibleNames(scan, database, column, slices.Collect(maps.Keys(database.Tables))) {
		found = append(found, database.Tables[name])
	}
	return found
}

func (r *Request) visibleNames(scan *listing.Scan, database *catalog.Database, column string, names []string) []string {
	names = scan.Narrow(column, names)
	slices.Sort(names)
	return names
}
