package sql

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"tidemark/internal/types"
)

// Expr is an expression as written. Parentheses leave no node, and no tree is deeper than
// MaxDepth.
type Expr interface{ expr() }

// LiteralKind tells how a literal was written.
type LiteralKind uint8

// The kinds of literal, with what Literal.Text holds for each.
const (
	NullLiteral      LiteralKind = iota // nothing
	BooleanLiteral                      // "1" or "0"
	IntegerLiteral                      // digits of any number, perhaps after "-"
	DecimalLiteral                      // "1.50", "-.5", "12."
	FloatLiteral                        // a number with an exponent: "1e300"
	StringLiteral                       // the bytes, with escapes resolved
	DateLiteral                         // the string of DATE '..'
	TimestampLiteral                    // the string of TIMESTAMP '..'
)

// Literal is a constant. A minus sign straight before a number is part of it.
type Literal struct {
	Kind LiteralKind
	Text string
	// Parameter marks the value of a question mark. A FloatLiteral then need have no exponent.
	Parameter bool
}

// ColumnRef is [[database.]table.]name.
type ColumnRef struct {
	Database, Table, Name string
}

// VariableScope tells which kind of variable a name refers to.
type VariableScope uint8

// The scopes of variables.
const (
	SessionScope VariableScope = iota // @@x, @@session.x
	GlobalScope                       // @@global.x
	UserScope                         // @x
)

// Variable is a system or user variable. Name is in lower case.
type Variable struct {
	Scope VariableScope
	Name  string
}

// Operator is a unary or binary operator, spelled as in SQL.
type Operator string

// The operators. Unary plus leaves no node.
const (
	OpNegate Operator = "unary -"
	OpBitNot Operator = "~"
	OpNot    Operator = "NOT"

	OpAdd           Operator = "+"
	OpSubtract      Operator = "-"
	OpMultiply      Operator = "*"
	OpDivide        Operator = "/"
	OpIntDivide     Operator = "DIV"
	OpModulo        Operator = "%"
	OpBitAnd        Operator = "&"
	OpBitOr         Operator = "|"
	OpBitXor        Operator = "^"
	OpEqual         Operator = "="
	OpNotEqual      Operator = "!="
	OpLess          Operator = "<"
	OpLessEqual     Operator = "<="
	OpGreater       Operator = ">"
	OpGreaterEqual  Operator = ">="
	OpNullSafeEqual Operator = "<=>"
	OpXor           Operator = "XOR"

	OpAnd Operator = "AND"
	OpOr  Operator = "OR"
)

// Unary applies OpNegate, OpBitNot or OpNot.
type Unary struct {
	Op      Operator
	Operand Expr
}

// Binary applies an arithmetic, bit or comparison operator, or OpXor.
type Binary struct {
	Op          Operator
	Left, Right Expr
}

// Logical joins two or more operands by OpAnd or OpOr. It is flat, so that a long chain is not
// a deep tree.
type Logical struct {
	Op       Operator
	Operands []Expr
}

// IsTest is what follows IS.
type IsTest uint8

// The tests of IS.
const (
	IsNull IsTest = iota
	IsTrue
	IsFalse
)

// Is is `x IS [NOT] NULL | TRUE | FALSE`.
type Is struct {
	Operand Expr
	Test    IsTest
	Not     bool
}

// Between is `x [NOT] BETWEEN low AND high`.
type Between struct {
	Operand, Low, High Expr
	Not                bool
}

// In is `x [NOT] IN (list)`. The list is never empty.
type In struct {
	Operand Expr
	List    []Expr
	Not     bool
}

// Like is `x [NOT] LIKE pattern [ESCAPE e]`, or with Regexp set `x [NOT] REGEXP pattern`.
type Like struct {
	Operand, Pattern Expr
	Escape           Expr // nil if absent
	Regexp           bool
	Not              bool
}

// Case is `CASE [operand] WHEN .. THEN .. [ELSE ..] END`.
type Case struct {
	Operand Expr // nil if absent
	Whens   []When
	Else    Expr // nil if absent
}

// When is one branch of a Case.
type When struct {
	Condition, Result Expr
}

// Cast is CAST, TRY_CAST or CONVERT. A CHAR or VARCHAR with no length becomes STRING.
type Cast struct {
	Operand Expr
	Type    types.Type
	Try     bool
}

// Interval is `INTERVAL value unit`. It may stand wherever an expression does; the binder
// accepts it only in date arithmetic.
type Interval struct {
	Value Expr
	Unit  string // year, quarter, month, week, day, hour, minute, second, millisecond or microsecond
}

// Call is a call of a scalar, aggregate or window function. Special forms become plain calls:
//
//	EXTRACT(YEAR FROM t)          year(t)
//	TRIM(LEADING t FROM s)        ltrim(s, t); likewise rtrim and trim
//	SUBSTRING(s FROM p FOR n)     substring(s, p, n)
//	POSITION(sub IN s)            locate(sub, s)
//	TIMESTAMPADD(DAY, n, t)       date_add(t, INTERVAL n DAY)
//	TIMESTAMPDIFF(DAY, a, b)      days_diff(b, a)
//	GROUP_CONCAT(x SEPARATOR s)   group_concat(x, s)
//	CURRENT_DATE, CURRENT_USER    current_date(), current_user(); likewise the other such words
//	a || b                        concat(a, b), under PIPES_AS_CONCAT
type Call struct {
	Name     string // in lower case
	Args     []Expr
	Distinct bool
	Star     bool        // count(*), which has no Args
	OrderBy  []OrderItem // within the parentheses
	Over     *Window     // nil if absent
}

// Lambda is `x -> body` or `(x, y) -> body`, as the first argument of a Call.
type Lambda struct {
	Parameters []string
	Body       Expr
}

// Window is what follows OVER.
type Window struct {
	PartitionBy []Expr
	OrderBy     []OrderItem
	Frame       *Frame // nil if absent
}

// Frame is ROWS or RANGE. Its bounds are offsets from the current row, negative before it, and
// Start is not after End. Those of a RANGE are zero or unbounded.
type Frame struct {
	Range      bool
	Start, End int64
}

// Unbounded is the offset of UNBOUNDED FOLLOWING, and its negation that of UNBOUNDED PRECEDING.
const Unbounded int64 = math.MaxInt64

// SubqueryKind tells what an expression asks of its query.
type SubqueryKind uint8

// The kinds of subquery.
const (
	ScalarSubquery SubqueryKind = iota // (query)
	ExistsSubquery                     // EXISTS (query)
	InSubquery                         // x IN (query); NOT IN is its negation
)

// Subquery is a query within an expression.
type Subquery struct {
	Kind    SubqueryKind
	Operand Expr // of an InSubquery; else nil
	Query   *Select
}

// Default is the word DEFAULT as a whole value in VALUES or SET.
type Default struct{}

func (*Literal) expr()   {}
func (*ColumnRef) expr() {}
func (*Variable) expr()  {}
func (*Unary) expr()     {}
func (*Binary) expr()    {}
func (*Logical) expr()   {}
func (*Is) expr()        {}
func (*Between) expr()   {}
func (*In) expr()        {}
func (*Like) expr()      {}
func (*Case) expr()      {}
func (*Cast) expr()      {}
func (*Interval) expr()  {}
func (*Call) expr()      {}
func (*Lambda) expr()    {}
func (*Subquery) expr()  {}
func (*Default) expr()   {}

// Children returns the expressions directly under e, in the order written, apart from those within
// a query. The caller must not change the slice.
func Children(e Expr) []Expr {
	switch e := e.(type) {
	case *Unary:
		return []Expr{e.Operand}
	case *Binary:
		return []Expr{e.Left, e.Right}
	case *Logical:
		return e.Operands
	case *Is:
		return []Expr{e.Operand}
	case *Between:
		return []Expr{e.Operand, e.Low, e.High}
	case *In:
		return append([]Expr{e.Operand}, e.List...)
	case *Like:
		return appendPresent([]Expr{e.Operand, e.Pattern}, e.Escape)
	case *Case:
		children := appendPresent(nil, e.Operand)
		for _, when := range e.Whens {
			children = append(children, when.Condition, when.Result)
		}
		return appendPresent(children, e.Else)
	case *Cast:
		return []Expr{e.Operand}
	case *Lambda:
		return []Expr{e.Body}
	case *Interval:
		return []Expr{e.Value}
	case *Call:
		children := appendKeys(slices.Clip(e.Args), e.OrderBy)
		if e.Over != nil {
			children = appendKeys(append(children, e.Over.PartitionBy...), e.Over.OrderBy)
		}
		return children
	case *Subquery:
		return appendPresent(nil, e.Operand)
	}
	return nil
}

// FreeNames returns the first part of each name in e, outside any query, unless it is the parameter of a lambda in e.
func FreeNames(e Expr) (names []string) {
	if ref, ok := e.(*ColumnRef); ok {
		return []string{cmp.Or(ref.Database, ref.Table, ref.Name)}
	}
	for _, child := range Children(e) {
		names = append(names, FreeNames(child)...)
	}
	if lambda, ok := e.(*Lambda); ok {
		for _, parameter := range lambda.Parameters {
			names = slices.DeleteFunc(names, func(name string) bool { return strings.EqualFold(name, parameter) })
		}
	}
	return names
}

func appendKeys(list []Expr, keys []OrderItem) []Expr {
	for _, key := range keys {
		list = append(list, key.Expr)
	}
	return list
}

func appendPresent(list []Expr, e Expr) []Expr {
	if e == nil {
		return list
	}
	return append(list, e)
}
