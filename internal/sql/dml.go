package sql

// InsertMode tells what an INSERT does about the rows that are already stored.
type InsertMode uint8

// The ways to begin an INSERT.
const (
	PlainInsert     InsertMode = iota // INSERT INTO
	IgnoreInsert                      // INSERT IGNORE INTO
	ReplaceInsert                     // REPLACE INTO
	OverwriteInsert                   // INSERT OVERWRITE TABLE
)

// IncomingRow is the Table of the ColumnRef that VALUES(c) becomes in ON DUPLICATE KEY UPDATE.
const IncomingRow = "VALUES()"

// Insert is INSERT or REPLACE. Exactly one of Rows and Query is set. The form with SET becomes a
// column list and one row.
type Insert struct {
	Mode       InsertMode
	Table      TableName
	Partitions *PartitionNames // nil: all
	// WrittenPartitions is PARTITION (*), with which an overwrite replaces those that get a row.
	WrittenPartitions bool
	Label             string
	Columns           []string // nil if there is no list
	Rows              [][]Expr // a value may be *Default; lengths are not checked
	Query             *Select

	// RowAlias and RowAliasColumns are `AS n (x, y)` after the rows.
	RowAlias        string
	RowAliasColumns []string // nil if there is no list
	// OnDuplicate is the list of ON DUPLICATE KEY UPDATE. Only a PlainInsert has one.
	OnDuplicate []ColumnAssignment
}

// ColumnAssignment is `[table.]column = value`.
type ColumnAssignment struct {
	Column ColumnRef
	Value  Expr // may be *Default
}

// Update is UPDATE.
type Update struct {
	With        []CommonTable
	Table       TableRef
	Assignments []ColumnAssignment
	From        Relation // nil if absent
	Where       Expr     // nil if absent
}

// Delete is DELETE FROM.
type Delete struct {
	With  []CommonTable
	From  TableRef
	Using Relation // nil if absent
	Where Expr
}

// Merge is MERGE INTO. A clause with no condition is the last of its kind.
type Merge struct {
	With    []CommonTable
	Target  TableRef
	Source  Relation
	On      Expr
	Clauses []MergeClause
}

// MergeAction is what follows THEN in a MergeClause.
type MergeAction uint8

// The actions. Only MergeInsert is for rows that are not matched.
const (
	MergeUpdate MergeAction = iota
	MergeDelete
	MergeInsert
)

// MergeClause is `WHEN [NOT] MATCHED [AND condition] THEN action`.
type MergeClause struct {
	Condition   Expr // nil if absent
	Action      MergeAction
	Assignments []ColumnAssignment // of a MergeUpdate
	Columns     []string           // of a MergeInsert; nil if there is no list
	Values      []Expr             // of a MergeInsert; a value may be *Default
}

// Truncate is TRUNCATE TABLE.
type Truncate struct {
	Table      TableName
	Partitions *PartitionNames // nil: all
}

// BeginTransaction is BEGIN or START TRANSACTION.
type BeginTransaction struct {
	Label    string
	ReadOnly bool
}

// EndTransaction is COMMIT or ROLLBACK.
type EndTransaction struct {
	Rollback bool
}

func (*Insert) statement()           {}
func (*Update) statement()           {}
func (*Delete) statement()           {}
func (*Merge) statement()            {}
func (*Truncate) statement()         {}
func (*BeginTransaction) statement() {}
func (*EndTransaction) statement()   {}

// LoadData is LOAD DATA LOCAL INFILE.
type LoadData struct {
	File       string
	Table      TableName
	Partitions *PartitionNames
	// Separator, Enclose and LineEnd are empty unless they are given.
	Separator, Enclose, LineEnd string
	IgnoredLines                int
	// Columns has the list of fields, and then the assignments of SET.
	Columns    []ColumnMapping
	Properties []Property
}

func (*LoadData) statement() {}
