package load

import (
	"slices"
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
	"tidemark/internal/storage/merge"
	"tidemark/internal/txn"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// assignments runs a list of `column = value` on stored rows, for ON DUPLICATE KEY UPDATE and for an
// UPDATE by key. It can serve its statement again, with other literals.
type assignments struct {
	table *catalog.Table
	scope *bind.Row
	list  []assignment
	// inTurn lets each assignment see the ones before it.
	inTurn bool
	// touched is the ON UPDATE columns that are not in the list.
	touched []touch
	// regeneration is for the generated columns that follow from those and from the list.
	regeneration *regeneration
	// values lists the columns outside the key.
	values []int
	// mirror is the position of the sequence's, or -1.
	mirror int
	// counter is set if the list gives a value to a column that follows the values it is given.
	counter *txn.Counter

	// slots has the columns of the stored rows and then of the staged ones, as layout says.
	slots  vector.Batch
	layout []expr.ColumnID
	// whole is the result.
	whole vector.Batch
}

type assignment struct {
	position int
	source   sql.Expr
	// evaluator is good while the literals of source are as they were, unless source is fickle.
	evaluator *expr.Evaluator
	literals  []boundLiteral
	fickle    bool
}

type boundLiteral struct {
	node *sql.Literal
	was  sql.Literal
}

// newAssignments refuses to assign a column that decides the key, unless keepsKey vouches for the value.
func newAssignments(
	env *plan.Env, table *catalog.Table, ref *sql.TableRef, list []sql.ColumnAssignment, keepsKey func(sql.ColumnAssignment) bool,
) (*assignments, error) {
	schema := table.Schema
	a := &assignments{table: table, scope: bind.NewRow(env, ref, table), layout: make([]expr.ColumnID, 2*len(schema.Columns))}
	a.mirror = schema.WithRole(catalog.SequenceMirror)
	for slot := range a.layout {
		a.layout[slot] = expr.ColumnID(slot)
	}
	for _, item := range list {
		position, err := assignable(env, table, ref, item.Column)
		if keepsKey != nil && keepsKey(item) {
			// The source of a derived key column can change while that stays.
			if position, err = schema.Find(item.Column.Name), nil; slices.Contains(schema.Key, position) {
				continue
			}
		}
		if err == nil {
			err = checkWritable(table, position)
		}
		if err != nil {
			return nil, err
		}
		next := assignment{position: position, source: item.Value}
		next.inspect(item.Value)
		a.list = append(a.list, next)
	}
	changed := changedBy(schema, a.assigns)
	for position := range schema.Columns {
		column := &schema.Columns[position]
		if !column.Written() || slices.Contains(schema.Key, position) {
			continue
		}
		a.values = append(a.values, position)
		if column.Role == catalog.InheritedSequence && setsSequence(schema, changed, a.assigns, position) {
			a.list = append(a.list, assignment{position: position, source: &sql.Literal{Kind: sql.NullLiteral}})
		}
		if column.ClockOnUpdate && !schema.DecidesKey(position) && !a.assigns(position) {
			a.touched = append(a.touched, newTouch(schema, position))
		}
	}
	var err error
	a.regeneration, err = newRegeneration(env.Zone, schema, changed)
	return a, err
}

// changedBy lists the generated columns that an update changes, if it assigns some columns.
func changedBy(schema *catalog.Schema, assigns func(position int) bool) (generated []int) {
	given := make([]bool, len(schema.Columns))
	for position := range given {
		given[position] = assigns(position) || schema.Columns[position].ClockOnUpdate && !schema.DecidesKey(position)
	}
	for position, changed := range schema.Changed(given) {
		if changed && schema.Columns[position].Generation != nil {
			generated = append(generated, position)
		}
	}
	return generated
}

// setsSequence reports whether an update gives a value to the column that an inherited sequence stands in for.
func setsSequence(schema *catalog.Schema, generated []int, assigns func(position int) bool, inherited int) bool {
	return assigns(schema.ShownFor(inherited)) || slices.Contains(generated, schema.ShownFor(inherited))
}

func (a *assignments) assigns(position int) bool {
	return slices.ContainsFunc(a.list, func(item assignment) bool { return item.position == position })
}

// Uses implements storage.ComputingRule.
func (a *assignments) Uses(position int) bool {
	column := &a.table.Schema.Columns[position]
	return slices.ContainsFunc(a.list, func(item assignment) bool { return item.position != position && mentions(item.source, column.Name) })
}

func mentions(e sql.Expr, column string) bool {
	if ref, isColumn := e.(*sql.ColumnRef); isColumn { // a path into a column looks like a qualified name
		return slices.ContainsFunc([]string{ref.Database, ref.Table, ref.Name}, func(name string) bool { return strings.EqualFold(name, column) })
	}
	return slices.ContainsFunc(sql.Children(e), func(child sql.Expr) bool { return mentions(child, column) })
}

// inspect notes the literals of e, and whether it has anything else that binding makes a constant of
// and that may differ next time. It reports whether e reads a column.
func (item *assignment) inspect(e sql.Expr) (readsColumn bool) {
	for _, child := range sql.Children(e) {
		readsColumn = item.inspect(child) || readsColumn
	}
	switch e := e.(type) {
	case *sql.ColumnRef:
		return true
	case *sql.Literal:
		item.literals = append(item.literals, boundLiteral{node: e})
	case *sql.Variable, *sql.Default:
		item.fickle = true
	case *sql.Call:
		item.fickle = item.fickle || !readsColumn
	}
	return readsColumn
}

// prepare binds whatever has changed since the statement last ran.
func (a *assignments) prepare(env *plan.Env) error {
	for i := range a.list {
		item := &a.list[i]
		if item.evaluator != nil && !item.fickle && !slices.ContainsFunc(item.literals, func(l boundLiteral) bool { return *l.node != l.was }) {
			continue
		}
		item.evaluator = nil
		value, err := a.bind(env, item)
		if err != nil {
			return err
		}
		item.evaluator = expr.Compile(value, a.layout)
		for j := range item.literals {
			l := &item.literals[j]
			l.was = *l.node
			l.was.Text = strings.Clone(l.was.Text)
		}
	}
	for i := range a.touched {
		a.touched[i].now = clockValue(env, &a.table.Schema.Columns[a.touched[i].position])
	}
	return nil
}

func (a *assignments) bind(env *plan.Env, item *assignment) (expr.Expr, error) {
	column := &a.table.Schema.Columns[item.position]
	if _, isDefault := item.source.(*sql.Default); isDefault {
		value, err := defaultValue(env, column)
		return expr.NewConstant(column.Type, value), err
	}
	value, err := a.scope.Value(env, item.source)
	if err != nil {
		return nil, err
	}
	builder := newBuilder(env)
	if value, err = builder.Assign(value, column.Type, types.RefuseFractions); err != nil {
		return nil, inColumn(column.Name, err)
	}
	return value, nil
}

// follow has the writer's counter pass the values that the list gives to its column.
func (a *assignments) follow(writer *txn.Writer) {
	schema := a.table.Schema
	if position := schema.Counted(); position >= 0 && a.assigns(position) {
		a.counter = writer.Counter(a.table)
	}
}

// load makes slots and whole show the stored rows, with the staged values in columns that were not read.
func (a *assignments) load(staged *vector.Batch, stored *txn.Found) {
	a.slots.Len, a.slots.Live = staged.Len, stored.Live
	a.slots.Columns = append(append(a.slots.Columns[:0], staged.Columns...), staged.Columns...)
	for _, position := range a.values {
		if v := stored.Columns[position]; v != nil {
			a.slots.Columns[position] = v
		}
	}
	a.whole.Len, a.whole.Columns = staged.Len, append(a.whole.Columns[:0], a.slots.Columns[:len(staged.Columns)]...)
	if schema := a.table.Schema; a.mirror >= 0 {
		if a.slots.Columns[a.mirror] = a.slots.Columns[schema.Sequence[0]]; len(schema.Inherited) > 0 {
			a.slots.Columns[a.mirror] = merge.Effective(a.slots.Columns[a.mirror], a.slots.Columns[schema.Inherited[0]])
		}
	}
}

// run makes the assignments in whole, for the live rows of slots.
func (a *assignments) run() error {
	if !a.slots.Live.Any() {
		return nil
	}
	for i := range a.list {
		item := &a.list[i]
		column := &a.table.Schema.Columns[item.position]
		value, err := item.evaluator.Eval(&a.slots)
		if err != nil {
			return inColumn(column.Name, err)
		}
		if err := checkValues(column, value, &a.slots); err != nil {
			return err
		}
		if column.Default == catalog.CounterDefault {
			if err := a.passCounter(value); err != nil {
				return err
			}
		}
		if a.whole.Columns[item.position] = value; a.inTurn {
			if a.slots.Columns[item.position] = value; a.mirror >= 0 && item.position == a.table.Schema.Sequence[0] {
				a.slots.Columns[a.mirror] = value
			}
		}
	}
	for i := range a.touched {
		t := &a.touched[i]
		a.whole.Columns[t.position] = t.over(a.slots.Columns[t.position], a.whole.Len)
	}
	return a.regeneration.apply(&a.whole, a.slots.Live)
}

func (a *assignments) passCounter(values *vector.Vector) error {
	return a.counter.Give(func(yield func(int64) bool) {
		for row := range a.slots.Live.All() {
			if !yield(saturated(values.Wide(row))) {
				return
			}
		}
	})
}
