package load

import (
	"cmp"
	"fmt"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/plan"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/txn"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// Change is an UPDATE, a DELETE or a MERGE: a query over the stored rows, and what to write for
// each row of its result.
type Change struct {
	Query *plan.Query
	// Assigned has the positions that an UPDATE changes, and Deciding those by which a DELETE from a
	// Duplicate or Aggregate table picks its rows.
	Assigned, Deciding []int

	// If chosen, the query's first column says which mapping takes a row. Else there is only one.
	mappings []*Mapping
	chosen   bool
}

// action is the columns that one kind of row is written with.
type action struct {
	kind sql.MergeAction
	// values come from the query, and the defaulted positions take their defaults.
	values    []bind.Value
	defaulted []int
	// generated has the generated columns that an update changes.
	generated []int
}

func requireUnique(statement string, table *catalog.Table) error {
	if table.Schema.Model == catalog.Unique {
		return nil
	}
	reason := "a Duplicate table, whose key does not identify a row"
	if table.Schema.Model == catalog.Aggregate {
		reason = "an Aggregate table, whose values are merged from all that was written"
	}
	return sqlerr.New(sqlerr.Unsupported, "%s needs a Unique table, and '%s' is %s", statement, table.Name, reason)
}

// ForUpdate plans an UPDATE of a table.
func ForUpdate(env *plan.Env, table *catalog.Table, update *sql.Update) (*Change, error) {
	if err := requireUnique("UPDATE", table); err != nil {
		return nil, err
	}
	a, err := updating(env, table, &update.Table, update.Assignments)
	if err != nil {
		return nil, err
	}
	match := bind.Match{With: update.With, Target: update.Table, Others: update.From, Where: update.Where}
	change := &Change{Assigned: a.assigned()}
	if change.Query, err = bind.Changed(env, match, a.values); err != nil {
		return nil, err
	}
	return change, change.add(env, table, a, nil, false)
}

// ForDelete plans a DELETE from a table. Its rows are tombstones if the table is Unique, and else
// those of an erasure.
func ForDelete(env *plan.Env, table *catalog.Table, statement *sql.Delete) (_ *Change, err error) {
	match := bind.Match{With: statement.With, Target: statement.From, Others: statement.Using, Where: statement.Where}
	change, a := new(Change), deleting(table.Schema)
	if table.Schema.Model == catalog.Unique {
		change.Query, err = bind.Changed(env, match, a.values)
	} else {
		placing := slices.Concat(table.PartitionBy, table.HashBy)
		change.Query, change.Deciding, err = bind.Erased(env, match, placing)
		a.values = storedValues(slices.Concat(change.Deciding, placing))
	}
	if err != nil {
		return nil, err
	}
	return change, change.add(env, table, a, nil, false)
}

// ForMerge plans a MERGE into a table.
func ForMerge(env *plan.Env, table *catalog.Table, merge *sql.Merge, requireSequence bool) (_ *Change, err error) {
	if err := requireUnique("MERGE", table); err != nil {
		return nil, err
	}
	actions, values := make([]action, len(merge.Clauses)), make([][]bind.Value, len(merge.Clauses))
	for c, clause := range merge.Clauses {
		switch clause.Action {
		case sql.MergeUpdate:
			actions[c], err = updating(env, table, &merge.Target, clause.Assignments)
		case sql.MergeDelete:
			actions[c] = deleting(table.Schema)
		case sql.MergeInsert:
			actions[c], err = inserting(table, clause)
		}
		if err != nil {
			return nil, err
		}
		values[c] = actions[c].values
	}
	query, fields, err := bind.Merged(env, merge, values)
	change := &Change{Query: query, chosen: true}
	for c := 0; c < len(actions) && err == nil; c++ {
		err = change.add(env, table, actions[c], fields[c], requireSequence)
	}
	return change, err
}

func storedValues(positions []int) []bind.Value {
	values := make([]bind.Value, len(positions))
	for i, position := range positions {
		values[i].Position = position
	}
	return values
}

func deleting(schema *catalog.Schema) action {
	return action{kind: sql.MergeDelete, values: storedValues(slices.Concat(schema.Key, schema.Sequence, schema.Inherited))}
}

func (a *action) give(position int, value sql.Expr) {
	if _, isDefault := value.(*sql.Default); isDefault {
		a.defaulted = append(a.defaulted, position)
	} else {
		a.values = append(a.values, bind.Value{Position: position, Expr: value})
	}
}

// assigned returns the positions that do not keep their stored values.
func (a *action) assigned() []int {
	positions := slices.Concat(a.defaulted, a.generated)
	for _, value := range a.values {
		if value.Expr != nil {
			positions = append(positions, value.Position)
		}
	}
	return positions
}

func inserting(table *catalog.Table, clause sql.MergeClause) (action, error) {
	a := action{kind: sql.MergeInsert}
	positions, err := listedColumns(table, clause.Columns, len(clause.Values))
	if err != nil {
		return a, err
	}
	if len(clause.Values) != len(positions) {
		return a, sqlerr.New(sqlerr.ValueCount,
			"Column count doesn't match value count: INSERT has %d for the %d to be written in table '%s'",
			len(clause.Values), len(positions), table.Name)
	}
	for i, position := range positions {
		if _, isDefault := clause.Values[i].(*sql.Default); !isDefault || table.Schema.Columns[position].Generation == nil {
			a.give(position, clause.Values[i])
		}
	}
	return a, nil
}

func updating(env *plan.Env, table *catalog.Table, ref *sql.TableRef, assignments []sql.ColumnAssignment) (action, error) {
	a, schema := action{kind: sql.MergeUpdate}, table.Schema
	given := make([]bool, len(schema.Columns))
	for _, assignment := range assignments {
		position, err := assignable(env, table, ref, assignment.Column)
		if err != nil {
			return a, err
		}
		if given[position] {
			return a, sqlerr.New(sqlerr.DuplicateColumn, "column '%s' is given twice", schema.Columns[position].Name)
		}
		given[position] = true
		a.give(position, assignment.Value)
	}
	assigns := func(position int) bool { return given[position] }
	a.generated = changedBy(schema, assigns)
	for position := range schema.Columns {
		switch column := &schema.Columns[position]; {
		case given[position] || !column.Written() || slices.Contains(a.generated, position):
		case column.Role == catalog.InheritedSequence && setsSequence(schema, a.generated, assigns, position):
			a.give(position, &sql.Default{})
		case column.ClockOnUpdate && !schema.DecidesKey(position):
			a.give(position, touching(env, schema, position, cmp.Or(ref.Alias, table.Name)))
		default:
			a.give(position, nil)
		}
	}
	return a, nil
}

// assignable returns the position of the column that the left side of an assignment names.
func assignable(env *plan.Env, table *catalog.Table, ref *sql.TableRef, name sql.ColumnRef) (int, error) {
	schema := table.Schema
	if name.Table != "" && name.Table != cmp.Or(ref.Alias, table.Name) ||
		name.Database != "" && name.Database != cmp.Or(ref.Table.Database, env.Database) {
		return 0, sqlerr.New(sqlerr.UnknownColumn, "cannot assign '%s.%s': only the columns of '%s' change",
			name.Table, name.Name, cmp.Or(ref.Alias, table.Name))
	}
	position := schema.Find(name.Name)
	if position < 0 {
		return 0, unknownColumn(table, name.Name)
	}
	if schema.Columns[position].Role == catalog.SequenceMirror && len(schema.Sequence) == 1 {
		position = schema.Sequence[0]
	}
	if schema.DecidesKey(position) {
		return 0, fmt.Errorf("column '%s' is part of the key of table '%s' and cannot be updated; insert a new row and delete the old",
			schema.Columns[position].Name, table.Name)
	}
	return position, nil
}

// add adds the mapping for an action, whose values are in the given fields of the query or, if those
// are nil, in all its fields.
func (c *Change) add(env *plan.Env, table *catalog.Table, a action, fields []int, requireSequence bool) error {
	b := newBinder(env, table, types.RefuseFractions)
	c.mappings = append(c.mappings, b.Mapping)
	for field, value := range a.values {
		if fields != nil {
			field = fields[field]
		}
		if value.Expr == nil && b.columns[value.Position] != noSlot {
			continue
		}
		slot := b.addInput(field, b.schema.Columns[value.Position].Name, c.Query.Outputs[field].Type)
		if value.Expr == nil {
			b.columns[value.Position] = slot
		} else if err := b.assign(value.Position, slot); err != nil {
			return err
		}
	}
	for _, position := range a.defaulted {
		column := &b.schema.Columns[position]
		value, err := defaultValue(env, column)
		if slot := b.addConstant(column.Type, value); column.Role == catalog.InheritedSequence {
			b.columns[position] = slot
		} else if err == nil {
			err = b.supply(position, slot)
		}
		if err != nil {
			return err
		}
	}
	switch a.kind {
	case sql.MergeInsert:
		return b.complete(requireSequence)
	case sql.MergeDelete:
		return b.completeDeleted()
	}
	b.updates = true
	return b.generate()
}

// completeDeleted fills the columns of a deleted row that nothing reads. Zero is a value of every type.
func (b *binder) completeDeleted() error {
	if b.schema.Model == catalog.Unique {
		if err := b.deleteAll(); err != nil {
			return err
		}
	}
	for position, slot := range b.columns {
		if column := &b.schema.Columns[position]; slot == noSlot && column.Written() {
			b.columns[position] = b.addConstant(column.Type, types.Value{Null: column.Nullable})
		}
	}
	return nil
}

// amendment is an overlay that makes no rows.
type amendment struct {
	txn.Rule
	regeneration *regeneration
	whole        vector.Batch
}

// Amend returns the rule by which a live row takes the assigned columns of a staged one, and a key with
// no live row stays without.
func Amend(env *plan.Env, schema *catalog.Schema, assigned []int) (txn.Rule, error) {
	regeneration, err := newRegeneration(env.Zone, schema, assigned)
	return &amendment{Rule: Overlay(schema, assigned), regeneration: regeneration}, err
}

func (a *amendment) Apply(staged *vector.Batch, stored *txn.Found) (*vector.Batch, error) {
	whole, err := a.Rule.Apply(staged, stored)
	if err != nil {
		return nil, err
	}
	a.whole = vector.Batch{Columns: whole.Columns, Len: whole.Len, Live: stored.Live}
	return &a.whole, a.regeneration.apply(&a.whole, stored.Live)
}

// ChangeMapper applies a Change to the batches of its query. It serves one goroutine.
type ChangeMapper struct {
	change  *Change
	mappers []*Mapper
	inputs  vector.Batch
	taken   vector.Mask
}

// NewMapper compiles the change.
func (c *Change) NewMapper(writer *txn.Writer) *ChangeMapper {
	m := &ChangeMapper{change: c}
	for _, mapping := range c.mappings {
		m.mappers = append(m.mappers, mapping.NewMapper(writer))
	}
	return m
}

// Route passes the table's rows for a batch of the query to add, in one or more pieces.
func (m *ChangeMapper) Route(batch *vector.Batch, add func(rows *txn.Routed, count int) error) error {
	for c, mapper := range m.mappers {
		m.inputs = vector.Batch{Columns: m.inputs.Columns[:0], Len: batch.Len, Live: batch.Live}
		if m.change.chosen {
			if m.taken = m.taken.Within(batch.Columns[0], int64(c), int64(c)); batch.Live != nil {
				m.taken.And(batch.Live)
			}
			if m.inputs.Live = m.taken; !m.taken.Any() {
				continue
			}
		}
		for _, input := range mapper.mapping.inputs {
			m.inputs.Columns = append(m.inputs.Columns, batch.Columns[input.field])
		}
		routed, count, err := mapper.route(&m.inputs)
		if err == nil {
			err = add(routed, count)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
