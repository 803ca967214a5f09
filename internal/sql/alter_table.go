package sql

// MaxAlterClauses is the most clauses in one ALTER TABLE.
const MaxAlterClauses = 4096

// AlterTable is ALTER TABLE t clause, ... The clauses apply in order, and all or none.
type AlterTable struct {
	Table   TableName
	Clauses []AlterClause
}

// AlterClause is one change that ALTER TABLE makes.
type AlterClause interface{ alterClause() }

// SetProperties is SET (..).
type SetProperties struct {
	Properties []Property
}

// EnableFeature is ENABLE FEATURE "name" [WITH PROPERTIES (..)].
type EnableFeature struct {
	Feature    string
	Properties []Property
}

func (*AlterTable) statement()      {}
func (*SetProperties) alterClause() {}
func (*EnableFeature) alterClause() {}

// RenameTables is RENAME TABLE a TO b, ..., or ALTER TABLE a RENAME b. The renames apply in order, and all or none.
type RenameTables struct {
	Renames []TableRename
}

// TableRename is one entry of RenameTables.
type TableRename struct {
	From, To TableName
}

// ReplaceTable is ALTER TABLE .. REPLACE WITH TABLE.
type ReplaceTable struct {
	Table, With TableName
	Properties  []Property
	// Materialized says that both are asynchronous views.
	Materialized bool
}

// RenameDatabase is ALTER DATABASE .. RENAME.
type RenameDatabase struct {
	From, To string
}

func (*RenameTables) statement()   {}
func (*ReplaceTable) statement()   {}
func (*RenameDatabase) statement() {}

// Recover is RECOVER DATABASE, TABLE or PARTITION. Table has only its Database in the first.
type Recover struct {
	Table     TableName
	Partition string // empty unless one is recovered
	ID        int64  // 0 for the latest of the name
	As        string // empty to keep the name
}

func (*Recover) statement() {}
