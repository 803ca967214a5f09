package plan

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/function/aggregate"
	"tidemark/internal/function/generator"
	"tidemark/internal/function/window"
)

// Window produces each row of its input, with a column for each call. Rows come out in no stated order.
type Window struct {
	Input       Node
	PartitionBy []expr.ColumnID
	OrderBy     []SortKey
	Calls       []WindowCall
	// Output has one column for each call. They follow the input's columns.
	Output []Column
	// Limit, unless 0, allows a row to be left out if so many of its partition come before it and are
	// not its peers. The calls are then right only for the other rows.
	Limit int64
}

// WindowCall is one use of a function with OVER. Exactly one of Function and Aggregate is set.
type WindowCall struct {
	Function  *window.Function
	Aggregate *aggregate.Function
	// Args are of the function's parameter types.
	Args []expr.Expr
	// Frame is always stated: the binder fills in the default.
	Frame window.Frame
}

// Expand produces each row of its input once for each set, computing Output[i] as set[i].
// Grouping sets are an Expand under an Aggregate.
type Expand struct {
	Input Node
	// Sets holds expressions over the input, of exactly the types of Output.
	Sets   [][]expr.Expr
	Output []Column
}

// Generate produces each row of its input once for each row that a function gives for it: a LATERAL VIEW.
type Generate struct {
	Input    Node
	Function *generator.Function
	// Args are of the function's parameter types.
	Args []expr.Expr
	// Passed is the columns of the input that are produced. After them comes one of Output for each result.
	Passed, Output []Column
}

// SharedID names the rows of a With or a Recursive. It is unique within a plan.
type SharedID int

// With runs Definition once, and then produces the rows of Body, whose SharedScans of ID read the result.
type With struct {
	ID               SharedID
	Definition, Body Node
}

// SharedScan reads the rows of the enclosing With or Recursive that has its ID.
type SharedScan struct {
	ID SharedID
	// Positions holds, for each column of Output, its place among the columns of those rows.
	Positions []int
	Output    []Column
}

// Recursive produces the rows of Seed and then those of each run of Step, until a run gives none.
// A SharedScan of ID in Step reads the rows of the run before. The columns of Seed and Step match
// Output by position and type.
type Recursive struct {
	ID         SharedID
	Seed, Step Node
	// Distinct drops every row that has been produced already.
	Distinct bool
	// MaxIterations is how many runs of Step may give rows. One more fails the query.
	MaxIterations int64
	Output        []Column
}

// Columns implements Node.
func (n *Window) Columns() []Column {
	if below, ok := n.Input.(*Window); ok {
		return append(below.Columns(), n.Output...) // its slice is a fresh one, so a stack copies once
	}
	return slices.Concat(n.Input.Columns(), n.Output)
}

// Columns implements Node.
func (n *Expand) Columns() []Column { return n.Output }

// Columns implements Node.
func (n *Generate) Columns() []Column { return slices.Concat(n.Passed, n.Output) }

// Columns implements Node.
func (n *With) Columns() []Column { return n.Body.Columns() }

// Columns implements Node.
func (n *SharedScan) Columns() []Column { return n.Output }

// Columns implements Node.
func (n *Recursive) Columns() []Column { return n.Output }

// Children implements Node.
func (n *Window) Children() []*Node { return []*Node{&n.Input} }

// Children implements Node.
func (n *Expand) Children() []*Node { return []*Node{&n.Input} }

// Children implements Node.
func (n *Generate) Children() []*Node { return []*Node{&n.Input} }

// Children implements Node.
func (n *With) Children() []*Node { return []*Node{&n.Definition, &n.Body} }

// Children implements Node.
func (*SharedScan) Children() []*Node { return nil }

// Children implements Node.
func (n *Recursive) Children() []*Node { return []*Node{&n.Seed, &n.Step} }
