package engine

import (
	"cmp"
	"context"
	"slices"

	"tidemark/internal/files/export"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
	"tidemark/internal/sql/parse"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// Prepared is a statement that one session runs many times, with values for its parameters. It is
// read under the sql_mode and in the database that the session had then, as in MySQL. Tables and
// all other variables count as they are at each run.
type Prepared struct {
	// Columns describes the result as far as it is known without the values. Each run has the last word.
	Columns []Column

	syntax      *parse.Prepared
	syntaxBytes int64
	database    string
	shape       shape
}

// Parameters returns the number of values that a run takes.
func (p *Prepared) Parameters() int { return p.syntax.Parameters() }

// Prepare parses a statement, and checks the names that it can.
func (s *Session) Prepare(text string) (_ *Prepared, err error) {
	defer sqlerr.Recover(&err)
	p := &Prepared{database: s.database}
	p.syntaxBytes, err = s.metering(func(meter parse.Meter) (err error) {
		p.syntax, err = parse.Prepare(s.settings.mode, text, meter)
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(s.catchUp(context.Background(), p.syntax.Statement), s.authorize(p.syntax.Statement)); err != nil {
		return nil, err
	}
	if p.Columns, err = s.describeResult(p.syntax.Statement); err != nil && (p.Parameters() == 0 || isAboutName(err)) {
		return nil, s.withoutHint(err)
	}
	for i := range p.Columns {
		if p.Columns[i].Type.Kind == types.Null && p.Parameters() > 0 {
			p.Columns[i].Type = types.Of(types.Varchar)
		}
	}
	return p, nil
}

// isAboutName tells the errors that no value of a parameter would mend. Others may be due to the NULLs
// that stand in for the values, and wait for a run.
func isAboutName(err error) bool {
	return slices.Contains([]sqlerr.Code{
		sqlerr.NoDatabase, sqlerr.UnknownDatabase, sqlerr.UnknownTable, sqlerr.BadTable, sqlerr.UnknownPartition, sqlerr.WrongObject,
		sqlerr.UnknownColumn, sqlerr.AmbiguousColumn, sqlerr.UnknownFunction, sqlerr.UnknownVariable, sqlerr.TableDenied,
	}, sqlerr.CodeOf(err))
}

// describeResult returns the columns that a statement would give, without running it.
func (s *Session) describeResult(statement sql.Statement) (_ []Column, err error) {
	env := s.statementEnv(nil)
	env.Catalog = s.engine.node.Catalog()
	switch statement := statement.(type) {
	case *sql.Hinted:
		defer s.keepSettings()()
		if err := s.enterHints(statement); err != nil {
			return nil, err
		}
		return s.describeResult(statement.Statement)
	case *sql.Select:
		return bind.Outputs(&env.Env, statement)
	case *sql.Explain:
		_, err := bind.Outputs(&env.Env, statement.Query)
		return explanation(nil).Outputs(), err
	case *sql.ExplainKey, *sql.Reconcile:
		replaying, query, err := bind.Replay(&env.Env, statement)
		if err != nil {
			return nil, err
		}
		return bind.Outputs(replaying, query)
	case *sql.Advise:
		list, err := env.advice(statement)
		return list.Outputs(), err
	case *sql.Outfile:
		_, err := bind.Outputs(&env.Env, statement.Query)
		return exported(export.Summary{}).Outputs(), err
	case *sql.Show:
		list, err := s.list(env, statement)
		if err != nil {
			return nil, err
		}
		return list.Outputs(), nil
	case *sql.Insert:
		_, _, err = env.Table(statement.Table)
	case *sql.Update:
		_, _, err = env.Table(statement.Table.Table)
	case *sql.Delete:
		_, _, err = env.Table(statement.From.Table)
	case *sql.Merge:
		_, _, err = env.Table(statement.Target.Table)
	}
	return nil, err
}

// ExecutePrepared is Execute, with a value for each parameter.
func (s *Session) ExecutePrepared(ctx context.Context, p *Prepared, values []sql.Literal, sink Sink) (Result, error) {
	s.text, s.laterTexts, s.syntaxBytes = leading(p.syntax.Text(), fullQueryText), nil, p.syntaxBytes
	_, uses := p.syntax.Statement.(*sql.Use)
	if _, switches := p.syntax.Statement.(*sql.Switch); !uses && !switches && p.database != s.database {
		defer s.setDatabase(s.database)
		s.database = p.database
	}
	if !s.mayReuse(p.syntax.Statement) {
		statement, err := p.syntax.Copy(values)
		if err != nil {
			return Result{}, err
		}
		return s.Execute(ctx, statement, sink)
	}
	defer p.syntax.Unbind()
	if err := p.syntax.Bind(values); err != nil {
		return Result{}, err
	}
	if p.shape.statement != p.syntax.Statement {
		p.shape = shape{statement: p.syntax.Statement}
	}
	s.shape = &p.shape
	return s.Execute(ctx, p.shape.statement, sink)
}
