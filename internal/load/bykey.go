package load

import (
	"errors"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/txn"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// KeyedChange is an UPDATE or a DELETE of the row that has one full key, which reads no other row. It
// needs no query: it stages the key, and is itself the rule for what becomes of the row. It can serve
// its statement again, with other literals.
type KeyedChange struct {
	*assignments
	where   sql.Expr
	deletes bool
	// staged is a row of zeros with the key in it.
	staged vector.Batch
	// filter is the conditions beyond those on the key, or nil.
	filter *expr.Filter
}

// NewKeyedChange returns nil for a statement that cannot be one. With no assignments it deletes.
func NewKeyedChange(env *plan.Env, table *catalog.Table, ref *sql.TableRef, list []sql.ColumnAssignment, where sql.Expr) *KeyedChange {
	schema, deletes := table.Schema, list == nil
	if schema.Model != catalog.Unique || ref.Partitions != nil || where == nil {
		return nil
	}
	if deletes {
		sign := sql.ColumnRef{Name: schema.Columns[schema.WithRole(catalog.DeleteSign)].Name}
		list = []sql.ColumnAssignment{{Column: sign, Value: &sql.Literal{Kind: sql.IntegerLiteral, Text: "1"}}}
	}
	a, err := newAssignments(env, table, ref, list, nil)
	if err != nil {
		return nil
	}
	for i := range a.list {
		if slices.ContainsFunc(a.list[:i], func(earlier assignment) bool { return earlier.position == a.list[i].position }) {
			return nil
		}
	}
	if deletes {
		a.touched, a.regeneration = nil, nil
	}
	c := &KeyedChange{assignments: a, where: where, deletes: deletes}
	c.staged = vector.Batch{Columns: vector.NewVectors(len(schema.Columns)), Len: 1}
	for position, v := range c.staged.Columns {
		column := &schema.Columns[position]
		v.SetConst(column.Type.Class(), types.Value{Null: column.Nullable}, 1)
	}
	return c
}

// Prepare reads the statement as it is now, and reports whether it is still a keyed change. One that is
// at fault is not, so that its error is worded in one place.
func (c *KeyedChange) Prepare(env *plan.Env) bool {
	conditions, err := c.scope.Conditions(env, c.where)
	if err != nil {
		return false
	}
	schema := c.table.Schema
	for _, position := range schema.Key {
		at := slices.IndexFunc(conditions, func(condition expr.Expr) bool { return valueFixedBy(condition, position) != nil })
		if at < 0 {
			return false
		}
		c.staged.Columns[position].SetConst(schema.Columns[position].Type.Class(), valueFixedBy(conditions[at], position).Value, 1)
		conditions = slices.Concat(conditions[:at], conditions[at+1:])
	}
	if c.filter = nil; len(conditions) > 0 {
		c.filter = expr.CompileFilter(expr.NewAnd(conditions...), c.layout)
	}
	return c.prepare(env) == nil
}

// valueFixedBy returns the constant that a condition sets the column at position equal to, or nil.
func valueFixedBy(condition expr.Expr, position int) *expr.Constant {
	compare, ok := condition.(*expr.Compare)
	if !ok || compare.Op != sql.OpEqual {
		return nil
	}
	if column, ok := compare.Left.(*expr.Column); !ok || column.ID != expr.ColumnID(position) {
		return nil
	}
	constant, _ := compare.Right.(*expr.Constant)
	return constant
}

// Write stages the change that Prepare has read.
func (c *KeyedChange) Write(writer *txn.Writer) error { return c.write(writer, c) }

func (c *KeyedChange) write(writer *txn.Writer, rule txn.Rule) error {
	writer.ResolveBy(rule)
	writer.AddNoPartitions()
	c.follow(writer)
	err := writer.Write(&c.staged)
	if refusal, ok := errors.AsType[*catalog.NoPartitionError](err); !ok || refusal.Immutable {
		return err
	}
	return nil // a key that no partition takes has no row
}

// Reads implements txn.Rule.
func (c *KeyedChange) Reads() []int {
	if c.deletes && c.filter == nil {
		return nil
	}
	return c.values
}

// Uses implements storage.ComputingRule.
func (c *KeyedChange) Uses(position int) bool {
	return c.assignments.Uses(position) || mentions(c.where, c.table.Schema.Columns[position].Name)
}

// Reduces implements txn.Rule.
func (*KeyedChange) Reduces() bool { return true }

// Apply implements txn.Rule.
func (c *KeyedChange) Apply(staged *vector.Batch, stored *txn.Found) (_ *vector.Batch, err error) {
	if c.load(staged, stored); c.filter != nil {
		if c.slots.Live, err = c.filter.Apply(&c.slots); err != nil {
			return nil, err
		}
	}
	c.whole.Live = c.slots.Live
	return &c.whole, c.run()
}
