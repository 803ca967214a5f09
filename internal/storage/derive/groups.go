package derive

import (
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// An aggregating view is stored as an Aggregate table, to which a row that leaves adds the negatives of what it
// added as it entered. What does not add up exactly gets a family of stored rows of its own, with a longer key:
//
//	family 0         a row for each group: its count, its exact sums, and all that never has to be taken apart
//	a value's        a row for each group and value, with its count: for MIN, MAX, sets and distinct counts
//	a float sum's    a row for each group and range of exponents, with the exact total of the mantissas
//
// A row whose totals have all come to zero is hidden, and then dropped.

// family is one of those after the first.
type family struct {
	of    expr.Expr
	float bool
}

// familyFor returns the family that a call needs, if it needs one.
func (v *View) familyFor(call Call) (_ family, needed bool) {
	switch name := call.Function.Name; {
	case name == EveryValue:
		return family{of: call.Args[0]}, true
	case v.Base.Model != catalog.Unique || addsUp(call):
		return family{}, false
	case name == "sum":
		return family{of: call.Args[0], float: true}, true
	}
	// A set of one member is kept as the column that gives it, which other calls may share.
	arg := call.Args[0]
	if columns := expr.Columns(arg); arg.Type().Kind.IsSketch() && len(columns) == 1 && !expr.CanFail(arg) {
		arg = ColumnAt(v.Base, int(columns[0]))
	}
	return family{of: arg}, true
}

func addsUp(call Call) bool {
	return call.Function.Name == "count" || call.Function.Name == "sum" && !call.Function.Result.Kind.IsFloat()
}

// groupLayout is the state of laying out an aggregating view.
type groupLayout struct {
	*View
	others []family
	// keys has the value or the scale of each of the other families.
	keys []expr.Expr
	rows expr.Expr
}

func (v *View) layOutGroups() error {
	l := groupLayout{View: v}
	v.Schema.Model, v.Retracts = catalog.Aggregate, v.Base.Model != catalog.Aggregate
	numbers := make([]int, len(v.Calls))
	for i, call := range v.Calls {
		if f, needed := v.familyFor(call); needed {
			numbers[i] = l.number(f)
		} else if !addsUp(call) {
			v.Retracts = false
		}
	}
	v.families = 1 + len(l.others)
	v.Schema.HidesZeroTotals, v.Schema.DropsZeroTotals = v.Retracts, v.Retracts
	l.addKeys()
	if v.Base.Model != catalog.Aggregate {
		l.rows = v.add(total("count(*)", bigint), weight, nil, allFamilies)
	}
	for i, call := range v.Calls {
		value, err := l.addCall(call, numbers[i])
		if err != nil {
			return err
		}
		v.outputs = append(v.outputs, output{value: value, family: numbers[i]})
	}
	return nil
}

func (l *groupLayout) number(f family) int {
	at := slices.IndexFunc(l.others, func(other family) bool { return other.float == f.float && expr.Equal(other.of, f.of) })
	if at < 0 {
		at, l.others = len(l.others), append(l.others, f)
	}
	return 1 + at
}

func (l *groupLayout) addKeys() {
	if l.families > 1 || len(l.Plain) == 0 {
		l.addKey(catalog.Column{Name: "family", Type: bigint}, numbered, nil, allFamilies)
	}
	for _, e := range l.Plain {
		l.outputs = append(l.outputs, output{value: l.addValueKey(l.columnFor(e), e, allFamilies)})
	}
	for i, f := range l.others {
		column := l.columnFor(f.of)
		if column.Nullable = true; !f.float {
			l.keys = append(l.keys, l.addValueKey(column, f.of, 1+i))
			continue
		}
		l.addKey(catalog.Column{Name: "exponent", Type: bigint, Nullable: true}, exponent, f.of, 1+i)
		column.Name, column.Merge = "scale", catalog.MergeFirst
		l.keys = append(l.keys, l.add(column, scale, f.of, 1+i))
	}
}

// addValueKey keeps the values of an expression apart. One that rows cannot be sorted by lies beside its bytes.
func (l *groupLayout) addValueKey(column catalog.Column, e expr.Expr, family int) expr.Expr {
	if Sorts(column.Type) {
		return l.addKey(column, copied, e, family)
	}
	identity := catalog.Column{Name: "bytes", Type: types.Of(types.String), Nullable: column.Nullable}
	if column.Type.Kind.IsFloat() {
		identity.Type = bigint
	}
	l.addKey(identity, raw, e, family)
	column.Merge = catalog.MergeFirst
	return l.add(column, copied, e, family)
}

func total(name string, t types.Type) catalog.Column {
	return catalog.Column{Name: name, Type: t, Merge: catalog.MergeSum}
}

// addCall adds the columns of a call that are not keys, and returns its value in one stored row.
func (l *groupLayout) addCall(call Call, family int) (expr.Expr, error) {
	if call.Function.Name == "count" {
		return l.addCount(call.Args)
	}
	arg := call.Args[0]
	name := call.Function.Name + "(" + expr.String(arg) + ")"
	switch {
	case family > 0 && l.others[family-1].float:
		mantissas, err := expr.Builder{}.Cast(l.add(total(name, types.Of(types.LargeInt)), mantissa, arg, family), arg.Type(), false)
		if err != nil {
			return nil, err
		}
		return expr.Builder{}.Binary(sql.OpMultiply, mantissas, l.keys[family-1])
	case family > 0 && expr.Equal(arg, l.others[family-1].of):
		return l.keys[family-1], nil
	case family > 0:
		value := expr.Substitute(arg, map[expr.ColumnID]expr.Expr{expr.Columns(arg)[0]: l.keys[family-1]})
		return provided(ColumnAt(l.Schema, 0), sql.OpEqual, family, value, nil)
	case !l.Retracts:
		return l.add(catalog.Column{Name: name, Type: call.Function.Result, Nullable: true, Merge: merges[call.Function.Name]}, copied, arg, 0), nil
	}
	sum := l.add(total(name, call.Function.Result), signed, arg, 0)
	if !l.nullable(arg) {
		return sum, nil
	}
	values, err := l.addCount(call.Args)
	if err != nil {
		return nil, err
	}
	return provided(values, sql.OpGreater, 0, sum, nil)
}

func (l *groupLayout) addCount(args []expr.Expr) (expr.Expr, error) {
	switch {
	case len(args) > 0 && l.nullable(args[0]):
		return l.add(total("count("+expr.String(args[0])+")", bigint), present, args[0], 0), nil
	case l.families == 1:
		return l.rows, nil
	}
	return provided(ColumnAt(l.Schema, 0), sql.OpEqual, 0, l.rows, integer(0))
}
