// Package derive lays out the stored rows of a rollup or a synchronous view, and computes how they change when
// rows enter or leave its table. Storage merges those changes by the ordinary rule of the layout's key model.
package derive

import (
	"fmt"
	"slices"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/function/aggregate"
	"tidemark/internal/types"
)

// Definition is the query that a rollup or a view stands for. The ID of a column in it is its position in the table.
type Definition struct {
	Where []expr.Expr
	// Plain has the grouping expressions if it Aggregates. Otherwise it has all, and rows are sorted by the first Sorted.
	Plain      []expr.Expr
	Sorted     int
	Aggregates bool
	// Calls are of count, sum, min, max, bitmap_union, hll_union and EveryValue.
	Calls []Call
	// Fields describes the columns as they were declared.
	Fields []Field
	Zone   *time.Location
}

// Call is one use of an aggregate function.
type Call struct {
	Function *aggregate.Function
	Args     []expr.Expr
}

// Field is a declared column.
type Field struct {
	catalog.Column
	Key bool
	// Aggregate is the function of a column that has one, and Text the expression of a view's column.
	Aggregate, Text string
}

// Definer binds the query of a view.
type Definer func(table *catalog.Schema, view *catalog.Rollup) (*Definition, error)

// EveryValue names the call whose stored rows have, between them, each value of its argument in their group.
const EveryValue = "every_value"

// EveryValueOf returns that call.
func EveryValueOf(arg expr.Expr) Call {
	function := &aggregate.Function{Name: EveryValue, Params: []types.Type{arg.Type()}, Result: arg.Type(), Nullable: true}
	return Call{Function: function, Args: []expr.Expr{arg}}
}

// merges says how the stored results of an aggregate combine, if they need never be taken apart.
var merges = map[string]catalog.Merge{
	"sum": catalog.MergeSum, "min": catalog.MergeMin, "max": catalog.MergeMax,
	"bitmap_union": catalog.MergeBitmapUnion, "hll_union": catalog.MergeHLLUnion,
}

// AggregateOf returns the function that gives a column's merged value from the values that were written, or "".
func AggregateOf(merge catalog.Merge) string {
	for name, its := range merges {
		if its == merge {
			return name
		}
	}
	return ""
}

// ColumnAt returns a reference to the column at a position.
func ColumnAt(schema *catalog.Schema, position int) expr.Expr {
	return expr.NewColumn(expr.ColumnID(position), schema.Columns[position].Name, schema.Columns[position].Type)
}

// maxSorted is the most columns that sort the rows of a copy whose order is not given.
const maxSorted = 3

// ImpliedOrder counts the leading expressions that sort the rows of a copy whose order is not given.
func ImpliedOrder(plain []expr.Expr) int {
	n := 0
	for n < min(len(plain), maxSorted) && Sorts(plain[n].Type()) {
		n++
	}
	return n
}

// Sorts reports whether stored rows can be sorted by values of a type as they are.
func Sorts(t types.Type) bool { return t.Kind.IsScalar() && !t.Kind.IsFloat() }

// defineRollup returns the definition of a list of columns. It aggregates if it leaves out a key of an Aggregate
// table, and has no column that only whole keys can merge.
func defineRollup(table *catalog.Schema, rollup *catalog.Rollup) (*Definition, error) {
	positions := rollup.Positions(table)
	if slices.Contains(positions, -1) {
		return nil, fmt.Errorf("the table has lost a column of rollup '%s'", rollup.Name)
	}
	isKey := func(position int) bool { return slices.Contains(table.Key, position) }
	d := &Definition{Zone: time.UTC, Aggregates: table.Model == catalog.Aggregate}
	d.Aggregates = d.Aggregates && slices.ContainsFunc(table.Key, func(key int) bool {
		return !table.Columns[key].Hidden() && !slices.Contains(positions, key)
	}) && !slices.ContainsFunc(positions, func(position int) bool {
		return !isKey(position) && AggregateOf(table.Columns[position].Merge) == ""
	})
	for _, position := range positions {
		column := ColumnAt(table, position)
		if d.Fields = append(d.Fields, Field{Column: table.Columns[position]}); !d.Aggregates || isKey(position) {
			d.Plain = append(d.Plain, column)
			continue
		}
		function, args, err := expr.Builder{}.Aggregate(AggregateOf(table.Columns[position].Merge), []expr.Expr{column}, false, nil)
		if err != nil {
			return nil, err
		}
		d.Calls = append(d.Calls, Call{Function: function, Args: args})
	}
	if table.Model == catalog.Duplicate {
		d.Sorted = ImpliedOrder(d.Plain)
	}
	for table.Model != catalog.Duplicate && d.Sorted < len(positions) && isKey(positions[d.Sorted]) {
		d.Sorted++
	}
	for i := range d.Sorted {
		d.Fields[i].Key = true
	}
	return d, nil
}
