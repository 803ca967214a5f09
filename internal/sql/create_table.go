package sql

// Generation is AS (expr) in the definition of a column.
type Generation struct {
	Expr Expr
	// Text is the expression as written, and Mode how it was read.
	Text string
	Mode Mode
}

// CreateTableLike is CREATE TABLE .. LIKE.
type CreateTableLike struct {
	Table, Original TableName
	IfNotExists     bool
	// Rollups names those to copy. AllRollups is WITH ROLLUP without a list.
	Rollups    []string
	AllRollups bool
}

// CreateTableAs is CREATE TABLE .. AS query. The definition has no columns.
type CreateTableAs struct {
	Definition *CreateTable
	Names      []string // nil if there is no list
	Query      *Select
}

// ModifyComment is MODIFY COMMENT or, if Column is not empty, MODIFY COLUMN .. COMMENT.
type ModifyComment struct {
	Column, Comment string
}

func (*CreateTableLike) statement() {}
func (*CreateTableAs) statement()   {}
func (*ModifyComment) alterClause() {}
