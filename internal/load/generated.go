package load

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
	"tidemark/internal/sql/parse"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// generationEnv has all of a writer's surroundings that a generated column may depend on.
func generationEnv(zone *time.Location) *plan.Env { return &plan.Env{Zone: zone, Now: time.Now()} }

// bindGenerated returns the value of a generated column, in which a column's ID is its position.
func bindGenerated(env *plan.Env, schema *catalog.Schema, position int) (expr.Expr, error) {
	column := &schema.Columns[position]
	scope := make([]bind.Input, len(schema.Columns))
	for _, source := range column.Generation.Sources {
		scope[source] = bind.Input{Name: schema.Columns[source].Name, Type: schema.Columns[source].Type}
	}
	ast, err := parse.Expr(column.Generation.Mode, column.Generation.Text)
	if err != nil {
		return nil, err
	}
	value, err := bind.Scalar(env, ast, scope)
	if err != nil {
		return nil, err
	}
	builder := newBuilder(env)
	return builder.Assign(value, column.Type, types.DropFractions)
}

// CheckGenerated refuses a generated column that has no meaning, or whose value would not follow from its row.
func CheckGenerated(schema *catalog.Schema) error {
	one, another := generationEnv(time.UTC), generationEnv(time.UTC)
	another.Now, another.Database, another.User, another.ConnectionID, another.LastInsertID = time.Unix(1, 1000), "d", "u", 1, 1
	for position := range schema.Columns {
		if schema.Columns[position].Generation == nil {
			continue
		}
		value, err := bindGenerated(one, schema, position)
		if err == nil {
			if again, _ := bindGenerated(another, schema, position); again == nil || expr.Volatile(value) || !expr.Equal(value, again) {
				err = errors.New("its value would depend on the clock, the connection or chance")
			}
		}
		if err != nil {
			return fmt.Errorf("generated column '%s': %w", schema.Columns[position].Name, err)
		}
	}
	return nil
}

// generate computes the generated columns that have no value yet. All other columns have theirs.
func (b *binder) generate() error {
	for position := range b.schema.Columns {
		column := &b.schema.Columns[position]
		if column.Generation == nil || b.columns[position] != noSlot {
			continue
		}
		value, err := bindGenerated(generationEnv(b.env.Zone), b.schema, position)
		if err != nil {
			return inColumn(column.Name, err)
		}
		b.columns[position] = b.addStep(column.Name, expr.Rewrite(value, func(e expr.Expr) expr.Expr {
			if source, ok := e.(*expr.Column); ok {
				return b.reference(b.columns[source.ID])
			}
			return nil
		}))
	}
	return nil
}

// settledByWrite reports for each column whether every row of a partial update brings all that it follows from.
func (b *binder) settledByWrite(flexible bool) []bool {
	open := make([]bool, len(b.columns))
	for position, slot := range b.columns {
		open[position] = b.schema.Columns[position].Generation == nil && (slot == noSlot || flexible && !b.schema.DecidesKey(position))
	}
	settled := b.schema.Changed(open)
	for position := range settled {
		settled[position] = !settled[position]
	}
	return settled
}

// checkGeneratedSequence refuses a partial update whose rows would change a sequence that they cannot compute.
func (b *binder) checkGeneratedSequence(settled []bool) error {
	given := make([]bool, len(b.columns))
	for position, slot := range b.columns {
		given[position] = slot != noSlot && !slices.Contains(b.schema.Key, position) || b.schema.Columns[position].ClockOnUpdate
	}
	changed := b.schema.Changed(given)
	for _, position := range b.schema.Sequence {
		if column := &b.schema.Columns[position]; column.Generation != nil && changed[position] && !settled[position] {
			return fmt.Errorf("each row of a partial update must give all of the columns that the sequence '%s' is generated from, or none", column.Name)
		}
	}
	return nil
}

// withoutGenerated returns the positions of those columns that a writer can give a value.
func withoutGenerated(schema *catalog.Schema, positions []int) []int {
	return slices.DeleteFunc(positions, func(position int) bool { return schema.Columns[position].Generation != nil })
}

// checkAllDefault refuses a generated column in the list of an INSERT, unless every row has DEFAULT for it.
func (n *Insertion) checkAllDefault(field int) error {
	given := func(row []sql.Expr) bool {
		if field >= len(row) {
			return false
		}
		_, isDefault := row[field].(*sql.Default)
		return !isDefault
	}
	if n.statement.Query != nil || slices.ContainsFunc(n.statement.Rows, given) {
		return checkWritable(n.table, n.positions[field])
	}
	return nil
}

// regeneration computes generated columns anew in rows that a rule has put together.
type regeneration struct {
	schema     *catalog.Schema
	positions  []int
	evaluators []*expr.Evaluator
	rows       vector.Batch
	blenders   []*blender
}

// newRegeneration is for the generated columns among the listed ones. It returns nil if there are none.
func newRegeneration(zone *time.Location, schema *catalog.Schema, listed []int) (r *regeneration, _ error) {
	for position := range schema.Columns {
		if schema.Columns[position].Generation == nil || !slices.Contains(listed, position) {
			continue
		}
		value, err := bindGenerated(generationEnv(zone), schema, position)
		if err != nil {
			return nil, inColumn(schema.Columns[position].Name, err)
		}
		if r == nil {
			r = &regeneration{schema: schema}
		}
		layout := make([]expr.ColumnID, len(schema.Columns))
		for i := range layout {
			layout[i] = expr.ColumnID(i)
		}
		r.positions, r.evaluators = append(r.positions, position), append(r.evaluators, expr.Compile(value, layout))
	}
	return r, nil
}

// apply changes the marked rows of whole. It does nothing if r is nil.
func (r *regeneration) apply(whole *vector.Batch, marks vector.Mask) error {
	if r == nil || !marks.Any() {
		return nil
	}
	r.rows = vector.Batch{Columns: whole.Columns, Len: whole.Len, Live: marks}
	for i, position := range r.positions {
		column := &r.schema.Columns[position]
		values, err := r.evaluators[i].Eval(&r.rows)
		if err == nil {
			err = checkValues(column, values, &r.rows)
		}
		if err != nil {
			return withoutValues(column, err)
		}
		whole.Columns[position] = blend(&r.blenders, i, marks, values, whole.Columns[position])
	}
	return nil
}

// withoutValues restates the failure of a generated column in a row that has stored values, which the writer may have
// no right to read.
func withoutValues(column *catalog.Column, err error) error {
	code := sqlerr.CodeOf(err)
	if code == sqlerr.OutOfMemory || code == sqlerr.NullNotAllowed {
		return err
	}
	return sqlerr.New(code, "column '%s': in a changed row, %s fails or does not fit %s", column.Name, column.Generation.Text, column.Type)
}

// explain returns the error for a failure to compute or check the values of a slot.
func (m *Mapping) explain(slot int, err error) error {
	if position := slices.Index(m.columns, slot); m.updates && position >= 0 && m.table.Schema.Columns[position].Generation != nil {
		return withoutValues(&m.table.Schema.Columns[position], err)
	}
	return err
}
