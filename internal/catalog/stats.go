package catalog

// ColumnStats estimates a column for the optimizer. It may lag the table, so it proves nothing.
type ColumnStats struct {
	// Distinct is at least 1, and at most the table's rows if it has any.
	Distinct float64
	HasNull  bool
	Range    Range
}
