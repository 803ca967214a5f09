package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	"tidemark/internal/access"
	"tidemark/internal/catalog"
	"tidemark/internal/listing"
	"tidemark/internal/plan"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
	"tidemark/internal/system"
	"tidemark/internal/txn"
	"tidemark/internal/types"
)

// statementEnv is a plan.Env together with its Listers, so that the two cost one allocation.
type statementEnv struct {
	plan.Env
	session  *Session
	snapshot *txn.Snapshot
}

func (e *statementEnv) request() system.Request {
	return system.Request{
		Env: &e.Env, Node: e.session.engine.node, Scheduler: e.session.engine.partitions, Snapshot: e.snapshot,
		Server: &e.session.engine.server, Session: e.session, Refresher: e.session.engine.refreshes,
		Repairs: e.session.engine.repairs,
	}
}

func (e *statementEnv) SystemTable(database, name string) (plan.Lister, error) {
	return e.request().SystemTable(database, name)
}

func (e *statementEnv) TableFunction(call *sql.TableFunction) (plan.Lister, error) {
	return e.request().TableFunction(call)
}

func (s *Session) show(ctx context.Context, statement *sql.Show, sink Sink) error {
	snapshot := s.engine.node.Snapshot()
	defer snapshot.Release()
	env := s.statementEnv(snapshot)
	list, err := s.list(env, statement)
	if err != nil {
		return err
	}
	clauses := sql.Select{Where: statement.Where, OrderBy: statement.OrderBy, Limit: statement.Limit}
	if statement.Like != nil {
		clauses.Where = likeCondition(statement, list.Outputs())
	}
	if statement.Subject == sql.ShowTransactions { // its condition is its search
		clauses.Where = nil
	}
	query, err := bind.Listed(&env.Env, list, clauses)
	if err != nil {
		return err
	}
	return s.send(ctx, snapshot, query, sink)
}

// likeCondition returns the meaning of a SHOW's LIKE, which is about the name of what is listed.
func likeCondition(show *sql.Show, columns []Column) sql.Expr {
	named := slices.IndexFunc(columns, func(column Column) bool { return column.Name == "CatalogName" })
	like := &sql.Like{Operand: &sql.ColumnRef{Name: columns[max(named, 0)].Name}, Pattern: show.Like}
	switch show.Subject {
	case sql.ShowVariables, sql.ShowColumns, "STATUS", "CHARSET", "COLLATION": // their names ignore case
		like.Operand = &sql.Call{Name: "lower", Args: []sql.Expr{like.Operand}}
		like.Pattern = &sql.Call{Name: "lower", Args: []sql.Expr{like.Pattern}}
	}
	return like
}

func (s *Session) list(env *statementEnv, statement *sql.Show) (listing.Listing, error) {
	switch statement.Subject {
	case sql.ShowRoutineLoad, sql.ShowCreateRoutineLoad:
		return s.listJobs(statement)
	case sql.ShowTransactions:
		return s.listTransactions(statement)
	}
	if list, err := s.listExternal(env, statement); list != nil || err != nil {
		return list, err
	}
	return env.request().Show(statement)
}

// Mode returns how the session reads SQL.
func (s *Session) Mode() sql.Mode { return s.settings.mode }

// ListVariables returns the system variables in order.
func (s *Session) ListVariables(global bool) (all []system.Variable) {
	scope := sql.SessionScope
	if global {
		scope = sql.GlobalScope
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(systemVariables)), maps.Keys(variableAliases))
	slices.Sort(names)
	for _, name := range names {
		variable := system.Variable{Name: name}
		switch typ, value, _ := s.readVariable(sql.Variable{Scope: scope, Name: name}); {
		case value.Null:
		case typ.Kind == types.Boolean:
			variable.Value = strconv.FormatBool(value == types.BoolValue(true))
		default:
			variable.Value = typedValue{typ, value}.text()
		}
		all = append(all, variable)
	}
	return all
}

// ListWarnings returns those of the last statement.
func (s *Session) ListWarnings() []system.Warning { return s.warnings }

// Table returns the definition of one, to a user who has one of some privileges on it.
func (s *Session) Table(database, name string, anyOf access.Privileges) (*catalog.Table, error) {
	if err := cmp.Or(s.catchUp(context.Background(), nil), s.needOneOf(anyOf, access.Table(database, name))); err != nil {
		return nil, err
	}
	_, table, err := s.resolveTable(s.engine.node.Catalog(), sql.TableName{Database: database, Name: name})
	return table, s.withoutHint(err)
}
