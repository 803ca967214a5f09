// Package catalog describes databases, tables and partitions.
//
// A Catalog and everything in it is immutable. A Change makes a new catalog from an old one, in the
// same way on every node.
package catalog

import (
	"maps"
	"slices"

	"tidemark/internal/sqlerr"
)

// ID names a database, table, partition or tablet. IDs are never reused.
type ID uint64

// Catalog is every database at one moment. The zero value is empty.
type Catalog struct {
	Databases map[string]*Database
	LastID    ID
}

// Database is a namespace of tables and of labels.
type Database struct {
	ID     ID
	Name   string
	Tables map[string]*Table
}

// Database returns the named database.
func (c *Catalog) Database(name string) (*Database, error) {
	if database, ok := c.Databases[name]; ok {
		return database, nil
	}
	return nil, sqlerr.New(sqlerr.UnknownDatabase, "Unknown database '%s'", name)
}

// DatabaseNames returns the names in sorted order.
func (c *Catalog) DatabaseNames() []string { return slices.Sorted(maps.Keys(c.Databases)) }

// Table returns the named table.
func (d *Database) Table(name string) (*Table, error) {
	if table, ok := d.Tables[name]; ok {
		return table, nil
	}
	return nil, sqlerr.New(sqlerr.UnknownTable, "Table '%s.%s' doesn't exist", d.Name, name)
}

// TableNames returns the names in sorted order.
func (d *Database) TableNames() []string { return slices.Sorted(maps.Keys(d.Tables)) }

// Tablets returns the schema of every tablet.
func (c *Catalog) Tablets() map[ID]*Schema {
	schemas := make(map[ID]*Schema)
	for _, database := range c.Databases {
		for _, table := range database.Tables {
			for _, partition := range table.Partitions {
				for _, tablet := range partition.Tablets {
					schemas[tablet] = table.Schema
				}
			}
		}
	}
	return schemas
}
