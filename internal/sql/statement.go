// Package sql declares the syntax trees of statements, and how their parts are written back as text.
package sql

import "tidemark/internal/types"

// Statement is one parsed statement. Its strings may share memory with the parsed text.
type Statement interface{ statement() }

// ColumnMapping is one entry of a load's column list: `name`, or `name = expr`.
type ColumnMapping struct {
	Name string
	Expr Expr // nil for a field of the input
}

// Property is `"key" = "value"`.
type Property struct {
	Key, Value string
}

// CreateDatabase is CREATE DATABASE.
type CreateDatabase struct {
	Name        string
	IfNotExists bool
}

// DropDatabase is DROP DATABASE.
type DropDatabase struct {
	Name            string
	IfExists, Force bool
}

// KeyModel is the word before KEY in CREATE TABLE.
type KeyModel string

// The key clauses.
const (
	NoKeyClause  KeyModel = ""
	DuplicateKey KeyModel = "DUPLICATE"
	AggregateKey KeyModel = "AGGREGATE"
	UniqueKey    KeyModel = "UNIQUE"
)

// Dialect is whose words a table is defined in.
type Dialect uint8

// The dialects. They are stored, so new ones go last.
const (
	Doris Dialect = iota
	MySQL
	ClickHouse
)

// CreateTable is CREATE TABLE.
type CreateTable struct {
	Dialect      Dialect
	Table        TableName
	IfNotExists  bool
	Columns      []ColumnDefinition
	Indexes      []IndexDefinition
	Model        KeyModel
	Keys         []string
	Comment      string
	Partitioning *Partitioning // nil if absent
	Distribution *Distribution // nil if absent
	Properties   []Property

	// Indexed lists the columns of MySQL's secondary indexes, which may repeat.
	Indexed []string
	// FirstAutoValue is MySQL's table option AUTO_INCREMENT, or 0.
	FirstAutoValue int64
	// MergeTree is set in the ClickHouse dialect, where Model stands for the engine.
	MergeTree *MergeTree
	Rollups   []RollupDefinition
}

// MergeTree is the arguments of one of ClickHouse's engines, and the clauses after it.
type MergeTree struct {
	Version, Deleted string   // of ReplacingMergeTree; empty if absent
	Summed           []string // of SummingMergeTree; nil if absent

	PartitionBy, PrimaryKey, OrderBy []KeyTerm
}

// KeyTerm is a column or, if Function is not empty, that function of it.
type KeyTerm struct {
	Function, Column string
}

// ColumnDefinition is one column of CREATE TABLE.
type ColumnDefinition struct {
	Name        string
	Type        types.Type
	Domain      types.Domain
	Key         bool
	Aggregation string // in upper case; empty if absent
	Null        bool   // NULL was written
	NotNull     bool
	Default     Expr        // nil, a *Literal, or a *Call such as current_timestamp(3)
	OnUpdate    Expr        // likewise
	Generation  *Generation // nil unless the column is generated
	Comment     string

	AutoIncrement bool
	AutoStart     int64 // of an AutoIncrement column; -1 if it is not given
}

// DropTable is DROP TABLE.
type DropTable struct {
	Table           TableName
	IfExists, Force bool
}

// ViewConflict tells what a view's definition does about an existing view of its name.
type ViewConflict uint8

// The ways to define a view.
const (
	CreateNewView       ViewConflict = iota // CREATE VIEW
	KeepExistingView                        // CREATE VIEW IF NOT EXISTS
	CreateOrReplaceView                     // CREATE OR REPLACE VIEW
	AlterExistingView                       // ALTER VIEW
)

// DefineView is CREATE VIEW or ALTER VIEW.
type DefineView struct {
	View     TableName
	Conflict ViewConflict
	Columns  []string // nil if there is no list
	// ColumnComments holds, by position in Columns, the comments that are given.
	ColumnComments map[int]string
	Comment        string
	// Text is the query as written, and Mode how it was read.
	Text string
	Mode Mode
}

// DropView is DROP VIEW.
type DropView struct {
	View     TableName
	IfExists bool
}

// CompactTable is ADMIN COMPACT TABLE or OPTIMIZE TABLE.
type CompactTable struct {
	Table TableName
}

// Use is USE.
type Use struct {
	Database string
}

// Set is SET. SET NAMES and SET TRANSACTION become assignments to their variables.
type Set struct {
	Assignments []Assignment
}

// Assignment is one entry of SET. A bare word given to a system variable becomes a string.
type Assignment struct {
	Variable Variable
	Value    Expr // may be *Default
}

// Hinted is a statement with SET_VAR hints, which hold while it runs.
type Hinted struct {
	Settings  Set
	Statement Statement
}

// Explain is EXPLAIN [ANALYZE].
type Explain struct {
	Query   *Select
	Analyze bool
}

// Kill is KILL [CONNECTION] or, with QueryOnly set, KILL QUERY.
type Kill struct {
	ConnectionID int64
	QueryOnly    bool
}

// AnalyzeTable is ANALYZE TABLE.
type AnalyzeTable struct {
	Table TableName
}

func (*Explain) statement()        {}
func (*Hinted) statement()         {}
func (*DefineView) statement()     {}
func (*DropView) statement()       {}
func (*Kill) statement()           {}
func (*AnalyzeTable) statement()   {}
func (*Select) statement()         {}
func (*CreateDatabase) statement() {}
func (*DropDatabase) statement()   {}
func (*CreateTable) statement()    {}
func (*DropTable) statement()      {}
func (*CompactTable) statement()   {}
func (*Use) statement()            {}
func (*Set) statement()            {}
func (*Show) statement()           {}
