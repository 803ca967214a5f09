package bind

import (
	"cmp"
	"fmt"

	"tidemark/internal/catalog"
	"tidemark/internal/history"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// checkReadsHistory fails unless the user may read a table and its history. The rights to either alone show less.
func checkReadsHistory(env *plan.Env, subject history.Subject) error {
	kept, err := subject.Database.HistoryOf(subject.Table)
	if err != nil {
		return err
	}
	return env.CheckRead(sql.TableName{Database: subject.Database.Name, Name: kept.Name})
}

// checkReadsKeeper fails if a table is the history of one that the user may not read.
func checkReadsKeeper(env *plan.Env, database *catalog.Database, table *catalog.Table) error {
	keeper := database.KeeperOf(table)
	if keeper != nil && env.CheckRead(sql.TableName{Database: database.Name, Name: keeper.Name}) != nil {
		return sqlerr.New(sqlerr.TableDenied, "table '%s' is the history of another, and reading it needs SELECT_PRIV on that too", table.Name)
	}
	return nil
}

// replaying returns the surroundings in which a query of package history is bound.
func replaying(env *plan.Env) *plan.Env {
	inner := *env
	inner.Rights, inner.ShowHidden, inner.StrictCast = nil, false, false
	return &inner
}

// bindAsOf binds a table with FOR SEQUENCE AS OF.
func (p *planner) bindAsOf(database *catalog.Database, table *catalog.Table, ref *sql.TableRef) (plan.Node, scope, error) {
	subject := history.Subject{Database: database, Table: table}
	partitions, err := Partitions(table, ref.Partitions)
	if err = cmp.Or(checkReadsHistory(p.Env, subject), err); err != nil {
		return nil, scope{}, err
	}
	if ref.Final && table.KeysSpanPartitions() {
		return nil, scope{}, sqlerr.New(sqlerr.Unsupported, "FOR SEQUENCE AS OF cannot be combined with FINAL on table '%s', whose keys span partitions", table.Name)
	}
	query, positions, err := subject.AsOf(partitions, ref.AsOf)
	if err != nil {
		return nil, scope{}, err
	}
	if err := checkAsOf(p.Env, ref.AsOf, &table.Schema.Columns[table.Schema.Sequence[0]]); err != nil {
		return nil, scope{}, fmt.Errorf("FOR SEQUENCE AS OF: %w", err)
	}
	env, around := p.Env, p.surroundings
	defer func() { p.Env, p.surroundings = env, around }()
	p.Env, p.surroundings, p.unsteady = replaying(env), surroundings{views: around.views}, "FOR SEQUENCE AS OF"
	rows, err := p.bindQuery(query)
	if err != nil {
		return nil, scope{}, err
	}
	visible := rows.scopeAs(&sql.TableName{Database: database.Name, Name: cmp.Or(ref.Alias, table.Name)})
	for i, position := range positions {
		column := &table.Schema.Columns[position]
		visible.fields[i].name, visible.fields[i].hidden = column.Name, !column.Listed(env.ShowHidden)
	}
	return rows.node, visible, nil
}

// checkAsOf refuses a bound that is no constant, or no value of the sequence.
func checkAsOf(env *plan.Env, bound sql.Expr, sequence *catalog.Column) error {
	t, value, err := Constant(env, bound)
	wanted := types.Of(types.LargeInt)
	if sequence.Type.Kind.IsDate() {
		wanted = types.DateTimeOf(6)
	}
	switch {
	case err != nil:
		return err
	case value.Null:
		return sqlerr.New(sqlerr.BadValue, "expected a value of the sequence '%s', and not NULL", sequence.Name)
	case t.Kind.IsString():
		strict := *env
		strict.StrictCast = true
		_, _, err = Constant(&strict, &sql.Cast{Operand: bound, Type: wanted})
		return err
	case t.Kind.IsDate() != wanted.Kind.IsDate():
		return sqlerr.New(sqlerr.BadValue, "the sequence '%s' is of type %s, and the bound of type %s", sequence.Name, sequence.Type, t)
	}
	return nil
}

func subjectOf(env *plan.Env, name sql.TableName) (subject history.Subject, err error) {
	if err = env.CheckRead(name); err == nil {
		subject.Database, subject.Table, err = env.Table(name)
	}
	return subject, err
}

// Replay returns the query that an EXPLAIN KEY or an ADMIN RECONCILE stands for, and the surroundings to bind it in.
func Replay(env *plan.Env, statement sql.Statement) (_ *plan.Env, query *sql.Select, err error) {
	switch statement := statement.(type) {
	case *sql.ExplainKey:
		query, err = explainKey(env, statement)
	case *sql.Reconcile:
		query, err = reconcile(env, statement)
	}
	return replaying(env), query, err
}

func explainKey(env *plan.Env, statement *sql.ExplainKey) (*sql.Select, error) {
	subject, err := subjectOf(env, statement.Table)
	if err != nil {
		return nil, err
	}
	if err := checkReadsHistory(env, subject); err != nil {
		return nil, err
	}
	key := make([]sql.Expr, len(statement.Key))
	for i, given := range statement.Key {
		_, value, err := Constant(env, given)
		if err != nil {
			return nil, err
		}
		if !value.Null {
			key[i] = given
		}
	}
	return subject.ExplainKey(key)
}

func reconcile(env *plan.Env, statement *sql.Reconcile) (*sql.Select, error) {
	subject, err := subjectOf(env, statement.Table)
	if err != nil {
		return nil, err
	}
	if statement.Against == nil {
		if err := checkReadsHistory(env, subject); err != nil {
			return nil, err
		}
		return subject.Reconcile(nil)
	}
	events := history.Events{Name: sql.TableName{Database: cmp.Or(statement.Against.Database, env.Database), Name: statement.Against.Name}}
	revealing := *env
	revealing.ShowHidden = true
	if events.Columns, err = Outputs(&revealing, &sql.Select{Items: []sql.SelectItem{{}}, From: &sql.TableRef{Table: events.Name}}); err != nil {
		return nil, err
	}
	if database, other, err := env.Table(events.Name); err == nil && database.KeeperOf(other) == subject.Table {
		return subject.Reconcile(nil)
	}
	return subject.Reconcile(&events)
}
