package sql

// Select is a query: one SELECT block or, if Union is not empty, a union of queries, which has
// only OrderBy and Limit besides. A parenthesised query followed by a second ORDER BY or LIMIT
// is a union of one branch.
type Select struct {
	Distinct bool
	Items    []SelectItem
	From     Relation // nil if absent
	Where    Expr     // nil if absent
	GroupBy  []Expr
	Having   Expr // nil if absent

	Union []UnionBranch

	OrderBy []OrderItem
	Limit   *Limit // nil if absent
}

// UnionBranch is one query of a union. Branches combine from left to right.
type UnionBranch struct {
	Query    *Select
	Distinct bool // UNION [DISTINCT] rather than UNION ALL stands before it; false in the first
}

// SelectItem is `expr [[AS] alias]`, or a star if Expr is nil.
type SelectItem struct {
	Expr  Expr
	Alias string
	Text  string    // Expr as written, which names a column that has no alias
	Star  TableName // the qualifier of a star; empty for a plain one
}

// OrderItem is one key of ORDER BY.
type OrderItem struct {
	Expr       Expr
	Descending bool
	NullsFirst bool // as written, or else the default: true in ascending order
}

// Limit is LIMIT with its offset. Neither is negative; numbers past 2^63 - 1 are cut to that.
type Limit struct {
	Count, Offset int64
}

// TableName is [database.]name.
type TableName struct {
	Database, Name string
}

// Relation is an entry of FROM.
type Relation interface{ relation() }

// TableRef is a stored table.
type TableRef struct {
	Table      TableName
	Partitions []string // nil: all
	Alias      string
}

// DerivedTable is `(query) alias`.
type DerivedTable struct {
	Query *Select
	Alias string
}

// TableFunction is `name("key" = "value", ..) [alias]`, such as numbers("number" = "10").
type TableFunction struct {
	Name       string // in lower case
	Properties []Property
	Alias      string
}

// JoinKind is the kind of a join.
type JoinKind uint8

// The kinds of join. CROSS JOIN and the comma are an InnerJoin with no condition.
const (
	InnerJoin JoinKind = iota
	LeftJoin
	RightJoin
	FullJoin
	LeftSemiJoin
	RightSemiJoin
	LeftAntiJoin
	RightAntiJoin
)

// Join has at most one of On and Using; only an InnerJoin may have neither.
type Join struct {
	Kind        JoinKind
	Left, Right Relation
	On          Expr
	Using       []string
	Hint        JoinHint
}

// JoinHint is the word in brackets after JOIN.
type JoinHint uint8

// The hints. None changes a result.
const (
	NoHint JoinHint = iota
	BroadcastHint
	ShuffleHint
)

func (*TableRef) relation()      {}
func (*DerivedTable) relation()  {}
func (*TableFunction) relation() {}
func (*Join) relation()          {}
