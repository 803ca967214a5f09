// Package load turns the rows that a writer supplies into whole, valid rows of a table. One Mapping
// serves INSERT, DELETE and loads; Stream runs one over an input, in parallel.
package load

import (
	"fmt"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// noSlot stands for a value that nothing supplies.
const noSlot = -1

// Mapping says how a table's columns come from the fields of an input. It is immutable once built.
//
// Every value on the way has a slot, whose number is its expr.ColumnID. An input or a constant
// fills a slot, or a step computes it from earlier ones.
type Mapping struct {
	table     *catalog.Table
	slots     []bind.Input // named if an expression may refer to it
	inputs    []input
	constants []constant
	steps     []step
	// columns has the slot of each column of the schema.
	columns []int
	// updates is set if some inputs are the stored values of the rows.
	updates bool
	// preceding and filter, if not nil, select the rows to write: by their inputs, and by any slots.
	preceding, filter expr.Expr
	// sparesDeletes lets a row that deletes its key have NULL in any other column.
	sparesDeletes bool
	// generates has NULLs in an AUTO_INCREMENT column replaced, and zeroAsks, in MySQL's tables, zeros too.
	generates, zeroAsks bool
}

// input is a field that the source must deliver in the slot's type.
type input struct {
	slot, field int
	name        string
}

type constant struct {
	slot  int
	value types.Value
}

type step struct {
	slot int
	name string
	expr expr.Expr
	// refusal, if not nil, is the error of a row for which expr is true.
	refusal error
}

// binder builds a Mapping.
type binder struct {
	*Mapping
	env       *plan.Env
	schema    *catalog.Schema
	builder   expr.Builder
	fractions types.Fractions
	// lenient makes NULL of a value that its column cannot take.
	lenient bool
}

func newBinder(env *plan.Env, table *catalog.Table, fractions types.Fractions) *binder {
	n := len(table.Schema.Columns)
	m := &Mapping{table: table, slots: make([]bind.Input, 0, n), inputs: make([]input, 0, n), columns: make([]int, n)}
	for position := range m.columns {
		m.columns[position] = noSlot
	}
	return &binder{Mapping: m, env: env, schema: table.Schema, builder: newBuilder(env), fractions: fractions}
}

func newBuilder(env *plan.Env) expr.Builder {
	return expr.Builder{Now: localTime(env), StrictCast: env.StrictCast}
}

func localTime(env *plan.Env) time.Time { return env.Now.In(env.Zone) }

func (b *binder) addSlot(t types.Type) int {
	b.slots = append(b.slots, bind.Input{Type: t})
	return len(b.slots) - 1
}

func (b *binder) addInput(field int, name string, t types.Type) int {
	slot := b.addSlot(t)
	b.inputs = append(b.inputs, input{slot: slot, field: field, name: name})
	return slot
}

func (b *binder) addConstant(t types.Type, value types.Value) int {
	slot := b.addSlot(t)
	b.constants = append(b.constants, constant{slot: slot, value: value})
	return slot
}

// addStep returns a slot that holds e. The name is for errors.
func (b *binder) addStep(name string, e expr.Expr) int {
	slot := b.addSlot(e.Type())
	b.steps = append(b.steps, step{slot: slot, name: name, expr: e})
	return slot
}

func (b *binder) reference(slot int) expr.Expr {
	return expr.NewColumn(expr.ColumnID(slot), b.slots[slot].Name, b.slots[slot].Type)
}

// assign makes the column at a position take the values in a slot, converted to its type.
func (b *binder) assign(position, slot int) error {
	column := &b.schema.Columns[position]
	cast, err := b.builder.Assign(b.reference(slot), column.Type, b.fractions)
	if b.lenient {
		cast, err = b.builder.AssignOrNull(b.reference(slot), column.Type)
	}
	if err != nil {
		return inColumn(column.Name, err)
	}
	if _, unchanged := cast.(*expr.Column); !unchanged {
		slot = b.addStep(column.Name, cast)
	}
	return b.supply(position, slot)
}

// supply makes the column at a position take a slot that holds values of its type.
func (b *binder) supply(position, slot int) error {
	if b.columns[position] != noSlot {
		return sqlerr.New(sqlerr.DuplicateColumn, "column '%s' is given twice", b.schema.Columns[position].Name)
	}
	b.columns[position] = slot
	return checkWritable(b.table, position)
}

// checkWritable refuses a column that a statement may not give a value.
func checkWritable(table *catalog.Table, position int) error {
	switch column := &table.Schema.Columns[position]; {
	case column.Role == catalog.CommitVersion || column.Role == catalog.Derived,
		column.Role == catalog.InheritedSequence || column.Role == catalog.SkipBitmap:
		return fmt.Errorf("column '%s' cannot be written", column.Name)
	case column.Generation != nil:
		return fmt.Errorf("column '%s' is generated, so it cannot be given a value", column.Name)
	case column.Role == catalog.DeleteSign && len(table.Schema.Groups) > 0:
		return sqlerr.New(sqlerr.Unsupported, "table '%s' has sequence groups, so it takes no deletes and no %s",
			table.Name, column.Name)
	case column.Role == catalog.SequenceMirror && len(table.Schema.Sequence) > 1:
		return fmt.Errorf("column '%s' cannot be written, since the sequence of table '%s' has several columns",
			column.Name, table.Name)
	}
	return nil
}

// adoptMirror has a mirror that is written alone stand for its column. With it, the mapper requires
// them to agree.
func (b *binder) adoptMirror() {
	mirror := b.schema.WithRole(catalog.SequenceMirror)
	if mirror >= 0 && b.columns[b.schema.Sequence[0]] == noSlot && b.schema.Columns[b.schema.Sequence[0]].Generation == nil {
		b.columns[b.schema.Sequence[0]], b.columns[mirror] = b.columns[mirror], noSlot
	}
}

// needsSequence reports whether a write has to give a column of the sequence.
func (b *binder) needsSequence(position int) bool {
	column := &b.schema.Columns[position]
	return !b.schema.SequenceOptional && column.Default != catalog.ClockDefault && column.Generation == nil
}

// complete gives every column that was left out its value.
func (b *binder) complete(requireSequence bool) error {
	b.generates, b.zeroAsks = true, b.table.Dialect == sql.MySQL && !b.env.ZeroIsID
	b.adoptMirror()
	for _, position := range b.schema.Sequence {
		if requireSequence && b.columns[position] == noSlot && b.needsSequence(position) {
			return fmt.Errorf("table '%s' orders its rows by the sequence column '%s', which the list of columns must include",
				b.table.Name, b.schema.Columns[position].Name)
		}
	}
	for position := range b.schema.Columns {
		column := &b.schema.Columns[position]
		if b.columns[position] != noSlot || !column.Written() || column.Generation != nil {
			continue
		}
		if column.Derivation.Function != "" { // it comes after its source
			e, err := column.Derivation.Of(b.reference(b.columns[column.Derivation.Source]))
			if err != nil {
				return err
			}
			b.columns[position] = b.addStep(column.Name, e)
			continue
		}
		value, err := defaultValue(b.env, column)
		if err != nil {
			return err
		}
		b.columns[position] = b.addConstant(column.Type, value)
	}
	return b.generate()
}

// defaultValue returns what a column takes when a write leaves it out.
func defaultValue(env *plan.Env, column *catalog.Column) (types.Value, error) {
	switch {
	case column.Default == catalog.ClockDefault:
		return clockValue(env, column), nil
	case column.Default == catalog.ConstantDefault || column.Default == catalog.CounterDefault || column.Nullable:
		return column.Constant(), nil
	case column.Type.Kind.IsSketch() || column.Role == catalog.DeleteSign || column.Generation != nil:
		return types.Value{}, nil // the empty set, 0, or a stand-in
	default:
		return types.Value{}, sqlerr.New(sqlerr.NullNotAllowed,
			"column '%s' is NOT NULL and has no default, so it needs a value", column.Name)
	}
}

// clockValue returns the statement's time as a column's CURRENT_TIMESTAMP.
func clockValue(env *plan.Env, column *catalog.Column) types.Value {
	kept := min(column.ClockScale, column.Type.Scale)
	ticks := types.DateTimeAt(localTime(env), int(kept)) * types.Pow10(int(column.Type.Scale-kept))
	if column.Type.Kind == types.Date {
		ticks, _ = types.FloorDiv(ticks, types.SecondsPerDay)
	}
	return types.IntValue(ticks)
}

// declaredColumns returns the positions that a write with no list of columns supplies.
func declaredColumns(schema *catalog.Schema) []int {
	positions := make([]int, 0, len(schema.Columns))
	for position := range schema.Columns {
		if !schema.Columns[position].Hidden() {
			positions = append(positions, position)
		}
	}
	return positions
}

func unknownColumn(table *catalog.Table, name string) error {
	return sqlerr.New(sqlerr.UnknownColumn, "Unknown column '%s' in table '%s'", name, table.Name)
}

func inColumn(name string, err error) error { return fmt.Errorf("column '%s': %w", name, err) }
