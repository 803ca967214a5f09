package catalog

import (
	"time"

	"tidemark/internal/access"
	"tidemark/internal/sqlerr"
)

// External is a catalog of tables that Tidemark does not store.
type External struct {
	ID            ID
	Name, Comment string
	// Properties has names in lower case, and holds secrets.
	Properties map[string]string
	Created    time.Time
}

// External returns the named external catalog.
func (c *Catalog) External(name string) (*External, error) {
	if external := c.Externals[name]; external != nil {
		return external, nil
	}
	return nil, sqlerr.New(sqlerr.UnknownDatabase, "Unknown catalog '%s'", name)
}

// CheckInternal fails if a database's name is that of one in an external catalog.
func (c *Catalog) CheckInternal(database string) error {
	if !access.IsExternalDatabase(database) {
		return nil
	}
	name, _ := access.SplitDatabase(database)
	if _, err := c.External(name); err != nil {
		return err
	}
	return sqlerr.New(sqlerr.Unsupported, "'%s' is in an external catalog, whose tables can only be listed, described and queried", database)
}

func (c *Catalog) changeExternals(change Change) (*Catalog, error) {
	next := *c
	next.Externals = editable(c.Externals)
	switch _, err := c.External(change.Name); {
	case change.Action == DropExternal && err != nil:
		return c.unless(change.Lenient, err)
	case change.Action == DropExternal:
		delete(next.Externals, change.Name)
	case err == nil || change.Name == access.InternalCatalog:
		return c.unless(change.Lenient, sqlerr.New(sqlerr.DatabaseExists, "Catalog '%s' already exists", change.Name))
	default:
		created := *change.External
		created.ID, created.Name, created.Created = next.newID(), change.Name, change.Time
		next.Externals[change.Name] = &created
	}
	return &next, nil
}
