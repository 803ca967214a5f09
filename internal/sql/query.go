package sql

import (
	"strings"

	"tidemark/internal/access"
)

// Select is a query: one SELECT block or, if Branches is not empty, a set operation, which has
// only With, OrderBy and Limit besides. A parenthesised query with a second WITH, ORDER BY or LIMIT
// is a set operation of one branch.
type Select struct {
	With []CommonTable

	Distinct bool
	Items    []SelectItem
	From     Relation // nil if absent
	Where    Expr     // nil if absent
	GroupBy  []Expr
	// GroupingSets lists each set as indexes in GroupBy. It is nil for a plain GROUP BY.
	GroupingSets [][]int
	Having       Expr // nil if absent
	Qualify      Expr // nil if absent

	Branches []Branch

	OrderBy []OrderItem
	Limit   *Limit // nil if absent
}

// CommonTable is one entry of WITH.
type CommonTable struct {
	Name      string
	Columns   []string // nil if there is no list
	Query     *Select
	Recursive bool // its clause began WITH RECURSIVE
}

// SetOperator combines the rows of two queries.
type SetOperator string

// The set operators.
const (
	UnionAll      SetOperator = "UNION ALL"
	UnionDistinct SetOperator = "UNION DISTINCT"
	Intersect     SetOperator = "INTERSECT"
	Except        SetOperator = "EXCEPT"
)

// Branch is one query of a set operation. Branches combine from left to right.
type Branch struct {
	Op    SetOperator // what stands before it; empty in the first
	Query *Select
}

// SelectItem is `expr [[AS] alias]`, or a star if Expr is nil.
type SelectItem struct {
	Expr  Expr
	Alias string
	Text  string    // Expr as written, which names a column that has no alias
	Star  TableName // the qualifier of a star; empty for a plain one

	Except  []string     // the columns that a star leaves out
	Replace []SelectItem // the columns of a star, named by Alias, that take other values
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

// InformationSchema is the database of system tables. Its name and theirs ignore case.
const InformationSchema = access.InformationSchema

// FoldDatabase returns the name that a database is kept under.
func FoldDatabase(name string) string {
	if strings.EqualFold(name, InformationSchema) {
		return InformationSchema
	}
	return name
}

// TableName is [database.]name.
type TableName struct {
	Database, Name string
}

// Relation is an entry of FROM.
type Relation interface{ relation() }

// TableRef is a stored table, a view or an entry of WITH.
type TableRef struct {
	Table      TableName
	Partitions *PartitionNames // nil: all
	Alias      string
	Final      bool
	AsOf       Expr // FOR SEQUENCE AS OF; nil if absent
}

// DerivedTable is `(query) alias [(columns)]`.
type DerivedTable struct {
	Query   *Select
	Alias   string
	Columns []string // nil if there is no list
}

// TableFunction is `name("key" = "value", ..) [alias]`, such as numbers("number" = "10").
type TableFunction struct {
	Name       string // in lower case
	Properties []Property
	Alias      string
}

// LateralView is `input LATERAL VIEW function(args) alias AS column, ..`.
type LateralView struct {
	Input    Relation
	Function string // in lower case
	Args     []Expr
	Alias    string
	Columns  []string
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
func (*LateralView) relation()   {}
func (*Join) relation()          {}
