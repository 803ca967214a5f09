// Package expr holds typed, bound expressions and evaluates them over batches.
//
// Trees are immutable and come from a Builder or from the New functions, which insert implicit
// casts, fold constants and leave one normal form for the planner to read. An Evaluator, a
// Projection or a Filter is compiled from a tree for one goroutine.
package expr

import (
	"tidemark/internal/function"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// Expr is a bound expression: a pointer to one of the node types in this file.
type Expr interface {
	Type() types.Type
	// Children returns the expressions directly below. The caller must not change the slice.
	Children() []Expr
}

// ColumnID names a column throughout one plan.
type ColumnID int32

// Column is a reference to an input column.
type Column struct {
	ID   ColumnID
	Name string // for display only
	typ  types.Type
}

// Constant is a known value.
type Constant struct {
	Value types.Value
	typ   types.Type
}

// Compare applies =, !=, <, <=, >, >= or <=>. Its sides have one class and one scale, so that
// their physical values compare, and hash as join keys, directly. A constant stands on the
// right, is not NULL, and if Integral has the type of the left side. BETWEEN is an And of two.
type Compare struct {
	Op          sql.Operator
	Left, Right Expr
}

// In tests for membership in a list of constants, which are in the operand's type, ascending,
// distinct and not NULL. Any other list becomes an Or.
type In struct {
	Operand Expr
	Values  []types.Value
	Not     bool
}

// IsNull is IS NULL, or IS NOT NULL.
type IsNull struct {
	Operand Expr
	Not     bool
}

// And has two or more BOOLEAN operands, none of them an And.
type And struct{ Operands []Expr }

// Or has two or more BOOLEAN operands, none of them an Or.
type Or struct{ Operands []Expr }

// Not negates a BOOLEAN operand into which the negation could not be pushed.
type Not struct{ Operand Expr }

// Case gives the result of the first condition that is true, or Else. Every result has Else's
// type.
type Case struct {
	Whens []When
	Else  Expr
}

// When is one branch of a Case.
type When struct{ Condition, Result Expr }

// Coalesce gives the first of its operands, all of one type, that is not NULL.
type Coalesce struct{ Operands []Expr }

// Call applies a scalar function, an arithmetic operator, a pattern match or a cast.
type Call struct {
	Function *function.Bound
	Args     []Expr
}

var boolean = types.Of(types.Boolean)

// NewColumn returns a reference to a column.
func NewColumn(id ColumnID, name string, t types.Type) *Column {
	return &Column{ID: id, Name: name, typ: t}
}

// NewConstant returns a constant. v must be a value of type t.
func NewConstant(t types.Type, v types.Value) *Constant { return &Constant{Value: v, typ: t} }

// NewNull returns the NULL of type t.
func NewNull(t types.Type) *Constant { return NewConstant(t, types.NullValue()) }

// NewBool returns TRUE or FALSE.
func NewBool(v bool) *Constant { return NewConstant(boolean, types.BoolValue(v)) }

// NewString returns a VARCHAR constant, or a STRING one if s is too long for that.
func NewString(s string) *Constant {
	t := types.Of(types.Varchar)
	if len(s) > int(t.Length) {
		t = types.Of(types.String)
	}
	return NewConstant(t, types.Value{Bytes: s})
}

// Type implements Expr.
func (e *Column) Type() types.Type { return e.typ }

// Type implements Expr.
func (e *Constant) Type() types.Type { return e.typ }

// Type implements Expr.
func (*Compare) Type() types.Type { return boolean }

// Type implements Expr.
func (*In) Type() types.Type { return boolean }

// Type implements Expr.
func (*IsNull) Type() types.Type { return boolean }

// Type implements Expr.
func (*And) Type() types.Type { return boolean }

// Type implements Expr.
func (*Or) Type() types.Type { return boolean }

// Type implements Expr.
func (*Not) Type() types.Type { return boolean }

// Type implements Expr.
func (e *Case) Type() types.Type { return e.Else.Type() }

// Type implements Expr.
func (e *Coalesce) Type() types.Type { return e.Operands[0].Type() }

// Type implements Expr.
func (e *Call) Type() types.Type { return e.Function.Result }

// Children implements Expr.
func (*Column) Children() []Expr { return nil }

// Children implements Expr.
func (*Constant) Children() []Expr { return nil }

// Children implements Expr.
func (e *Compare) Children() []Expr { return []Expr{e.Left, e.Right} }

// Children implements Expr.
func (e *In) Children() []Expr { return []Expr{e.Operand} }

// Children implements Expr.
func (e *IsNull) Children() []Expr { return []Expr{e.Operand} }

// Children implements Expr.
func (e *And) Children() []Expr { return e.Operands }

// Children implements Expr.
func (e *Or) Children() []Expr { return e.Operands }

// Children implements Expr.
func (e *Not) Children() []Expr { return []Expr{e.Operand} }

// Children implements Expr.
func (e *Coalesce) Children() []Expr { return e.Operands }

// Children implements Expr.
func (e *Call) Children() []Expr { return e.Args }

// Children returns each condition followed by its result, and then Else.
func (e *Case) Children() []Expr {
	children := make([]Expr, 0, 2*len(e.Whens)+1)
	for _, when := range e.Whens {
		children = append(children, when.Condition, when.Result)
	}
	return append(children, e.Else)
}
