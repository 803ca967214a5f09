package derive

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"
	"sync"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// View is a rollup or a synchronous view under one schema of its table.
type View struct {
	*Definition
	Rollup *catalog.Rollup
	// Base is the schema of the table, and Reads has the positions in it of the columns that the view uses.
	Base  *catalog.Schema
	Reads []int
	// Schema is that of the stored rows. Those that were stored under the same Signature, which is never 0, fit it.
	Schema    *catalog.Schema
	Signature uint64
	// Retracts says that a row can leave the view, given only its values.
	Retracts bool

	// inputs are computed from each row of the table, and sources says what each stored column makes of them.
	inputs  []expr.Expr
	sources []source
	// families counts the stored rows that each row of the table makes. If they are several, the first column numbers them.
	families int
	// outputs has one for each of Plain and Calls.
	outputs  []output
	derivers sync.Pool
}

// output is a value over the stored columns, which the rows of one family give. In the others it changes no aggregate.
type output struct {
	value  expr.Expr
	family int
}

// source is how a stored column is filled in the rows of its family, or in those of allFamilies.
type source struct {
	form          form
	input, family int
}

const allFamilies = -1

// New lays out a rollup or a view of a table.
func New(table *catalog.Schema, rollup *catalog.Rollup, defineView Definer) (*View, error) {
	define := defineRollup
	if rollup.IsView() {
		define = defineView
	}
	definition, err := define(table, rollup)
	if err != nil {
		return nil, err
	}
	v := &View{Definition: definition, Rollup: rollup, Base: table, families: 1}
	v.Schema = &catalog.Schema{Model: table.Model, Compression: table.Compression}
	if !v.Aggregates {
		v.layOutCopy()
	} else if err := v.layOutGroups(); err != nil {
		return nil, err
	}
	for _, id := range expr.Columns(slices.Concat(v.Where, v.inputs)...) {
		v.Reads = append(v.Reads, int(id))
	}
	v.sign()
	return v, nil
}

func (v *View) sign() {
	digest := fnv.New64a()
	text := fmt.Append(nil, v.Rollup.ID, v.Schema.Model, v.Schema.Key, v.sources)
	for _, column := range v.Schema.Columns {
		text = fmt.Append(text, column.ID, column.Merge, unbounded(column.Type))
	}
	for _, position := range v.Reads {
		text = fmt.Append(text, v.Base.Columns[position].ID, unbounded(v.Base.Columns[position].Type))
	}
	if v.Rollup.IsView() { // what a MATCH in it means changes with the table's indexes
		for _, e := range slices.Concat(v.Where, v.inputs) {
			text = fmt.Append(text, expr.String(e))
		}
	}
	_, _ = digest.Write(text) // a hash takes anything
	v.Signature = max(digest.Sum64(), 1)
}

// unbounded names a type without the limits whose widening changes no stored value.
func unbounded(t types.Type) string {
	switch {
	case t.Kind.IsString():
		t = types.Of(types.String)
	case t.Kind.IsInteger():
		t = types.Of(types.LargeInt)
	case t.Kind == types.Decimal:
		t = types.DecimalOf(types.MaxPrecision, int(t.Scale))
	}
	return t.String()
}

// firstOwnID is above the ID of any column of a table.
const firstOwnID = 1 << 30

// add appends a stored column, and returns a reference to it. One that copies a column of the table has its ID.
func (v *View) add(column catalog.Column, form form, input expr.Expr, family int) expr.Expr {
	position, from := len(v.Schema.Columns), source{form: form, input: -1, family: family}
	if input != nil {
		if from.input = expr.IndexOfEqual(v.inputs, input); from.input < 0 {
			from.input, v.inputs = len(v.inputs), append(v.inputs, input)
		}
	}
	if known := slices.Index(v.sources, from); known >= 0 && v.Schema.Columns[known].Merge == column.Merge && column.Role == catalog.Declared {
		return ColumnAt(v.Schema, known)
	}
	column.ID = catalog.ColumnID(firstOwnID + position)
	if bare, ok := input.(*expr.Column); ok && form == copied && family == allFamilies {
		column.ID = v.Base.Columns[bare.ID].ID
	}
	v.Schema.Columns, v.sources = append(v.Schema.Columns, column), append(v.sources, from)
	return ColumnAt(v.Schema, position)
}

// addKey is add for the next column of the key.
func (v *View) addKey(column catalog.Column, form form, input expr.Expr, family int) expr.Expr {
	added := v.add(column, form, input, family)
	if position := int(added.(*expr.Column).ID); !slices.Contains(v.Schema.Key, position) {
		v.Schema.Key = append(v.Schema.Key, position)
	}
	return added
}

// columnFor describes a column that holds the values of an expression.
func (v *View) columnFor(e expr.Expr) catalog.Column {
	return catalog.Column{Name: expr.String(e), Type: e.Type(), Nullable: v.nullable(e)}
}

func (v *View) nullable(e expr.Expr) bool {
	return expr.Nullable(e, func(id expr.ColumnID) bool { return v.Base.Columns[id].Nullable })
}

// layOutCopy keeps a row for each of the table's, under the table's model. Outside Duplicate tables its key
// ends in what it lacks of the table's, and a row leaves a copy of a Unique table by a tombstone.
func (v *View) layOutCopy() {
	for i, e := range v.Plain {
		column, add := v.columnFor(e), v.add
		if bare, ok := e.(*expr.Column); ok {
			column.Merge, column.Domain = v.Base.Columns[bare.ID].Merge, v.Base.Columns[bare.ID].Domain
		}
		if i < v.Sorted {
			add = v.addKey
		}
		v.outputs = append(v.outputs, output{value: add(column, copied, e, allFamilies)})
	}
	if v.Base.Model == catalog.Duplicate {
		return
	}
	for _, position := range v.Base.Key {
		key := ColumnAt(v.Base, position)
		v.addKey(v.columnFor(key), copied, key, allFamilies)
	}
	if v.Retracts = v.Base.Model == catalog.Unique; v.Retracts {
		v.Schema.MergeOnWrite = true
		v.add(catalog.Column{Name: catalog.DeleteSignName, Type: types.Of(types.TinyInt), Role: catalog.DeleteSign}, leaving, nil, allFamilies)
		v.add(catalog.Column{Name: catalog.VersionName, Type: bigint, Role: catalog.CommitVersion}, unwritten, nil, allFamilies)
	}
}

// Holds reports whether all the rows that a stored row is made of agree in a column of the table, which it has.
func (v *View) Holds(id catalog.ColumnID) bool {
	position := v.Schema.Position(id)
	return position >= 0 && (v.Schema.Model != catalog.Aggregate || slices.Contains(v.Schema.Key, position))
}

// Table returns what stands for the stored rows in a scan.
func (v *View) Table(base *catalog.Table) *catalog.Table {
	table := &catalog.Table{ID: base.ID, Name: v.Rollup.Name, Schema: v.Schema, Partitions: base.Partitions, Derived: v.Signature}
	for _, position := range base.HashBy {
		id := base.Schema.Columns[position].ID
		if table.HashBy = append(table.HashBy, v.Schema.Position(id)); !v.Holds(id) {
			table.HashBy = nil
			break
		}
	}
	return table
}

// Read returns the value of each of Plain and Calls over the stored columns, and the conditions that pick the stored
// rows without which the used ones would be wrong. Several of those rows may belong to one group.
func (v *View) Read(used []bool) (values, conditions []expr.Expr, err error) {
	var families []expr.Expr
	for i, output := range v.outputs {
		if values = append(values, output.value); used[i] && i >= len(v.Plain) {
			families = append(families, integer(output.family))
		}
	}
	if v.families == 1 {
		return values, nil, nil
	}
	if families == nil {
		families = []expr.Expr{integer(0)}
	}
	wanted, err := expr.Builder{}.In(ColumnAt(v.Schema, 0), families, false)
	return values, []expr.Expr{wanted}, err
}

// Weights returns, for each family that the used calls need, about how many rows of the table give such a result
// in the time that one of its rows takes, which has to be merged with the others of its key first.
func (v *View) Weights(used []bool) map[int]int {
	ofExtremes, ofOthers := 16, 2
	if v.Base.MergesOnRead() {
		ofExtremes, ofOthers = 1, 1
	}
	weights := map[int]int{}
	for i, call := range v.Calls {
		at, weight := len(v.Plain)+i, ofOthers
		family, name := v.outputs[at].family, call.Function.Name
		if family > 0 && (name == "min" || name == "max") {
			weight = ofExtremes
		}
		if used[at] {
			weights[family] = min(weight, cmp.Or(weights[family], weight))
		}
	}
	if len(weights) == 0 && v.Aggregates {
		weights[0] = ofOthers
	}
	return weights
}

// HasFamilies reports whether the first stored column numbers them.
func (v *View) HasFamilies() bool { return v.families > 1 }

var bigint = types.Of(types.BigInt)

func integer(n int) expr.Expr { return expr.NewConstant(bigint, types.IntValue(int64(n))) }

// provided returns value where left op right is true, and elsewhere otherwise, which may be nil.
func provided(left expr.Expr, op sql.Operator, right int, value, otherwise expr.Expr) (expr.Expr, error) {
	condition, err := expr.Builder{}.Binary(op, left, integer(right))
	if err != nil {
		return nil, err
	}
	return expr.Builder{}.Case(nil, []expr.When{{Condition: condition, Result: value}}, otherwise)
}
