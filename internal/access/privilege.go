// Package access describes users, roles and what they may do. Accounts are immutable and part of the
// catalog: a Change makes the next from the last, in the same way on every node.
package access

import (
	"cmp"
	"strings"
)

// Privileges is a set of them.
type Privileges uint16

// The privileges. They are stored, so new ones go last.
const (
	Node Privileges = 1 << iota
	Admin
	Grant
	Select
	Load
	Alter
	Create
	Drop
	Usage
	ShowView

	// GlobalOnly can be granted on Global alone.
	GlobalOnly = Node | Admin
	// OnData is what GRANT ALL gives.
	OnData = Select | Load | Alter | Create | Drop | ShowView

	impliedByAdmin = Admin | Grant | Usage | OnData
)

var privilegeNames = [...]string{
	"Node_priv", "Admin_priv", "Grant_priv", "Select_priv", "Load_priv", "Alter_priv", "Create_priv", "Drop_priv", "Usage_priv", "Show_view_priv",
}

// Names returns the name of each, such as Select_priv.
func (p Privileges) Names() []string {
	var names []string
	for bit, name := range privilegeNames {
		if p&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// String returns the privileges as GRANT takes them.
func (p Privileges) String() string { return strings.ToUpper(strings.Join(p.Names(), ", ")) }

// InternalCatalog is the name of the catalog whose tables Tidemark stores.
const InternalCatalog = "internal"

// Object is what privileges are held on. An empty part stands for all, and so do those after it.
type Object struct {
	Catalog, Database, Table string
}

// The objects above all databases.
var (
	Global  = Object{}
	Catalog = Object{Catalog: InternalCatalog}
)

// Database returns the object that is a database and all in it.
func Database(name string) Object { return Table(name, "") }

// Table returns the object that is a table or a view, or the database if name is empty.
func Table(database, name string) Object {
	catalog, database := SplitDatabase(database)
	return Object{Catalog: catalog, Database: database, Table: name}
}

// JoinDatabase returns the name by which a database is known everywhere. That of one in an external catalog is
// catalog.database, which no other can have, so code that knows only internal databases finds none.
func JoinDatabase(catalog, database string) string {
	if catalog == InternalCatalog {
		return database
	}
	return catalog + "." + database
}

// SplitDatabase is the inverse of JoinDatabase.
func SplitDatabase(name string) (catalog, database string) {
	if catalog, database, external := strings.Cut(name, "."); external && catalog != InternalCatalog {
		return catalog, database
	}
	return InternalCatalog, name
}

// IsExternalDatabase reports whether a name is that of a database in an external catalog.
func IsExternalDatabase(name string) bool {
	catalog, _ := SplitDatabase(name)
	return catalog != InternalCatalog
}

// String returns the object as GRANT takes it, without quotes.
func (o Object) String() string {
	return cmp.Or(o.Catalog, "*") + "." + cmp.Or(o.Database, "*") + "." + cmp.Or(o.Table, "*")
}

// Compare orders objects by name, the wider first.
func (o Object) Compare(other Object) int {
	return cmp.Or(cmp.Compare(o.Catalog, other.Catalog), cmp.Compare(o.Database, other.Database), cmp.Compare(o.Table, other.Table))
}

// Grants has what was granted on each object, which is never nothing.
type Grants map[Object]Privileges
