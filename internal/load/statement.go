package load

import (
	"tidemark/internal/catalog"
	"tidemark/internal/plan"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// Target is the table and columns that an INSERT writes.
type Target struct {
	env             *plan.Env
	table           *catalog.Table
	positions       []int
	requireSequence bool
}

// NewTarget resolves an INSERT's list of columns, which is nil if it has none.
func NewTarget(env *plan.Env, table *catalog.Table, names []string, requireSequence bool) (*Target, error) {
	target := &Target{env: env, table: table, requireSequence: requireSequence}
	if names == nil {
		target.positions = declaredColumns(table.Schema)
		return target, nil
	}
	target.positions = make([]int, len(names))
	for i, name := range names {
		if target.positions[i] = table.Schema.Find(name); target.positions[i] < 0 {
			return nil, unknownColumn(table, name)
		}
	}
	return target, nil
}

func (t *Target) column(field int) *catalog.Column {
	return &t.table.Schema.Columns[t.positions[field]]
}

// ForQuery returns the mapping from a query's columns, of the given types.
func (t *Target) ForQuery(columns []types.Type) (*Mapping, error) {
	if len(columns) != len(t.positions) {
		return nil, sqlerr.New(sqlerr.ValueCount,
			"Column count doesn't match value count: the query gives %d for the %d to be written in table '%s'",
			len(columns), len(t.positions), t.table.Name)
	}
	b := newBinder(t.env, t.table, types.RefuseFractions)
	for field, position := range t.positions {
		if err := b.assign(position, b.addInput(field, t.column(field).Name, columns[field])); err != nil {
			return nil, err
		}
	}
	return b.Mapping, b.complete(t.requireSequence)
}

// signColumn returns the position of the delete sign.
func (b *binder) signColumn() (int, error) {
	position := b.schema.WithRole(catalog.DeleteSign)
	if position < 0 {
		return 0, sqlerr.New(sqlerr.Unsupported,
			"rows can be deleted only from a Unique Key table, and table '%s' is not one", b.table.Name)
	}
	return position, nil
}

// deleteAll makes every row a tombstone.
func (b *binder) deleteAll() error {
	sign, err := b.signColumn()
	if err != nil {
		return err
	}
	return b.supply(sign, b.addConstant(b.schema.Columns[sign].Type, types.IntValue(1)))
}
