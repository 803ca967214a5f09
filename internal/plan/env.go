package plan

import (
	"cmp"
	"time"

	"tidemark/internal/access"
	"tidemark/internal/catalog"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage/derive"
	"tidemark/internal/storage/shred"
	"tidemark/internal/types"
)

// Rollups gives a statement the rollups and synchronous views of its tables.
type Rollups interface {
	Views(*catalog.Schema) []*derive.View
	// Outweighs reports whether the table gives the used columns of a view sooner than the view does.
	Outweighs(_ *catalog.Table, _ *derive.View, _ []*catalog.Partition, used []bool) bool
	// Hold keeps the rows that a view has for some partitions for the statement, or fails if they are not ready.
	Hold(*catalog.Table, *derive.View, []*catalog.Partition) error
}

// Env is what a statement's meaning depends on besides its text.
type Env struct {
	Catalog *catalog.Catalog
	// Database is the current database, or empty.
	Database string
	// RowCount estimates the rows of a table. Only joins, grouping sets and EXPLAIN ask for estimates.
	RowCount func(*catalog.Table) int64
	// ColumnStats estimates the column at a position of a table's schema.
	ColumnStats func(table *catalog.Table, position int) catalog.ColumnStats
	// PathStats is ColumnStats for a path.
	PathStats func(table *catalog.Table, path *shred.Path) catalog.ColumnStats
	// Variable reads a system or user variable. A user variable that was never set is NULL.
	Variable func(sql.Variable) (types.Type, types.Value, error)
	// Rollups is nil where no query can read one.
	Rollups Rollups
	// Listers is nil where a query can read no listing.
	Listers Listers
	// Constants is nil where nothing counts their memory.
	Constants ConstantHolder
	// Files is nil where a query can read no file.
	Files FileTables
	// Refreshes is nil where no asynchronous view is read unless it is named.
	Refreshes Refreshes

	// User, Host and ConnectionID describe the client.
	User, Host   string
	ConnectionID uint32
	// Account is the one that the client logged in to.
	Account access.Identity
	// Rights says which tables and views may be read. It is nil inside another user's view, since the view alone is checked.
	Rights *access.Rights
	// RevealsViews is set if the user will see the plan, and so what the views in it are made of.
	RevealsViews bool
	// LastInsertID is the first value that AUTO_INCREMENT generated in the last statement that needed one.
	LastInsertID int64

	// Now is when the statement began, and Zone the session's time zone.
	Now  time.Time
	Zone *time.Location

	// StrictCast is enable_strict_cast.
	StrictCast bool
	// ShowHidden is show_hidden_columns.
	ShowHidden bool
	// LooseGroupBy is set when sql_mode lacks ONLY_FULL_GROUP_BY.
	LooseGroupBy bool
	// ZeroIsID is set when sql_mode has NO_AUTO_VALUE_ON_ZERO.
	ZeroIsID bool
	// MaxRecursion is cte_max_recursion_depth.
	MaxRecursion int64
	// Tuning changes how a query runs, and never its result.
	Tuning Tuning
}

// ConstantHolder reserves memory for the constants of a statement's plans.
type ConstantHolder interface {
	// HoldConstants is told how many bytes those of one plan have so far.
	HoldConstants(bytes int) error
}

// Refreshes is what planning needs to know of asynchronous views, besides the catalog.
type Refreshes interface {
	// ViewsOver returns those that were computed from no tables but the given ones, and may stand for them.
	ViewsOver(c *catalog.Catalog, tables []sql.TableName) []sql.TableName
	// LastWrite returns the version that last changed a partition, or 0 if it is gone, and how many writes it has had.
	LastWrite(*catalog.Partition) (version, writes uint64)
	// Now is the time by which they are refreshed.
	Now() time.Time
}

// Tuning holds the optimizer's switches. The zero value is the default.
type Tuning struct {
	// Off leaves a query as it was written.
	Off bool
	// WrittenJoinOrder keeps the order and the sides of joins.
	WrittenJoinOrder bool
	// NoRuntimeFilters plans none, and AllRuntimeFilters also those that are not expected to drop rows.
	NoRuntimeFilters, AllRuntimeFilters bool
	// BarredFilterForms holds the forms that no runtime filter may take.
	BarredFilterForms FilterForms
	// NoIndexes has scans use no declared index.
	NoIndexes bool
	// NoViews has queries read no materialized view that they do not name.
	NoViews bool
	// NoColocate rules that strategy out.
	NoColocate bool
	// Preferred, unless it is empty, is the strategy of each join without a hint for which it is legal.
	Preferred Strategy
	// BroadcastRows, unless it is 0, is more than the rows that a join may broadcast without a hint.
	BroadcastRows int64
}

// CheckRead fails unless the user may read the table or view of a name, whether or not there is one.
func (env *Env) CheckRead(name sql.TableName) error {
	database := cmp.Or(name.Database, env.Database)
	if env.Rights == nil || database == "" {
		return nil
	}
	object := access.Table(database, name.Name)
	if err := env.Rights.Check(access.Select, object); err != nil || !env.RevealsViews {
		return err
	}
	if _, view := env.View(name); view != nil {
		return env.Rights.Check(access.ShowView, object)
	}
	return nil
}

// View finds a view as Table does a table. It returns nil if there is none.
func (env *Env) View(name sql.TableName) (*catalog.Database, *catalog.View) {
	database := env.Catalog.Databases[cmp.Or(name.Database, env.Database)]
	if database == nil {
		return nil, nil
	}
	return database, database.Views[name.Name]
}

// Table finds a table, in the current database unless the name gives another.
func (env *Env) Table(name sql.TableName) (*catalog.Database, *catalog.Table, error) {
	databaseName := cmp.Or(name.Database, env.Database)
	if databaseName == "" {
		return nil, nil, sqlerr.New(sqlerr.NoDatabase, "No database selected")
	}
	if access.IsSystemDatabase(databaseName) {
		return nil, nil, sqlerr.New(sqlerr.WrongObject, "'%s.%s' is not a stored table: %[1]s can only be read", databaseName, name.Name)
	}
	database, err := env.Catalog.Database(databaseName)
	if err != nil {
		return nil, nil, err
	}
	table, err := database.Table(name.Name)
	return database, table, err
}
