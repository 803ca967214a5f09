// Package catalog describes databases, tables and partitions.
//
// A Catalog and everything in it is immutable. A Change makes a new catalog from an old one, in the
// same way on every node.
package catalog

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"tidemark/internal/access"
	"tidemark/internal/sqlerr"
)

// ID names a database, table, partition or tablet. IDs are never reused.
type ID uint64

// Catalog is every database at one moment. The zero value is empty.
type Catalog struct {
	Databases map[string]*Database
	LastID    ID
	// Placement is nil on a lone node.
	Placement *Placement
	// Members is empty on a lone node. LastNode is the greatest ID that one ever had, and ExpectedTags has, by
	// address, the tags of back ends that have yet to join.
	Members      []*Member
	LastNode     NodeID
	ExpectedTags map[string]string
	// ChangedAccounts is nil while the accounts are those of a new folder.
	ChangedAccounts *access.Accounts
	// Variables has what SET GLOBAL has given, and Config what ADMIN SET FRONTEND CONFIG has. Either may be nil.
	Variables, Config *Settings
	// Alterations lists the latest, the oldest first.
	Alterations []*Alteration
	// Externals has the external catalogs by name.
	Externals map[string]*External
	// Bin is nil until something is dropped into it.
	Bin    *Bin
	Remote Remote
}

// Accounts returns the users and roles.
func (c *Catalog) Accounts() *access.Accounts { return cmp.Or(c.ChangedAccounts, access.Initial) }

func (c *Catalog) changeAccounts(change *access.Change) (_ *Catalog, err error) {
	next := *c
	next.ChangedAccounts, err = c.Accounts().Apply(change)
	return &next, err
}

// edited returns a copy whose databases may be replaced.
func (c *Catalog) edited() *Catalog {
	next := *c
	next.Databases = editable(c.Databases)
	return &next
}

// Database is a namespace of tables and views, and one of labels.
type Database struct {
	ID     ID
	Name   string
	Tables map[string]*Table
	Views  map[string]*View
	// Unpublished holds the tables that are being filled, and cannot be named yet.
	Unpublished map[ID]*Table
}

// Database returns the named database.
func (c *Catalog) Database(name string) (*Database, error) {
	if database, ok := c.Databases[name]; ok {
		return database, nil
	}
	return nil, cmp.Or(c.CheckInternal(name), sqlerr.New(sqlerr.UnknownDatabase, "Unknown database '%s'", name))
}

// DatabaseNames returns the names in sorted order.
func (c *Catalog) DatabaseNames() []string { return slices.Sorted(maps.Keys(c.Databases)) }

// Table returns the named table.
func (d *Database) Table(name string) (*Table, error) {
	if table, ok := d.Tables[name]; ok {
		return table, nil
	}
	if _, ok := d.Views[name]; ok {
		return nil, sqlerr.New(sqlerr.WrongObject, "'%s.%s' is a view, not a table", d.Name, name)
	}
	return nil, d.missing(name)
}

func (d *Database) missing(name string) error {
	return sqlerr.New(sqlerr.UnknownTable, "%w", &MissingError{Database: d.Name, Name: name, Hint: sqlerr.Suggestion(name, d.Names())})
}

// MissingError says that a database has no table or view of a name. Its Hint may name another.
type MissingError struct {
	Database, Name, Hint string
}

func (e *MissingError) Error() string {
	return "Table '" + e.Database + "." + e.Name + "' doesn't exist" + e.Hint
}

// CheckUnused fails if a table or a view has the name.
func (d *Database) CheckUnused(name string) error {
	if d.Tables[name] != nil || d.Views[name] != nil {
		return sqlerr.New(sqlerr.TableExists, "Table '%s' already exists", name)
	}
	return nil
}

// Names returns the names of the tables and views in sorted order.
func (d *Database) Names() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(d.Tables)), maps.Keys(d.Views))
	slices.Sort(names)
	return names
}

// AllTables iterates over the tables, unpublished ones too.
func (d *Database) AllTables() iter.Seq[*Table] {
	return func(yield func(*Table) bool) {
		for _, table := range d.Tables {
			if !yield(table) {
				return
			}
		}
		maps.Values(d.Unpublished)(yield)
	}
}

// TabletCount counts those of all formal and temporary partitions.
func (c *Catalog) TabletCount() (count int) {
	for _, database := range c.Databases {
		for _, table := range database.Tables {
			count += len(table.AllTablets())
		}
	}
	return count
}
