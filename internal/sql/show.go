package sql

import (
	"tidemark/internal/access"
)

// ShowSubject is what a Show lists: the words after SHOW, in upper case.
type ShowSubject string

// The subjects that are told apart by name.
const (
	ShowColumns      ShowSubject = "COLUMNS" // also DESC
	ShowVariables    ShowSubject = "VARIABLES"
	ShowWarnings     ShowSubject = "WARNINGS"
	ShowTransactions ShowSubject = "TRANSACTION"
	// ShowFunctionColumns is DESC FUNCTION.
	ShowFunctionColumns ShowSubject = "FUNCTION COLUMNS"
	// For these two, Show.Table names the job, and Show.Full is ALL.
	ShowRoutineLoad       ShowSubject = "ROUTINE LOAD"
	ShowCreateRoutineLoad ShowSubject = "CREATE ROUTINE LOAD"
)

// Show is SHOW or DESC.
type Show struct {
	Subject      ShowSubject
	Full, Global bool
	// Table is what the statement is about, as far as it says: perhaps only a database.
	Table TableName
	// Catalog is the one that SHOW DATABASES or SHOW CREATE CATALOG is about.
	Catalog  string
	Function *TableFunction
	// Rollup names a synchronous view of Table, or is empty.
	Rollup string
	// User is whom SHOW GRANTS is for. It is zero for the current account.
	User       access.Identity
	Partitions *PartitionNames // nil if absent
	Like       Expr            // nil if absent
	Where      Expr            // nil if absent
	OrderBy    []OrderItem
	Limit      *Limit // nil if absent
}
