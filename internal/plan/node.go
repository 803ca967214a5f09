// Package plan defines the tree of logical operators that a query becomes.
//
// Package bind builds the tree, and package optimize then rewrites it in place. Every column has one
// expr.ColumnID throughout a plan, so a pass can move a node without renumbering anything.
package plan

import (
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/function/aggregate"
	"tidemark/internal/sql"
	"tidemark/internal/storage/index"
	"tidemark/internal/storage/shred"
	"tidemark/internal/types"
)

// Query is a plan that is ready to run.
type Query struct {
	// Root produces the columns of the result, in order, and no others.
	Root    Node
	Outputs []Output
	// KeptProduct is the most rows that a join without keys, a lateral view or a union is expected to make, and that are kept.
	KeptProduct float64
}

// Output describes one column of a result.
type Output struct {
	Name     string
	Type     types.Type
	Nullable bool
}

// Column is a column that flows between nodes. A node never lists one ID twice.
type Column struct {
	ID   expr.ColumnID
	Type types.Type
}

// Node is a logical operator. It may produce rows that have no columns, as under count(*).
type Node interface {
	// Columns lists what the node produces, in order. The caller must not change the slice.
	Columns() []Column
	// Children returns the places that hold the node's children.
	Children() []*Node
}

// Scan reads the merged rows of a table.
type Scan struct {
	Table *catalog.Table
	// Files is set in a FileScan, and only there.
	Files FileTable
	// ViewOf is set if Table holds the rows of a rollup or a synchronous view, and is the table that has that.
	ViewOf *catalog.Table
	// Partitions is nil for all of them.
	Partitions []*catalog.Partition
	// Positions holds the schema position of each column of Read. Here and in Constraints, the positions
	// after the schema's last stand for Paths.
	Positions []int
	Paths     []*shred.Path
	// Read is every column that the scan produces or filters on.
	Read []Column
	// Produced counts the leading columns of Read that the scan produces. Only Filters use the rest.
	Produced int
	// Filters must all be true of a row. Here and in other nodes, a list of conditions is to be
	// compiled as one conjunction, which tests the cheapest first and those that can fail last.
	Filters []expr.Expr
	// Constraints follow from Filters, and only prune. There is at most one for a column.
	Constraints []catalog.Constraint
	// Indexed is nil, or has for each of Filters what indexes may tell about it.
	Indexed []index.Condition
	// Alternatives, if any, follow from Filters too: a row meets all constraints of one of them.
	Alternatives [][]catalog.Constraint
	// Tombstones asks for deleted rows too.
	Tombstones bool
	// AcrossPartitions merges the rows of different partitions that agree in the table's MergeKey.
	AcrossPartitions bool
	// RuntimeFilters only drop rows that some join above would drop.
	RuntimeFilters []RuntimeFilterUse
	// Summaries lists the produced columns whose single values do not matter.
	Summaries map[expr.ColumnID]Summary
}

// Summary is all that matters of a column of a Scan, which may produce any values that agree in it.
type Summary uint8

// The summaries: the least value, the greatest, and which rows are NULL.
const (
	Least Summary = iota + 1
	Greatest
	Presence
)

// RuntimeFilterUse applies a join's RuntimeFilter to a column of a Scan.
type RuntimeFilterUse struct {
	ID int
	// Column is an index in Read.
	Column int
}

// Values produces the listed rows. There may be none.
type Values struct {
	Output []Column
	// Rows holds expressions that use no column, of exactly the types of Output.
	Rows [][]expr.Expr
}

// Numbers produces Count rows, numbered from zero.
type Numbers struct {
	// Output is one BIGINT column, or empty if nothing uses the number.
	Output []Column
	Count  int64
}

// Filter keeps the rows of which every condition is true.
type Filter struct {
	Input      Node
	Conditions []expr.Expr
}

// Project computes Output[i] as Exprs[i]. A column that passes through may keep its ID.
type Project struct {
	Input  Node
	Exprs  []expr.Expr
	Output []Column
}

// Aggregate produces a row for each distinct value of Keys, or exactly one if there are no keys.
type Aggregate struct {
	Input Node
	Keys  []expr.Expr
	Calls []AggregateCall
	// Output has a column for each key and then one for each call.
	Output []Column
}

// AggregateCall is one use of an aggregate function.
type AggregateCall struct {
	Function *aggregate.Function
	// Args are of the function's parameter types. count(*) has none.
	Args []expr.Expr
}

// JoinKind says which rows a join produces.
type JoinKind uint8

// The kinds of join. A semi join produces the rows of the named side that have a match, once each,
// and an anti join those that have none. A SingleJoin is a LeftJoin that fails if a left row has a
// second match. A MarkJoin produces each left row once, with a column that tells if it has a match.
const (
	InnerJoin JoinKind = iota
	LeftJoin
	RightJoin
	FullJoin
	LeftSemiJoin
	RightSemiJoin
	LeftAntiJoin
	RightAntiJoin
	SingleJoin
	MarkJoin
)

// Join matches two rows if all Keys are equal and all of Residual is true. Right is the side to
// build a table from, and Left probes it. With no keys every pair is tried.
type Join struct {
	Kind        JoinKind
	Left, Right Node
	Keys        []JoinKey
	Residual    []expr.Expr
	// Output is the columns, of either side or Mark, that are wanted above the join.
	Output []Column
	// Mark is the BOOLEAN column that a MarkJoin adds.
	Mark Column
	// NullAware, on a MarkJoin, makes the last key the comparison of an IN. Among the right rows that
	// meet the other keys and Residual, the mark is true if one is equal; else NULL if there is one
	// whose last key, or the left row's, is NULL; else false.
	NullAware bool
	// RuntimeFilters are built from the right side, for scans within the left or in the right side of a
	// join that comes After this one.
	RuntimeFilters []RuntimeFilter
	// After lists joins within the left side whose right sides are read before this one's.
	After []*Join
	// Hint, if there is one, keeps the inputs as they were written.
	Hint sql.JoinHint
}

// FilterForms is a set of the forms that a RuntimeFilter can take.
type FilterForms uint8

// The forms. An exact set is a list or a bitmap.
const (
	SetForm FilterForms = 1 << iota
	BloomForm
	MinMaxForm
	AllForms = SetForm | BloomForm | MinMaxForm
)

// RuntimeFilter summarizes the values that one key, or its Bound, takes on the right side of a join.
type RuntimeFilter struct {
	// ID is unique within a plan, and Key is an index in Keys.
	ID, Key int
	// Bound, if set, stands in place of Key. It is the right side's operand of an inequality, which a left
	// value must not exceed if Upper is set, and else must reach.
	Bound expr.Expr
	Upper bool
	// Barred holds the forms that the filter must not take.
	Barred FilterForms
	// Probes is about how many rows the filter will test.
	Probes int
	// Own has the join test its left rows itself, as no scan has the key.
	Own bool
}

// Source returns the expression, over the right side of its join, that the filter summarizes.
func (f RuntimeFilter) Source(join *Join) expr.Expr {
	if f.Bound != nil {
		return f.Bound
	}
	return join.Keys[f.Key].Right
}

// JoinKey is an equality between an expression over each side. The two have the same class and
// scale, so that equal values have equal physical forms, except that NaN equals NaN and -0 equals 0.
type JoinKey struct {
	Left, Right expr.Expr
	// NullSafe makes NULL equal to NULL.
	NullSafe bool
}

// NoLimit stands for a limit on rows where there is none.
const NoLimit int64 = -1

// Sort orders its input, and produces all of its columns.
type Sort struct {
	Input Node
	Keys  []SortKey
	// Limit is how many leading rows to produce, or NoLimit.
	Limit int64
}

// SortKey names a column of a Sort's input.
type SortKey struct {
	Column                 expr.ColumnID
	Descending, NullsFirst bool
}

// Limit skips Offset rows and then keeps Count. It and Project preserve the order of a Sort.
type Limit struct {
	Input         Node
	Count, Offset int64
}

// Barrier has the rows of Input, which has dropped others that the user may not see. Of all that is above it, only
// conditions that cannot fail may move below, since an error could quote a row. The optimizer removes it.
type Barrier struct {
	Input Node
}

// UnionAll produces the rows of all its inputs. The columns of each match Output by position and type.
type UnionAll struct {
	Inputs []Node
	Output []Column
}

// Columns implements Node.
func (n *Scan) Columns() []Column { return slices.Clip(n.Read[:n.Produced]) }

// Columns implements Node.
func (n *Values) Columns() []Column { return n.Output }

// Columns implements Node.
func (n *Numbers) Columns() []Column { return n.Output }

// Columns implements Node.
func (n *Filter) Columns() []Column { return n.Input.Columns() }

// Columns implements Node.
func (n *Project) Columns() []Column { return n.Output }

// Columns implements Node.
func (n *Aggregate) Columns() []Column { return n.Output }

// Columns implements Node.
func (n *Join) Columns() []Column { return n.Output }

// Columns implements Node.
func (n *Sort) Columns() []Column { return n.Input.Columns() }

// Columns implements Node.
func (n *Limit) Columns() []Column { return n.Input.Columns() }

// Columns implements Node.
func (n *Barrier) Columns() []Column { return n.Input.Columns() }

// Columns implements Node.
func (n *UnionAll) Columns() []Column { return n.Output }

// Children implements Node.
func (*Scan) Children() []*Node { return nil }

// Children implements Node.
func (*Values) Children() []*Node { return nil }

// Children implements Node.
func (*Numbers) Children() []*Node { return nil }

// Children implements Node.
func (n *Filter) Children() []*Node { return []*Node{&n.Input} }

// Children implements Node.
func (n *Project) Children() []*Node { return []*Node{&n.Input} }

// Children implements Node.
func (n *Aggregate) Children() []*Node { return []*Node{&n.Input} }

// Children implements Node.
func (n *Join) Children() []*Node { return []*Node{&n.Left, &n.Right} }

// Children implements Node.
func (n *Sort) Children() []*Node { return []*Node{&n.Input} }

// Children implements Node.
func (n *Limit) Children() []*Node { return []*Node{&n.Input} }

// Children implements Node.
func (n *Barrier) Children() []*Node { return []*Node{&n.Input} }

// Children implements Node.
func (n *UnionAll) Children() []*Node {
	places := make([]*Node, len(n.Inputs))
	for i := range n.Inputs {
		places[i] = &n.Inputs[i]
	}
	return places
}
