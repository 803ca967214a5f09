package load

import (
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/txn"
	"tidemark/internal/types"
)

// InsertOptions is the settings that change what an INSERT does.
type InsertOptions struct {
	RequireSequence bool
	// Partial makes an INSERT with a list of columns a partial update. RefuseNewKeys then fails it at a
	// key that has no live row.
	Partial, RefuseNewKeys bool
}

// Insertion is an INSERT or a REPLACE, bound to its table. One with VALUES can serve its statement again,
// with other literals, once the transaction that it last wrote to has ended.
type Insertion struct {
	statement *sql.Insert
	table     *catalog.Table
	options   InsertOptions
	// positions has that of each listed column.
	positions []int

	mapper *Mapper
	values *valuesWriter
	// clocks lists the mapping's constants that are the statement's time.
	clocks []clockDefault

	// rule is nil for whole rows that are written blindly. It may be one of the other two.
	rule        txn.Rule
	partial     *partial
	onDuplicate *onDuplicate
}

type clockDefault struct {
	column *catalog.Column
	value  *types.Value
}

// NewInsertion checks what it can before the rows are known.
func NewInsertion(env *plan.Env, table *catalog.Table, statement *sql.Insert, options InsertOptions) (_ *Insertion, err error) {
	n := &Insertion{statement: statement, table: table, options: options}
	width := 0
	if len(statement.Rows) > 0 {
		width = len(statement.Rows[0])
	}
	if n.positions, err = listedColumns(table, statement.Columns, width); err != nil {
		return nil, err
	}
	switch {
	case statement.Mode == sql.IgnoreInsert:
		n.rule, err = &keyConflict{}, requireUnique("INSERT IGNORE", table)
	case statement.Mode == sql.ReplaceInsert:
		n.rule, err = &keyConflict{replaces: true}, requireUnique("REPLACE", table)
	case statement.OnDuplicate != nil:
		if err = requireUnique("ON DUPLICATE KEY UPDATE", table); err == nil {
			n.onDuplicate, err = newOnDuplicate(env, table, statement, n.positions)
			n.rule = n.onDuplicate
		}
	}
	if err != nil {
		return nil, err
	}
	return n, nil
}

// listedColumns resolves an INSERT's list of columns. If that is nil, the generated columns count only if
// VALUES is wide enough for them.
func listedColumns(table *catalog.Table, names []string, width int) ([]int, error) {
	if names == nil {
		all := declaredColumns(table.Schema)
		if width >= len(all) {
			return all, nil
		}
		return withoutGenerated(table.Schema, all), nil
	}
	positions := make([]int, len(names))
	for i, name := range names {
		if positions[i] = table.Schema.Find(name); positions[i] < 0 {
			return nil, unknownColumn(table, name)
		}
	}
	return positions, nil
}

func (n *Insertion) column(field int) *catalog.Column {
	return &n.table.Schema.Columns[n.positions[field]]
}

// bind makes the mapper from fields of the given types, or if those are nil of the columns' own.
func (n *Insertion) bind(env *plan.Env, fields []types.Type) (err error) {
	b := newBinder(env, n.table, types.RefuseFractions)
	for field, position := range n.positions {
		if column := n.column(field); column.Generation != nil {
			b.addInput(field, column.Name, column.Type)
			err = n.checkAllDefault(field)
		} else if fields == nil {
			err = b.supply(position, b.addInput(field, column.Name, column.Type))
		} else {
			err = b.assign(position, b.addInput(field, column.Name, fields[field]))
		}
		if err != nil {
			return err
		}
	}
	if s := n.statement; n.options.Partial && n.rule == nil && s.Mode == sql.PlainInsert && s.Columns != nil && b.schema.Model == catalog.Unique {
		if n.partial, err = b.completePartial(n.options.RefuseNewKeys, false); err == nil {
			n.rule = n.partial
		}
	} else {
		err = b.complete(n.options.RequireSequence)
	}
	if err != nil {
		return err
	}
	for i := range b.constants {
		position := slices.Index(b.columns, b.constants[i].slot)
		if position >= 0 && b.schema.Columns[position].Default == catalog.ClockDefault {
			n.clocks = append(n.clocks, clockDefault{column: &b.schema.Columns[position], value: &b.constants[i].value})
		}
	}
	n.mapper = b.NewMapper(nil)
	return nil
}

// start readies the mapper and the rule for one run of the statement.
func (n *Insertion) start(env *plan.Env, writer *txn.Writer) error {
	for _, clock := range n.clocks {
		*clock.value = clockValue(env, clock.column)
	}
	if n.partial != nil {
		n.partial.prepare(env)
	}
	if n.onDuplicate != nil {
		if err := n.onDuplicate.prepare(env); err != nil {
			return err
		}
		n.onDuplicate.follow(writer)
	}
	if n.mapper.writer = writer; n.rule != nil {
		writer.ResolveBy(n.rule)
	}
	return nil
}

// ForQuery returns the mapper that writes the rows of the statement's query, whose columns have the
// given types.
func (n *Insertion) ForQuery(env *plan.Env, writer *txn.Writer, columns []types.Type) (*Mapper, error) {
	if len(columns) != len(n.positions) {
		return nil, sqlerr.New(sqlerr.ValueCount,
			"Column count doesn't match value count: the query gives %d for the %d to be written in table '%s'",
			len(columns), len(n.positions), n.table.Name)
	}
	if err := n.bind(env, columns); err != nil {
		return nil, err
	}
	return n.mapper, n.start(env, writer)
}

// WriteValues writes the rows of the statement's VALUES.
func (n *Insertion) WriteValues(env *plan.Env, writer *txn.Writer) error {
	if n.values == nil {
		if err := n.bind(env, nil); err != nil {
			return err
		}
		n.values = newValuesWriter(env, n)
	}
	if err := n.start(env, writer); err != nil {
		return err
	}
	return n.values.writeAll(env, n.statement.Rows)
}

// Small reports whether the Insertion holds so little memory that it is worth keeping.
func (n *Insertion) Small() bool {
	const most = 16 << 10
	return n.values != nil && n.values.size() <= most
}

// Close gives up the memory of an Insertion that will write no more.
func (n *Insertion) Close() {
	if n.values != nil {
		n.values.release()
		n.values = nil
	}
}

// Affected returns the count for the client, given the rows that the statement brought and their
// outcome. With foundRows, one that was left as it is counts too. It also reports whether the statement
// made a new row, as far as that is known.
func (n *Insertion) Affected(rows int64, outcome txn.Outcome, foundRows bool) (affected int64, inserted bool) {
	affected = outcome.Inserted + 2*outcome.Replaced
	switch {
	case n.rule == nil:
		return rows, true
	case n.partial != nil:
		affected = rows
	case n.onDuplicate != nil && foundRows:
		affected += outcome.Spared
	}
	return affected, outcome.Inserted > 0 || n.statement.Mode == sql.ReplaceInsert
}
