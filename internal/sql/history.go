package sql

// ExplainKey is `EXPLAIN KEY table (value, ..)`.
type ExplainKey struct {
	Table TableName
	Key   []Expr
}

// Reconcile is `ADMIN RECONCILE TABLE table [AGAINST events]`.
type Reconcile struct {
	Table   TableName
	Against *TableName // nil: the table's history
}

// Advise is ADMIN ADVISE TABLE.
type Advise struct {
	Table TableName
}

func (*ExplainKey) statement() {}
func (*Reconcile) statement()  {}
func (*Advise) statement()     {}
