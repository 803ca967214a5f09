package sql

// RollupDefinition is a rollup's name and columns.
type RollupDefinition struct {
	Name    string
	Columns []string
	// From names the rollup that has all of the columns, or is empty.
	From string
}

// AddRollups is ADD ROLLUP.
type AddRollups struct{ Rollups []RollupDefinition }

// DropRollups is DROP ROLLUP.
type DropRollups struct{ Names []string }

// RenameRollup is RENAME ROLLUP.
type RenameRollup struct{ Name, To string }

// CancelRollups is CANCEL ALTER TABLE ROLLUP or MATERIALIZED VIEW.
type CancelRollups struct{ Table TableName }

func (*CancelRollups) statement()  {}
func (*AddRollups) alterClause()   {}
func (*DropRollups) alterClause()  {}
func (*RenameRollup) alterClause() {}
