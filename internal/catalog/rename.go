package catalog

import "tidemark/internal/sqlerr"

// Rename gives a table or a view another name in its database.
type Rename struct {
	From, To string
}

// MovesNames reports whether the change is of a kind that gives databases or tables other names.
func (c *Change) MovesNames() bool {
	return c.Action == RenameDatabase || c.Action == RenameTables || c.Action == SwapTables || c.Action == ReplaceTable
}

// DatabaseByID returns nil if there is no such database.
func (c *Catalog) DatabaseByID(id ID) *Database {
	for _, database := range c.Databases {
		if database.ID == id {
			return database
		}
	}
	return nil
}

// putDatabase adds a database to an edited catalog, under a name that need not be its own.
func (c *Catalog) putDatabase(database *Database, name string) error {
	if c.Databases[name] != nil {
		return sqlerr.New(sqlerr.DatabaseExists, "Database '%s' already exists", name)
	}
	renamed := *database
	renamed.Name, renamed.Views = name, editable(database.Views)
	for _, view := range database.Views {
		if view.Database == database.Name {
			moved := *view
			moved.Database, renamed.Views[view.Name] = name, &moved
		}
	}
	renamed.Tables = editable(database.Tables)
	for _, table := range database.Tables {
		if table.Materialized != nil && table.Materialized.Query.Database == database.Name {
			moved := new(*table)
			moved.Materialized, moved.Revision = new(*table.Materialized), table.Revision+1
			moved.Materialized.Query.Database, renamed.Tables[table.Name] = name, moved
		}
	}
	c.Databases[name] = &renamed
	return nil
}

// putTable adds a table to an edited database, under a name that need not be its own.
func (d *Database) putTable(table *Table, name string) {
	renamed := *table
	renamed.Name, renamed.Revision = name, table.Revision+1
	if table.Partitioning == Unpartitioned {
		only := *table.Partitions[0]
		only.Name, renamed.Partitions = name, []*Partition{&only}
	}
	d.Tables[name] = &renamed
	d.followName(&renamed)
}

func (d *Database) rename(renames []Rename) error {
	for _, rename := range renames {
		table, view := d.Tables[rename.From], d.Views[rename.From]
		if table == nil && view == nil {
			return d.missing(rename.From)
		}
		if err := d.CheckUnused(rename.To); err != nil {
			return err
		}
		delete(d.Tables, rename.From)
		delete(d.Views, rename.From)
		if table != nil {
			d.putTable(table, rename.To)
			continue
		}
		renamed := *view
		renamed.Name, d.Views[rename.To] = rename.To, &renamed
	}
	return nil
}

// replace gives a table the name of another, which takes its name in turn if they swap, and else is dropped.
func (d *Database) replace(rename Rename, swap bool) error {
	replaced, err := d.Table(rename.To)
	if err != nil {
		return err
	}
	table, err := d.Table(rename.From)
	if err != nil {
		return err
	}
	if delete(d.Tables, rename.From); swap {
		d.putTable(replaced, rename.From)
	}
	d.putTable(table, rename.To)
	return nil
}
