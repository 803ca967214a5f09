package sql

// Outfile is SELECT ... INTO OUTFILE.
type Outfile struct {
	Query *Select
	// Prefix is the URL with which the name of each file starts.
	Prefix     string
	Format     string // in lower case
	Properties []Property
}

// CreateCatalog is CREATE CATALOG.
type CreateCatalog struct {
	Name, Comment string
	IfNotExists   bool
	Properties    []Property
}

// DropCatalog is DROP CATALOG.
type DropCatalog struct {
	Name     string
	IfExists bool
}

// Switch makes a catalog the current one.
type Switch struct {
	Catalog string
}

// RefreshExternal is REFRESH CATALOG, DATABASE or TABLE.
type RefreshExternal struct {
	// Catalog is empty if Table names a database or a table.
	Catalog string
	Table   TableName
}

func (*Outfile) statement()         {}
func (*CreateCatalog) statement()   {}
func (*DropCatalog) statement()     {}
func (*Switch) statement()          {}
func (*RefreshExternal) statement() {}

// ReadsFiles reports whether the call is of local() or s3().
func (f *TableFunction) ReadsFiles() bool { return f.Name == "local" || f.Name == "s3" }
